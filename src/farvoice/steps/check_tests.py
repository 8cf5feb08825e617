"""Check, before any training, that each test set can be scored, and that --trials names only ids that exist."""

from pathlib import Path

from farvoice.corpora.trial_list import TrialOptions, trials_by_test
from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import decision_groups, read_data_dir
from farvoice.settings import DecisionOptions


def run(enroll: Path, *tests: Path, listed: TrialOptions, decisions: DecisionOptions) -> None:
    enrolled = {utterance.speaker for utterance in read_data_dir(enroll)}
    trials = trials_by_test(listed.trials, sorted(enrolled)) if listed.trials else {}
    folded = {speaker.casefold(): speaker for speaker in enrolled}
    known: set[str] = set()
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
        if trials and decision_ids.isdisjoint(trials) and len(tests) > 1:
            raise FarvoiceError(f"{listed.trials}: names no utterance of the test set {test.name}")
        known |= decision_ids
    for test_id, test_trials in trials.items():
        if test_id not in known:
            what = "a test utterance" if decisions.group == 1 else "the first utterance of a decision"
            raise FarvoiceError(f"{listed.trials}:{test_trials[0][2]}: '{test_id}' is not {what}")
