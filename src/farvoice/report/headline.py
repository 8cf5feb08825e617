"""The sentences that sum up a test set, for the terminal and the top of the page."""

from dataclasses import dataclass

from farvoice.report.results import FALSE_ACCEPTS, MISSES, Results, number

_SAME = 0.005  # errors that differ by less are printed alike, so neither is called the better


@dataclass(frozen=True)
class Headline:
    test: str
    result: str  # which system makes the fewest errors
    thresholds: str  # how the best system that has thresholds answers when it is used as it was saved
    caution: str  # why the result is too good, if it is

    @property
    def paragraphs(self) -> list[str]:
        return [text for text in (self.result, self.thresholds, self.caution) if text]


def _listed(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def _margin(results: Results, test: str, metric: str, best: str, second: str) -> str:
    """How far the second system is behind: in the main measure or, where that is a tie, in the EER."""
    for measure, words in ((metric, "behind"), ("eer", f"behind {best} in EER")):
        for pair in results.comparisons(test, results.main_condition(test), measure):
            if (pair.better, pair.worse) == (best, second) and pair.gap.value >= _SAME:
                verdict = "real" if pair.real else "within chance"
                return f" {second} is {number(pair.gap, measure, True)} points {words}: the difference is {verdict}."
    return ""


def _result(results: Results, test: str) -> str:
    metric = results.main_measure(test)
    ranking = results.ranking(test, results.main_condition(test), metric)
    if not ranking:
        return f"{test} has no enrolled speakers, or no impostors, so it has no identification error or EER."
    best, lowest = ranking[0]
    tied = [system for system, estimate in ranking if estimate.value - lowest.value < _SAME]
    if len(tied) > 1:
        subject = f"{_listed(tied if len(tied) < 5 else [*tied[:3], f'{len(tied) - 3} others'])} tie, with"
    else:
        subject = f"{best} is best, with" if len(ranking) > 1 else f"{best} has"
    measure = "identification error" if metric == "id_error" else "EER"
    text = f"On {test}, {results.where(test)}, {subject} {lowest.value:.2f}% {measure}."
    return text + (_margin(results, test, metric, best, ranking[1][0]) if len(ranking) > 1 else "")


def _thresholds(results: Results, test: str, system: str) -> str:
    def clauses(**templates: str) -> str:
        found = ((results.get(system, test, results.main_condition(test), m), text) for m, text in templates.items())
        return _listed([text.format(f"{estimate.value:.2f}%") for estimate, text in found if estimate])

    verify = clauses(**{MISSES: "misses {} of true speakers", FALSE_ACCEPTS: "accepts {} of impostors"})
    if not verify:
        return f"{system} has no thresholds, so it cannot verify anyone or tell strangers from enrolled talkers."
    identify = clauses(
        open_unknown='answers "unknown" to {} of enrolled talkers', open_false_alarm="names {} of strangers"
    )
    return f"At the default thresholds of {system}, verify {verify}" + (f"; identify {identify}." if identify else ".")


def headline(results: Results, test: str, cautions: list[str]) -> Headline:
    systems = results.best_first(test)
    systems.sort(key=lambda system: results.get(system, test, results.main_condition(test), MISSES) is None)
    return Headline(
        test,
        _result(results, test),
        _thresholds(results, test, systems[0]) if systems else "",
        f"These figures are too good: {_listed(cautions)}. notes.tsv lists them." if cautions else "",
    )
