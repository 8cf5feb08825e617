"""From files of scores to measures, curves and their averages over conditions."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.kaldi.datadir import read_keyed
from farvoice.kaldi.trials import look_up, read_scores
from farvoice.options import Options, option
from farvoice.report.labels import Trials, label_scores
from farvoice.report.score_dirs import FALSE_ACCEPT_RATES, UNKNOWN, About
from farvoice.scoring import metrics
from farvoice.scoring.metrics import NO_SPEECH, Bootstrap, Estimate

_CURVE_POINTS = 400


@dataclass(frozen=True)
class MeasureOptions(Options):
    """Measures."""

    p_target: float = option(0.01, "the prior of a target trial in minDCF", 1e-6, 1 - 1e-6)


@dataclass(frozen=True)
class Cell:
    """All that the report shows of one system on one test set in one condition."""

    about: About
    measures: dict[str, Estimate]
    speakers: list[str]  # that the bootstrap drew from; only cells with the same ones can be compared in pairs
    det: np.ndarray | None = None  # (2, points): miss and false-accept rates
    histogram: np.ndarray | None = None  # (3, bins): centres, then densities of target and impostor scores
    confusions: list[tuple[str, str, int]] = field(default_factory=list)  # true speaker, chosen speaker, count
    areas: list[tuple[str, str, int]] = field(default_factory=list)  # true area, estimated area, count


class Evaluation:
    def __init__(self, trials: Trials, seed: int) -> None:
        self._pairs, self._is_target, self._truth = trials.pairs, trials.is_target, trials.test_speakers
        names, self._speaker = np.unique(trials.test_speakers, return_inverse=True)
        self.speakers: list[str] = names.tolist()
        self._bootstrap = Bootstrap(len(names), seed)
        self.measures: dict[str, Estimate] = {}
        self._enrolled = np.bincount(self._pairs.test_index, self._is_target, len(self._truth)) > 0
        self._has_every_pair = len(self._pairs.values) >= len(self._pairs.models) * len(self._pairs.tests)

    def _percent(self, name: str, flags: np.ndarray, tests: np.ndarray) -> None:
        """Record the percentage of `flags` that are true. `tests` gives the index of each flag's test."""
        if len(flags):
            self.measures[name] = self._bootstrap.mean(100.0 * flags, self._speaker[tests])

    def identification(self) -> list[tuple[str, str, int]]:
        """Closed-set error, which needs every pair. A tie is an error. Returns the commonest confusions."""
        pairs, tests = self._pairs, np.flatnonzero(self._enrolled)
        if not self._has_every_pair or len(pairs.models) < 2 or not len(tests):
            return []
        sides = np.full((2, len(pairs.tests), len(pairs.models)), -np.inf)
        sides[self._is_target.astype(int), pairs.test_index, pairs.model_index] = pairs.values
        best_impostor, target = sides.max(2)
        wrong = target <= best_impostor
        self._percent("id_error", wrong[tests], tests)
        self.measures["accuracy"] = self.measures["id_error"].complement()
        mistaken = (test for test in tests if wrong[test] and best_impostor[test] > NO_SPEECH)
        counts = Counter((self._truth[test], pairs.models[sides[0, test].argmax()]) for test in mistaken)
        return [(*pair, count) for pair, count in counts.most_common(200)]

    def verification(
        self, p_target: float, false_accept: float, ratios: bool
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Returns the DET curve and the histogram."""
        scores, is_target, tests = self._pairs.values, self._is_target, self._pairs.test_index
        targets, impostors = scores[is_target], scores[~is_target]
        if not len(targets) or not len(impostors):
            return None, None
        self.measures |= metrics.verification(scores, is_target, self._speaker[tests], self._bootstrap, p_target)
        if ratios:
            self.measures["cllr"] = metrics.cllr(scores, is_target, self._speaker[tests], self._bootstrap)
        if len(impostors) >= 100 / false_accept:
            threshold = metrics.threshold_for(impostors, false_accept / 100)
            self.measures[f"threshold_fa{false_accept:g}"] = Estimate(threshold, len(impostors), np.full(1, np.nan))
            self._percent(f"miss_fa{false_accept:g}", targets <= threshold, tests[is_target])
        det = np.array(metrics.roc(targets, impostors))
        det = det[:, np.unique((np.linspace(0, 1, _CURVE_POINTS) ** 2 * (det.shape[1] - 1)).round().astype(int))]
        spoken = [side[side > NO_SPEECH] for side in (targets, impostors)]
        if not all(map(len, spoken)):
            return det, None
        edges = np.histogram_bin_edges([np.quantile(spoken[1], 0.002), *np.quantile(spoken[0], [0, 0.998])], 60)
        densities = [np.histogram(side, edges)[0] / len(side) / (edges[1] - edges[0]) for side in spoken]
        return det, np.array([(edges[1:] + edges[:-1]) / 2, *densities])

    def _column(self, path: Path) -> np.ndarray:
        """(tests, fields) of a file keyed by test."""
        table = read_keyed(path)
        return np.array([table[test][1].split() for test in self._pairs.tests])

    def preset_thresholds(self, directory: Path) -> None:
        """The rates really met at thresholds that were set without the test data."""
        pairs, is_target, tests = self._pairs, self._is_target, self._pairs.test_index
        if not is_target.any():
            return
        strictest = np.full(len(tests), np.nan)
        if (file := directory / "accepted").stat().st_size:
            strictest = look_up(read_scores(file), pairs.models, pairs.tests, pairs.keys(pairs.models, pairs.tests))
        for rate in FALSE_ACCEPT_RATES:
            accepted = strictest <= rate
            self._percent(f"preset_fa{rate:g}", accepted[~is_target], tests[~is_target])
            self._percent(f"preset_miss{rate:g}", ~accepted[is_target], tests[is_target])
        if self._has_every_pair:
            chosen, known = self._column(directory / "decisions")[:, 0], self._enrolled
            self._percent("open_unknown", (chosen == UNKNOWN)[known], np.flatnonzero(known))
            self._percent("open_miss", (chosen != np.array(self._truth))[known], np.flatnonzero(known))
            self._percent("open_false_alarm", (chosen != UNKNOWN)[~known], np.flatnonzero(~known))

    def localisation(self, path: Path) -> list[tuple[str, str, int]]:
        true, estimated = self._column(path).T
        tests = np.flatnonzero(true != UNKNOWN)
        self._percent("area_accuracy", (true == estimated)[tests], tests)
        return [
            (*pair, n) for pair, n in Counter(zip(true[tests].tolist(), estimated[tests].tolist(), strict=True)).items()
        ]


def evaluate_directory(directory: Path, p_target: float, false_accept: float, seed: int) -> Cell:
    about: About = records.load(directory / "about.npz", About)
    listed = directory / "trials" if (directory / "trials").exists() else None
    evaluation = Evaluation(label_scores(directory / "scores", listed, directory / "utt2spk"), seed)
    confusions = evaluation.identification()
    det, histogram = evaluation.verification(p_target, false_accept, about.ratios)
    if (directory / "accepted").exists():
        evaluation.preset_thresholds(directory)
    areas = evaluation.localisation(directory / "areas") if (directory / "areas").exists() else []
    return Cell(about, evaluation.measures, evaluation.speakers, det, histogram, confusions, areas)


def with_means(cells: list[Cell]) -> list[Cell]:
    """The cells, and a cell for each average that some of them count towards. Thresholds are not averaged."""
    groups = defaultdict(list)
    for cell in cells:
        if cell.about.mean:
            groups[replace(cell.about, condition=cell.about.mean, mean="")].append(cell)
    means = []
    for about, members in groups.items():
        sizes = (len(groups[key]) for key in groups if (key.test, key.condition) == (about.test, about.condition))
        if len(members) < max(sizes):
            continue  # an average over fewer conditions would not be comparable
        averaged = (name for name in members[0].measures if not name.startswith("threshold"))
        shared = [name for name in averaged if all(name in member.measures for member in members)]
        measures = {name: metrics.mean_estimate([member.measures[name] for member in members]) for name in shared}
        means.append(Cell(about, measures, members[0].speakers))
    return cells + means
