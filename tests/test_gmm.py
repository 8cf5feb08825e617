import numpy as np
import pytest
import scipy.special
import scipy.stats
from helpers import kaldi, needs_kaldi
from sklearn.mixture import GaussianMixture

from farvoice.errors import FarvoiceError
from farvoice.kaldi.ark import writing_ark
from farvoice.kaldi.dubm import read_dubm, write_dubm
from farvoice.models import adapted
from farvoice.models.estimate import map_update, ml_update, split, train_gmm
from farvoice.models.gmm import Gmm


def random_gmm(rng, size, dim=5, full=False):
    roots = rng.normal(0, 0.3, (size, dim, dim)) + np.eye(dim)
    covariances = roots @ roots.transpose(0, 2, 1) + 0.2 * np.eye(dim) if full else rng.uniform(0.5, 2, (size, dim))
    return Gmm.single(rng.dirichlet(np.full(size, 5)), rng.normal(40, 1.5, (size, dim)), covariances)


def frames(rng, count=500, dim=5):
    return rng.normal(40, 2, (count, dim)).astype(np.float32)


def slow_logliks(gmm, x):
    """(frames, Gaussians)"""
    parts = zip(gmm.weights, gmm.means, gmm.covariances, strict=True)
    return np.column_stack([np.log(w) + scipy.stats.multivariate_normal(m, c).logpdf(x) for w, m, c in parts])


@pytest.mark.parametrize("full", [False, True])
def test_mixtures_side_by_side_match_scipy(full, rng):
    gmms, x = [random_gmm(rng, size, full=full) for size in (1, 7, 3)], frames(rng, 1500)
    expected = np.column_stack([scipy.special.logsumexp(slow_logliks(gmm, x), 1) for gmm in gmms])
    np.testing.assert_allclose(Gmm.side_by_side(gmms).logliks(x), expected, rtol=1e-5)
    np.testing.assert_allclose(Gmm.side_by_side(gmms).logliks(x, np.array([2, 0])), expected[:, [2, 0]], rtol=1e-5)


