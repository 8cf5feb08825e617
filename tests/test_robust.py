"""The robust system: its parts against references, and the whole through run.sh."""

import numpy as np
import pytest
import scipy.linalg
from helpers import all_scores, assert_same_scores, farvoice, read_results, read_scores, refusal, script
from sklearn.decomposition import PCA

from farvoice.embeddings.log_covariance import Embedder
from farvoice.kaldi.ark import writing_ark
from farvoice.models.gmm import Gmm
from farvoice.scoring.fusion import fuse
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.scoring.nuisance import Nuisance, principal_axes


def test_an_embedding_is_the_logarithm_of_the_covariance_and_the_mean(rng):
    x = (rng.standard_normal((5000, 3)) @ rng.standard_normal((3, 3)) + 2).astype(np.float32)
    ours = Embedder(Gmm.unit(2), np.zeros((1, 3), np.float32), np.eye(3, dtype=np.float32)[None], 0.01)(x)
    expected = scipy.linalg.logm((np.cov(x.T) * 5000 + 64 * np.eye(3)) / 5064 + 0.05 * np.eye(3))
    assert np.linalg.norm(ours[:6]) == pytest.approx(np.linalg.norm(expected) / np.sqrt(2), rel=1e-3)
    np.testing.assert_allclose(ours[[1, 3, 4]], expected[np.tril_indices(3, -1)], atol=2e-3)
    np.testing.assert_allclose(ours[6:], 0.35 * x.mean(0), rtol=2e-3)


def test_principal_axes_match_scikit_learn(rng):
    x = (rng.standard_normal((400, 60)) * 0.8 ** np.arange(60)).astype(np.float32)
    x -= x.mean(0)
    (axes, variances), reference = principal_axes(x, 8, rng), PCA(8).fit(x)
    np.testing.assert_allclose(variances, reference.explained_variance_, rtol=0.01)
    np.testing.assert_allclose(np.abs(reference.components_ @ axes).diagonal(), 1, atol=0.01)


def test_what_varies_within_speakers_is_shrunk(rng):
    speakers, channels = np.arange(60).repeat(10), rng.standard_normal((4, 100))
    x = rng.standard_normal((60, 100))[speakers] + 2 * rng.standard_normal((600, 4)) @ channels
    x = (x + 0.3 * rng.standard_normal(x.shape)).astype(np.float32)
    unseen = Nuisance.fit(x[:400].copy(), speakers[:400], rng)(x[400:])
    assert (speakers[400:][(unseen @ unseen.T - 2 * np.eye(200)).argmax(1)] == speakers[400:]).mean() > 0.95


def test_fusion_ignores_scale_and_other_tests(rng):
    base, other, tests = rng.standard_normal(30), rng.standard_normal(30), np.arange(3).repeat(10)
    base[20:] = NO_SPEECH
    fused = fuse(base, [other], tests, 0.5)
    np.testing.assert_allclose(fuse(base, [40 * other - 7], tests, 0.5), fused)
    np.testing.assert_allclose(fuse(base[:10], [other[:10]], tests[:10], 0.5), fused[:10])
    np.testing.assert_allclose(fuse(base, [base], tests, 0.5), base)


def test_it_is_the_default_and_gives_calibrated_ratios(robust_run):
    results = {tuple(key[2:]): value for key, value in read_results(robust_run).items() if key[0] == "robust"}
    assert results["asis", "id_error"] < 10 and results["mean", "id_error"] < 25
    assert results["asis", "cllr"] < 0.6
    assert results["asis", "preset_fa1"] < 10
    assert results["asis", "open_false_alarm"] <= 50 and results["asis", "open_miss"] < 100


def test_without_background_it_works_and_says_what_it_cannot_do(corpus, tmp_path):
    arguments = ["--enroll", corpus / "enroll", "--test", corpus / "test", "--test-rooms", corpus / "rooms.tsv"]
    script("run.sh", *arguments, "--work", tmp_path / "one", "--nj", 1)
    results, report = read_results(tmp_path / "one"), (tmp_path / "one/exp/report/RESULTS.md").read_text()
    assert results["robust", "test", "asis", "id_error"] < 10
    assert not any(metric == "cllr" for *_, metric in results)
    assert "not log-likelihood ratios" in report and "cannot verify" in report
    file = corpus / "audio/test/talker01/test01.wav"
    assert (
        "no impostor speech"
        in farvoice("verify", tmp_path / "one/exp/models/robust", "talker01", file, status=2).stderr
    )

    script("run.sh", *arguments, "--work", tmp_path / "three", "--nj", 3, "--stop-stage", 6)
    assert_same_scores(all_scores(tmp_path / "three"), all_scores(tmp_path / "one"))

    script("run.sh", *arguments, "--work", tmp_path / "three", "--nj", 3, "--site", corpus / "background")
    with_site, without = (
        read_scores(tmp_path / name / "exp/scores/robust/test/office/scores") for name in ("three", "one")
    )
    assert with_site != without
    assert read_results(tmp_path / "three")["robust", "test", "office", "id_error"] < 25


def test_other_systems_and_embeddings_join_the_fusion(corpus, rng, tmp_path):
    voices = {f"talker0{number}": rng.standard_normal(16, np.float32) for number in range(1, 5)}
    for name in ("enroll", "test"):
        (out := tmp_path / "xvectors" / name).mkdir(parents=True)
        with writing_ark(out / "xvector.ark", out) as write:
            pairs = map(str.split, (corpus / name / "utt2spk").read_text().splitlines())
            lines = [
                f"{key} {write(key, voices[speaker] + rng.standard_normal(16, np.float32) / 4)}\n"
                for key, speaker in pairs
            ]
        (out / "xvector.scp").write_text("".join(lines))
    arguments = [
        "--config",
        "conf/rooms.conf",
        "--config",
        "conf/robust.conf",
        "--enroll",
        corpus / "enroll",
        "--test",
        corpus / "test",
    ]
    arguments += [
        "--embeddings",
        tmp_path / "xvectors",
        "--fuse",
        "baseline",
        "--num-rooms",
        1,
        "--work",
        tmp_path,
        "--nj",
        1,
    ]
    script("run.sh", *arguments)
    eer = {system: value for (system, *_, metric), value in read_results(tmp_path).items() if metric == "eer"}
    assert eer["embeddings"] == 0 and eer["fusion"] <= eer["robust"]
    assert "\tfusion\t" in (tmp_path / "exp/report/comparisons.tsv").read_text()
    assert "no such scores from this run" in refusal("run.sh", *arguments[2:])
    (out / "xvector.scp").write_text("".join(lines[1:]))
    assert "has no embedding of the utterance talker01-test01" in refusal("run.sh", *arguments)
