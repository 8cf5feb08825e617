"""Locate the talker of each decision in DATA under each condition of FEATS, and listen towards them.

MEANS is from steps/estimate_area_means.sh --array true, and FEATS holds the single-channel features of the same speech.
OUT/located has those features with the estimated areas, and OUT/array has the features of the beamformed speech.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.signals import Condition, Player, Source, resample
from farvoice.jobs.outputs import Output
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, decision_groups, left_over
from farvoice.kaldi.utterances import read_utterances
from farvoice.settings import DecisionOptions
from farvoice.systems.frontend import FrontEnd
from farvoice.workdir.area_layout import LOCATED_FRONT_END
from farvoice.workdir.audio_dirs import read_audio_dir
from farvoice.workdir.feature_dirs import FeatureDir, costs
from farvoice.workdir.feature_writer import (
    Destination,
    Entries,
    FeatureWriter,
    finish,
    write_conditions_index,
    write_features,
)

Turn = tuple[int, list[Utterance]]  # a decision's number, and its utterances


def _complete_turns(turns: list[Turn]) -> Iterator[tuple[Turn, list[tuple[np.ndarray, int]]]]:
    """Recordings are read from start to end, so a decision's audio is held until its last utterance has come."""
    owners, held = {utterance.id: turn for turn in turns for utterance in turn[1]}, {}
    for utterance, samples, rate in read_utterances(u for _, members in turns for u in members):
        held[utterance.id], turn = (samples, rate), owners[utterance.id]
        if all(member.id in held for member in turn[1]):
            yield turn, [held.pop(member.id) for member in turn[1]]


def array_job(
    turns: list[Turn], job: int, front_end: FrontEnd, targets: list[tuple[Condition, Destination]]
) -> list[Entries]:
    with ExitStack() as stack:
        writers = [FeatureWriter(stack, destination, job) for _, destination in targets]
        players = [Player(condition, front_end.rate) for condition, _ in targets]
        for (turn, members), recordings in _complete_turns(turns):
            sources = [Source(front_end.mono(*recording)) for recording in recordings]
            for player, writer in zip(players, writers, strict=True):
                if recordings[0][0].shape[1] == front_end.mics:
                    pairs = zip(recordings, sources, strict=True)
                    heard = [player.add_noise(resample(*audio, front_end.rate), source) for audio, source in pairs]
                else:
                    heard = [player(source, turn) for source in sources]
                area = player.area(turn) or members[0].tables.get("utt2area", "")
                found = front_end.hear([(samples, front_end.rate) for samples in heard], area)
                for member, speech in zip(members, found, strict=True):
                    writer.add(member.id, speech)
    print(f"{len(turns)} decisions under {len(targets)} conditions")
    return [writer.entries for writer in writers]


def _steer(runner: Runner, means: Path, data: Path, stale: list[tuple[Condition, Output]], group: int) -> None:
    front_end = FeatureDir(means).required_front_end()
    utterances = read_audio_dir(data)
    groups = decision_groups(utterances, group)
    turns = [*enumerate(groups), *((0, [utterance]) for utterance in left_over(utterances, groups))]
    parts = runner.split(stale[-1][1], turns, [sum(costs(members)) for _, members in turns])
    write_features(runner, "array", array_job, parts, utterances, front_end, stale)


def _label(output: Output, front_end: FrontEnd, single: FeatureDir, steered: FeatureDir) -> None:
    """The single-channel features, with the areas that were estimated for the beam."""
    located = {u.id: u.tables.get("utt2located") for u in steered.utterances()}
    utterances = single.utterances()
    entries = {u.id: u.tables | ({"utt2located": weights} if (weights := located[u.id]) else {}) for u in utterances}
    finish(output, utterances, [entries], front_end, single.condition())


def run(runner: Runner, means: Path, data: Path, feats: Path, out: Path, decisions: DecisionOptions) -> None:
    directories = FeatureDir.under(feats)

    def stale(kind: str) -> list[tuple[FeatureDir, Output]]:
        claims = ((d, runner.claim(out / kind / d.path.name, [means, d.path], decisions)) for d in directories)
        return [(directory, output) for directory, output in claims if output]

    if to_steer := [(directory.condition(), output) for directory, output in stale("array")]:
        _steer(runner, means, data, to_steer, decisions.group)
    for directory, output in stale("located"):
        _label(
            output,
            records.load(means / LOCATED_FRONT_END, FrontEnd),
            directory,
            FeatureDir(out / "array" / directory.path.name),
        )
    for kind in ("located", "array"):
        write_conditions_index(runner, out / kind, [directory.path.name for directory in directories])
