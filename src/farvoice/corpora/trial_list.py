"""The run's trial list."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from farvoice.errors import FarvoiceError, naming
from farvoice.kaldi.datadir import Utterance
from farvoice.kaldi.trials import read_trials
from farvoice.options import Options, option


@dataclass(frozen=True)
class TrialOptions(Options):
    """Trials."""

    trials: Path | None = option(
        None, "score only these pairs (a published list, or a table of model and test), not all"
    )


def trials_by_test(
    path: Path, speakers: list[str], tests: Iterable[Utterance]
) -> dict[str, list[tuple[int, int, int]]]:
    """For each test id: the speaker's index, the label and the line of each of its trials.

    A test that is not among `tests` keeps the name that it has in the list.
    """
    pairs, places = read_trials(path), {speaker: place for place, speaker in enumerate(speakers)}
    with naming(path):
        pairs = pairs.with_ids(speakers, {utterance.id: utterance.speaker for utterance in tests})
    trials = defaultdict(list)
    columns = (pairs.model_index, pairs.test_index, pairs.values, pairs.lines)
    for model, test, label, line in zip(*(column.tolist() for column in columns), strict=True):
        if pairs.models[model] not in places:
            raise FarvoiceError(f"{path}:{line}: '{pairs.models[model]}' is not an enrolled speaker")
        trials[pairs.tests[test]].append((places[pairs.models[model]], label, line))
    return dict(trials)
