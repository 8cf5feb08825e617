"""Check, before any training, that each test set can be scored, and that --trials names only ids that exist."""

from pathlib import Path

from farvoice.corpora.trial_list import TrialOptions, trials_by_test
from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import decision_groups, read_data_dir
from farvoice.settings import DecisionOptions


def run(enroll: Path, *tests: Path, listed: TrialOptions, decisions: DecisionOptions) -> None:
    enrolled = {utterance.speaker for utterance in read_data_dir(enroll)}
    folded = {speaker.casefold(): speaker for speaker in enrolled}
    unknown: dict[str, int] | None = None  # the tests that no set so far has, each with its first line in the list
    for test in tests:
        utterances = read_data_dir(test)
        for speaker in {utterance.speaker for utterance in utterances} - enrolled:
            if alike := folded.get(speaker.casefold()):
                raise FarvoiceError(f"{test.name}: '{speaker}' differs from the enrolled '{alike}' only in case")
        decision_ids = {group[0].id for group in decision_groups(utterances, decisions.group)}
        if not decision_ids:
            raise FarvoiceError(
                f"{test.name}: no speaker has the {decisions.group} utterances of a decision; lower --group"
            )
        if listed.trials:
            trials = trials_by_test(listed.trials, sorted(enrolled), utterances)
            if decision_ids.isdisjoint(trials) and len(tests) > 1:
                raise FarvoiceError(f"{listed.trials}: names no utterance of the test set {test.name}")
            lacking = {name: found[0][2] for name, found in trials.items() if name not in decision_ids}
            unknown = {name: line for name, line in lacking.items() if unknown is None or name in unknown}
    for name, line in (unknown or {}).items():
        what = "a test utterance" if decisions.group == 1 else "the first utterance of a decision"
        raise FarvoiceError(f"{listed.trials}:{line}: '{name}' is not {what}")