@pytest.mark.parametrize(("size", "count"), [(1, 5), (3, 2), (75, 5), (75, 75), (600, 5), (600, 100)])
def test_best_gaussians_match_a_sort(size, count, rng):
    gmm, x = random_gmm(rng, size), np.vstack([frames(rng, 200), frames(rng, 5) * 3])
    logliks = slow_logliks(gmm, x)
    indices, values = gmm.best(x, count)
    np.testing.assert_allclose(values, -np.sort(-logliks)[:, :count], rtol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(logliks, indices, 1), values, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:Best performing initialization")
@pytest.mark.parametrize("full", [False, True])
def test_em_matches_scikit_learn(full, rng):
    gmm, x = random_gmm(rng, 6, full=full), frames(rng, 3000)
    start = {"weights_init": gmm.weights, "means_init": gmm.means, "precisions_init": gmm.precisions}
    reference = GaussianMixture(6, covariance_type="full" if full else "diag", max_iter=3, tol=0, reg_covar=0, **start)
    reference.fit(x.astype(float))
    for _ in range(3):
        gmm = ml_update(gmm, gmm.accumulate([x[:1000]], 60.0) + gmm.accumulate([x[1000:]], 60.0), 1e-6)
    for ours, theirs in [
        (gmm.weights, reference.weights_),
        (gmm.means, reference.means_),
        (gmm.covariances, reference.covariances_),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_pruned_training_is_as_good_as_exact(rng):
    x, reached = frames(rng, 5000), []
    for arguments in ([], [60.0]):
        gmm = random_gmm(np.random.default_rng(1), 64)
        for _ in range(8):
            gmm = ml_update(gmm, gmm.accumulate([x], *arguments), 0.01)
        reached.append(gmm.logliks(x).mean())
    assert reached[0] == pytest.approx(reached[1], abs=0.01)


def test_map_follows_reynolds(rng):
    ubm, x = random_gmm(rng, 4), frames(rng, 60).astype(float)
    posteriors = scipy.special.softmax(slow_logliks(ubm, x), 1)
    n = posteriors.sum(0)[:, None]
    alpha = n / (n + 16)
    means = alpha * (posteriors.T @ x) / n + (1 - alpha) * ubm.means
    variances = alpha * (posteriors.T @ x**2) / n + (1 - alpha) * (ubm.covariances + ubm.means**2) - means**2
    weights = (alpha * n / 60)[:, 0] + (1 - alpha[:, 0]) * ubm.weights
    ours = map_update(ubm, ubm.accumulate([x], 60.0), 16, "mwv")
    for got, expected in [(ours.means, means), (ours.covariances, variances), (ours.weights, weights / weights.sum())]:
        np.testing.assert_allclose(got, expected, atol=1e-4)
    assert map_update(ubm, ubm.accumulate([x]), 16).covariances is ubm.covariances


@pytest.mark.parametrize("parts", ["m", "mw", "mwv"])
@pytest.mark.parametrize("top", [0, 5])
def test_adapted_scores_match_the_slow_sum(parts, top, rng):
    ubm, x = random_gmm(rng, 40), frames(rng, 2000)
    models = [map_update(ubm, ubm.accumulate([frames(rng, 100) + shift]), 4, parts) for shift in np.linspace(-1, 2, 70)]
    chosen = np.argsort(-slow_logliks(ubm, x))[:, : top or None]
    expected = [scipy.special.logsumexp(np.take_along_axis(slow_logliks(m, x), chosen, 1), 1) for m in models]
    table = adapted.stack([adapted.difference(ubm, model) for model in models])
    np.testing.assert_allclose(adapted.Selection.best(ubm, x, top).adapted_logliks(table).T, expected, atol=2e-3)


def test_split_halves_the_heaviest_by_a_tenth_of_a_deviation():
    gmm = split(Gmm.single(np.array([0.2, 0.8]), np.array([[0.0], [5]]), np.array([[1.0], [4]])), 3)
    np.testing.assert_allclose(gmm.weights, [0.2, 0.4, 0.4])
    np.testing.assert_allclose(gmm.means[:, 0], [0, 5.2, 4.8])


@pytest.mark.parametrize(
    "x",
    [np.tile([[9999], [0]], (50, 1)), np.column_stack([np.arange(90), np.full(90, 7)]), np.arange(10).reshape(5, 2)],
)
def test_degenerate_data_give_a_finite_model_at_the_floor(x):
    x = x.astype(np.float32)
    gmm = train_gmm(x, 32, 0.01, 5)
    assert gmm.covariances.min() == pytest.approx(0.01)
    assert all(np.isfinite(part).all() for part in (gmm.weights, gmm.means, gmm.covariances, gmm.logliks(x)))
    assert gmm.weights.sum() == pytest.approx(1)


def test_lbg_finds_separate_clusters(rng):
    centres = np.array([[0, 0], [9, 1], [2, 9], [11, 12.0]])
    gmm = train_gmm((centres.repeat(300, 0) + rng.standard_normal((1200, 2))).astype(np.float32), 4, 0.01, 5)
    assert np.linalg.norm(gmm.means[:, None] - centres, axis=2).min(0).max() < 0.3


@needs_kaldi
@pytest.mark.parametrize("binary", ["true", "false"])
def test_kaldi_reads_our_gmm_and_we_read_its(binary, rng, tmp_path):
    gmm, x = random_gmm(rng, 5), frames(rng, 20)
    write_dubm(tmp_path / "ours", gmm)
    with writing_ark(tmp_path / "x.ark", tmp_path) as write:
        write("x", x)
    printed = kaldi(f"gmm-global-get-frame-likes {tmp_path}/ours ark:{tmp_path}/x.ark ark,t:-").stdout
    np.testing.assert_allclose(np.array(printed.split()[2:-1], float), gmm.logliks(x)[:, 0], atol=2e-3)
    kaldi(f"gmm-global-copy --binary={binary} {tmp_path}/ours {tmp_path}/theirs")
    back = read_dubm(tmp_path / "theirs")
    np.testing.assert_allclose(back.logliks(x), gmm.logliks(x), atol=1e-3)


@pytest.mark.parametrize("shape", [(3, 1), (3, 5, 4), (2, 5), (3,)])
def test_a_mixture_whose_parts_disagree_is_refused(shape):
    with pytest.raises(FarvoiceError, match="disagree"):
        Gmm.single(np.ones(3) / 3, np.zeros((3, 5)), np.ones(shape))
