"""Error measures, with their spread under a bootstrap over speakers."""

from dataclasses import dataclass

import numpy as np

NO_SPEECH = -10000.0  # the score of a trial in which one side has no speech: always a rejection
REPLICATES = 1000
_MAX_CLUSTERS = 2000  # more speakers than this share clusters, which keeps the bootstrap valid and its matrix small
_GRID = 150  # thresholds at which the bootstrap evaluates the error rates


@dataclass(frozen=True)
class Estimate:
    value: float
    n: int
    replicates: np.ndarray  # the value on each resample; the same resamples for all that share their speakers

    @property
    def interval(self) -> tuple[float, float]:
        """95%. NaN where there is nothing to resample."""
        defined = self.replicates[np.isfinite(self.replicates)]
        if not len(defined):
            return np.nan, np.nan
        low, high = np.percentile(defined, [2.5, 97.5])
        return min(float(low), self.value), max(float(high), self.value)

    def complement(self) -> "Estimate":
        return Estimate(100 - self.value, self.n, 100 - self.replicates)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference."""
        return Estimate(self.value - other.value, min(self.n, other.n), self.replicates - other.replicates)


def mean_estimate(estimates: list[Estimate]) -> Estimate:
    value, replicates = np.mean([e.value for e in estimates]), np.mean([e.replicates for e in estimates], 0)
    return Estimate(float(value), sum(e.n for e in estimates), replicates)


class Bootstrap:
    """Resamples of the speakers, with replacement. Each is stored as the number of times that it draws each one."""

    def __init__(self, speakers: int, seed: int) -> None:
        self._clusters = min(speakers, _MAX_CLUSTERS)
        draws = np.random.default_rng(seed).integers(self._clusters, size=(REPLICATES, self._clusters))
        cells = (draws + np.arange(REPLICATES)[:, None] * self._clusters).ravel()
        self._weights = np.bincount(cells, minlength=draws.size).reshape(draws.shape).astype(float)

    def shares(self, speakers: np.ndarray, bins: np.ndarray, size: int) -> np.ndarray:
        """(resamples, size): the share of the items that fall in each bin or an earlier one."""
        counts = np.bincount(speakers % self._clusters * size + bins, minlength=self._clusters * size)
        totals = self._weights @ counts.reshape(-1, size).cumsum(1)
        with np.errstate(invalid="ignore"):
            return totals / totals[:, -1:]

    def mean(self, values: np.ndarray, speakers: np.ndarray) -> Estimate:
        sums, counts = (np.bincount(speakers % self._clusters, w, self._clusters) for w in (values, None))
        with np.errstate(invalid="ignore"):
            return Estimate(float(np.mean(values)), len(values), (self._weights @ sums) / (self._weights @ counts))


def roc(targets: np.ndarray, impostors: np.ndarray, grid: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Miss and false-accept rates as the threshold rises: just below and just above each distinct target score.

    These are all the corners of the curve, and tied scores move both rates in one step.
    """
    grid = np.unique(targets) if grid is None else grid
    below = [
        np.column_stack([np.searchsorted(ordered, grid, side) for side in ("left", "right")]).ravel() / len(ordered)
        for ordered in (np.sort(targets), np.sort(impostors))
    ]
    return np.r_[0, below[0], 1], 1 - np.r_[0, below[1], 1]


def equal_error_rate(miss: np.ndarray, false_accept: np.ndarray) -> np.ndarray:
    """Where the ROC, joined by straight lines, crosses the diagonal; along the last axis."""
    gap = miss - false_accept
    after = np.maximum((gap >= 0).argmax(-1), 1)[..., None]
    (m0, m1), (g0, g1) = ([np.take_along_axis(a, at, -1)[..., 0] for at in (after - 1, after)] for a in (miss, gap))
    return m0 + (m1 - m0) * g0 / (g0 - g1)


def min_dcf(miss: np.ndarray, false_accept: np.ndarray, p_target: float) -> np.ndarray:
    """With unit costs, normalised so that the better of always accepting and always rejecting costs 1."""
    return (p_target * miss + (1 - p_target) * false_accept).min(-1) / min(p_target, 1 - p_target)


def threshold_for(impostors: np.ndarray, false_accept: float) -> float:
    """The lowest threshold that at most this share of the impostors' scores exceed."""
    return float(np.quantile(impostors, 1 - false_accept, method="inverted_cdf"))


def verification(
    scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray, bootstrap: Bootstrap, p_target: float
) -> dict[str, Estimate]:
    """EER in percent and minDCF. `speakers` numbers the speaker that each trial is resampled with.

    For speed, resamples are measured on a coarse grid of thresholds, and then shifted by the error that this grid makes
    on the whole set.
    """
    targets, impostors = scores[is_target], scores[~is_target]
    grid = np.unique(np.quantile(targets, np.linspace(0, 1, _GRID) ** 2, method="nearest"))
    above = np.searchsorted(grid, scores)
    bins = 2 * above + (grid[above.clip(max=len(grid) - 1)] == scores)
    miss, rejected = (
        np.pad(bootstrap.shares(speakers[side], bins[side], 2 * len(grid) + 1), ((0, 0), (1, 0)))
        for side in (is_target, ~is_target)
    )
    curves = roc(targets, impostors), roc(targets, impostors, grid), (miss, 1 - rejected)
    estimates = {}
    for name, (exact, coarse, resampled) in {
        "eer": [100 * equal_error_rate(*curve) for curve in curves],
        "min_dcf": [min_dcf(misses, accepts, p_target) for misses, accepts in curves],
    }.items():
        estimates[name] = Estimate(float(exact), len(scores), np.maximum(resampled + (exact - coarse), 0))
    return estimates


def cllr(scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray, bootstrap: Bootstrap) -> Estimate:
    """The cost of log-likelihood ratios, in bits. A trial without speech counts as a ratio of 0."""
    ratios = np.where(scores == NO_SPEECH, 0, scores)
    costs = np.logaddexp(0, np.where(is_target, -ratios, ratios)) / np.log(2)
    return mean_estimate([bootstrap.mean(costs[side], speakers[side]) for side in (is_target, ~is_target)])
