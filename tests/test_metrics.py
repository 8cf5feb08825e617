import numpy as np
import pytest
from helpers import kaldi, needs_kaldi, refusal, script
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from farvoice.scoring import metrics
from farvoice.scoring.calibration import Calibration


def eer(targets, impostors):
    return 100 * metrics.equal_error_rate(*metrics.roc(np.array(targets), np.array(impostors)))


def test_ties_and_extremes():
    assert eer([1, 1], [1, 1, 1]) == 50
    assert eer([1, 1, 2, 3], [0, 0, 1, 1]) == 25
    assert eer([2], [1]) == 0
    assert eer([1], [2]) == 100


@pytest.mark.parametrize("seed", range(20))
def test_measures_match_scikit_learns_roc(seed):
    rng = np.random.default_rng(seed)
    targets, impostors = (rng.normal(mean, 1, rng.integers(1, 300)).round(seed % 3) for mean in (1.5, 0))
    false_accept, hit, _ = roc_curve(np.r_[np.ones(len(targets)), np.zeros(len(impostors))], np.r_[targets, impostors])
    assert eer(targets, impostors) == pytest.approx(100 * np.interp(0, false_accept - (1 - hit), false_accept))
    expected = (0.01 * (1 - hit) + 0.99 * false_accept).min() / 0.01
    assert metrics.min_dcf(*metrics.roc(targets, impostors), 0.01) == pytest.approx(expected)
    assert (impostors > metrics.threshold_for(impostors, 0.05)).mean() <= 0.05


@needs_kaldi
def test_eer_matches_kaldi(rng, tmp_path):
    targets, impostors = rng.normal(2, 1, 5000), rng.normal(0, 1, 50000)
    (tmp_path / "s").write_text("".join([f"{s} target\n" for s in targets] + [f"{s} nontarget\n" for s in impostors]))
    assert eer(targets, impostors) == pytest.approx(float(kaldi(f"compute-eer {tmp_path}/s").stdout), abs=0.05)


def test_bootstrap_matches_resampling_by_hand(rng):
    speakers, is_target = np.arange(30).repeat(200), np.tile(np.arange(200) < 20, 30)
    scores = rng.standard_normal(6000) + is_target * rng.normal(2, 0.8, 30)[speakers]
    ours = metrics.verification(scores, is_target, speakers, metrics.Bootstrap(30, 0), 0.01)["eer"]
    drawn = (scores.reshape(30, 200)[rng.integers(30, size=30)] for _ in range(1000))
    slow = [eer(rows[:, :20].ravel(), rows[:, 20:].ravel()) for rows in drawn]
    np.testing.assert_allclose(ours.interval, np.percentile(slow, [2.5, 97.5]), atol=0.6)


def test_calibration_gives_ratios_and_keeps_its_rates(rng):
    targets, impostors = rng.normal(13, 1, 3000), rng.normal(10, 1, 30000)
    calibration, seconds = Calibration.of_folds([(targets, impostors)], 3.0, 1.0), np.array([3.0])
    scores, labels = np.r_[targets, impostors], np.arange(33000) < 3000
    reference = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-8).fit(scores[:, None], labels)
    np.testing.assert_allclose(calibration.affine[0], [reference.coef_[0, 0], reference.intercept_[0]], rtol=0.02)
    fresh = calibration.apply(rng.normal(10, 1, (1, 1_000_000)), seconds)
    for rate in (0.01, 0.001):
        assert (fresh > calibration.threshold(rate, seconds)).mean() == pytest.approx(rate, rel=0.35)
    assert (fresh > calibration.threshold(1e-5, seconds)).mean() < 2e-5
    bootstrap, speakers = metrics.Bootstrap(2, 0), np.arange(33000) % 2
    assert metrics.cllr(np.zeros(33000), labels, speakers, bootstrap).value == pytest.approx(1)
    assert metrics.cllr(calibration.apply(scores[None], seconds)[0], labels, speakers, bootstrap).value < 0.27


TRIALS = [("a", "x", 1, 1), ("a", "y", 0, 0), ("b", "x", 0, 1), ("b", "y", 1, 1), ("a", "z", 1, 2), ("b", "z", 0, 0)]
TRIALS += [("a", "w", 0, 1), ("b", "w", 1, 3)]


@pytest.mark.parametrize(
    "line",
    [
        lambda m, t, label: f"{m} {t} {['nontarget', 'target'][label]}",
        lambda m, t, label: f"{label} {m} {t}",
        lambda m, t, label: f"{m}\t{t}\t{['imp', 'tgt'][label]}\r",
        lambda m, t, label: f"{m},{t},{['NonTarget', 'Target'][label]}",
    ],
)
def test_every_form_of_trials_gives_the_same_eer(line, tmp_path):
    (tmp_path / "scores").write_text("".join(f"{m} {t} {score}\n" for m, t, _, score in TRIALS))
    (tmp_path / "key").write_text("\n".join(line(*trial[:3]) for trial in reversed(TRIALS)))
    printed = script("steps/evaluate.sh", "--key", tmp_path / "key", tmp_path / "scores").stdout
    assert "eer\t25.0000" in printed
    assert "id_error\t25.0000" in printed  # x is tied


@pytest.mark.parametrize(
    ("scores", "key", "message"),
    [
        ("a x 1\nb x 2", "a x target\nb y imp", "key:2: the trial 'b y' has no score"),
        ("a x 1\n\na x 2", "a x target", "scores:3: 'a x' is already on line 1"),
        ("a x 1\nb x nan", "a x target", "scores:2: the score 'nan'"),
        ("a x 1\nb x", "a x target", "scores:2: expected 3 fields"),
        ("a x 1\nb x 2", "a x target\nb x maybe", "key:2: 'maybe' is not a label"),
        ("a x 1", "a x target", "both target and impostor"),
    ],
)
def test_bad_scores_and_trials_are_named(scores, key, message, tmp_path):
    (tmp_path / "scores").write_text(scores)
    (tmp_path / "key").write_text(key)
    assert message in refusal("steps/evaluate.sh", "--key", tmp_path / "key", tmp_path / "scores")
