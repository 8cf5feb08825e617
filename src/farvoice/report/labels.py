"""Which scores are of targets: from a trial list's labels, or from each test's true speaker."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice.errors import FarvoiceError, naming
from farvoice.kaldi.datadir import read_keyed
from farvoice.kaldi.trials import Pairs, look_up, read_scores, read_trials
from farvoice.names import canonical


@dataclass(frozen=True)
class Trials:
    """Scores with their truth. Each test is resampled with its speaker."""

    pairs: Pairs
    is_target: np.ndarray
    test_speakers: list[str]


def _true_speakers(tests: list[str], utt2spk: Path) -> list[str]:
    table = read_keyed(utt2spk)
    if missing := [test for test in tests if test not in table]:
        raise FarvoiceError(f"{utt2spk}: has no speaker for '{missing[0]}'")
    return [canonical(table[test][1]) for test in tests]


def _implied_speakers(pairs: Pairs, is_target: np.ndarray) -> list[str]:
    """A VoxCeleb id starts with its speaker; otherwise a test belongs to the model that it is a target of."""
    speakers = [test.partition("/")[0] for test in pairs.tests]
    for test, model in zip(pairs.test_index[is_target].tolist(), pairs.model_index[is_target].tolist(), strict=True):
        if "/" not in pairs.tests[test]:
            speakers[test] = pairs.models[model]
    return speakers


def label_scores(scores: Path, trials: Path | None, utt2spk: Path | None) -> Trials:
    pairs = read_scores(scores)
    if trials:
        listed, speaker_of = read_trials(trials), read_keyed(utt2spk) if utt2spk else {}
        with naming(trials):
            listed = listed.with_ids(pairs.models, {test: speaker_of.get(test, (0, test))[1] for test in pairs.tests})
        found = look_up(pairs, listed.models, listed.tests, listed.keys(listed.models, listed.tests))
        if np.isnan(found).any():
            at = int(np.isnan(found).argmax())
            raise FarvoiceError(f"{trials}:{listed.lines[at]}: the trial '{listed.name(at)}' has no score in {scores}")
        pairs, is_target = replace(listed, values=found), listed.values == 1
        if listed.values[0] >= 0:
            speakers = _true_speakers(pairs.tests, utt2spk) if utt2spk else _implied_speakers(pairs, is_target)
            return Trials(pairs, is_target, speakers)
    if utt2spk is None:
        raise FarvoiceError("give trials with labels, or utt2spk, to tell targets from impostors")
    speakers = _true_speakers(pairs.tests, utt2spk)
    places = {model: place for place, model in enumerate(pairs.models)}
    true_models = np.array([places.get(speaker, -1) for speaker in speakers])
    return Trials(pairs, true_models[pairs.test_index] == pairs.model_index, speakers)
