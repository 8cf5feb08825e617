"""Compute features and a VAD for a data directory, into OUT/feats.scp and OUT/vad.scp.

With the defaults, the features are those of Kaldi's compute-mfcc-feats --dither=0.

--conditions DIR   play the speech through each condition in DIR on the way, into OUT/NAME or OUT/FAMILY/NAME
--only NAME        only the conditions that count towards the average NAME
--layout DIR       the areas and array of steps/make_areas.sh: the array's own recordings are not played through rooms
--beam true        with --layout: listen through the array's adaptive beam, not its centre microphone
--extractor DIR    take the front end from DIR, of steps/import_networks.sh or steps/estimate_area_means.sh
--segmenter DIR    the background HMM for --vad hmm
--stream FILE      take the features from FILE alone, at the run's rate and frame shift, with the energy VAD
--check-speech true  for tests: OUT/utt2speech_dur counts only real speech, as live use does, not every voiced frame
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.signals import Condition, Player, Source
from farvoice.errors import FarvoiceError, naming
from farvoice.jobs.outputs import digest
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance
from farvoice.kaldi.utterances import describe, read_utterances
from farvoice.models.hmm import HmmSet
from farvoice.options import Options, build, option
from farvoice.settings import (
    STREAM_SETTINGS,
    DecisionOptions,
    FrontEndOptions,
    Settings,
    read_stream_beside,
    read_streams,
)
from farvoice.systems.frontend import SOMEWHERE, FrontEnd
from farvoice.vad.energy import EnergyDetector, VadOptions
from farvoice.vad.hmm import HmmDetector, Segmenter
from farvoice.workdir.area_layout import from_array, read_layout, with_layout
from farvoice.workdir.audio_dirs import audio_digest, read_audio_dir, split_audio, with_turns
from farvoice.workdir.conditions import ASIS, read_conditions, read_index
from farvoice.workdir.feature_dirs import HMM_FILE, FeatureDir
from farvoice.workdir.feature_writer import (
    Destination,
    Entries,
    FeatureWriter,
    write_conditions_index,
    write_features,
)

SETTINGS = STREAM_SETTINGS
_BATCH_SAMPLES = 150_000
_MOST_CONDITIONS = 64  # at once: each holds two files open


@dataclass(frozen=True)
class AudioOptions(Options):
    """Reverberated audio."""

    write_audio: bool = option(False, "also keep it, as 16-bit WAV with a wav.scp beside the features")


def _batches(utterances: list[Utterance], front_end: FrontEnd) -> Iterator[list[tuple[Utterance, Source]]]:
    """Short utterances go through each stage together, which keeps its code and tables in the cache."""
    batch, held = [], 0
    for utterance, samples, rate in read_utterances(utterances):
        with naming(describe(utterance)):
            batch.append((utterance, Source(front_end.mono(samples, rate))))
        if (held := held + len(samples)) > _BATCH_SAMPLES:
            yield batch
            batch, held = [], 0
    yield batch


def _listened_to(played: np.ndarray, condition: Condition, front_end: FrontEnd) -> np.ndarray:
    return front_end.mono(played, front_end.rate) if front_end.adaptive_beam else played[:, condition.reference]


def features_job(
    utterances: list[Utterance],
    job: int,
    front_end: FrontEnd,
    targets: list[tuple[Condition, Destination]],
    keep: bool,
    check_speech: bool,
) -> list[Entries]:
    with ExitStack() as stack:
        writers = [FeatureWriter(stack, destination, job) for _, destination in targets]
        every_channel = keep or front_end.adaptive_beam
        players = [Player(condition if every_channel else condition.mono(), front_end.rate) for condition, _ in targets]
        for batch in _batches(utterances, front_end):
            turns = [int(utterance.tables.get("utt2turn", 0)) for utterance, _ in batch]
            for player, writer in zip(players, writers, strict=True):
                condition = player.condition
                heard = [player(source, turn) for (_, source), turn in zip(batch, turns, strict=True)]
                found = [
                    front_end(_listened_to(x, condition, front_end), player.area(t), check_speech)
                    for x, t in zip(heard, turns, strict=True)
                ]
                for (utterance, _), samples, speech in zip(batch, heard, found, strict=True):
                    writer.add(utterance.id, speech)
                    if keep and (condition.positions or condition.snr is not None):
                        writer.add_audio(utterance.id, samples, front_end.rate)
    print(f"{len(utterances)} utterances under {len(targets)} conditions")
    return [writer.entries for writer in writers]


def _front_end(settings: Settings, vad: VadOptions, segmenter: Path | None, stream: Path | None) -> FrontEnd:
    streams, channel = read_streams(settings), build(FrontEndOptions, settings).channel
    if stream:
        streams, vad = [read_stream_beside(stream, streams[0])], replace(vad, vad="energy")
    if vad.vad == "hmm":
        if segmenter is None or (heard_as := FeatureDir(segmenter).front_end()) is None:
            raise FarvoiceError("--vad hmm needs --segmenter, a directory from steps/train_background_hmm.sh")
        hmm = records.load(segmenter / HMM_FILE, HmmSet)
        return FrontEnd(streams, HmmDetector(heard_as.streams[0], Segmenter(hmm)), channel)
    return FrontEnd(streams, EnergyDetector(vad), channel)


def _wanted(conditions: Path, out: Path, only: str | None) -> dict[Path, Condition]:
    """By output directory. Families of conditions, each in a directory of its own, share one reading of the audio."""
    families = [name for name in read_index(conditions) if (conditions / name).is_dir()]
    if families:
        return dict(pair for name in families for pair in _wanted(conditions / name, out / name, only).items())
    return {
        out / condition.name: condition for condition in read_conditions(conditions) if only in (None, condition.mean)
    }


def run(
    runner: Runner,
    settings: Settings,
    data: Path,
    out: Path,
    vad: VadOptions,
    audio: AudioOptions,
    decisions: DecisionOptions,
    *,
    conditions: Path | None = None,
    only: str | None = None,
    layout: Path | None = None,
    beam: bool = False,
    extractor: Path | None = None,
    segmenter: Path | None = None,
    stream: Path | None = None,
    check_speech: bool = False,
) -> None:
    utterances = read_audio_dir(data)
    front_end = (
        FeatureDir(extractor).required_front_end() if extractor else _front_end(settings, vad, segmenter, stream)
    )
    wanted = _wanted(conditions, out, only) if conditions else {out: Condition(ASIS, room=ASIS)}
    if layout:
        front_end = (FrontEnd.with_beam if beam else with_layout)(front_end, read_layout(layout))
        if from_array(utterances, front_end):
            utterances = [u.having({"utt2area": u.tables.get("utt2area", SOMEWHERE)}) for u in utterances]
            wanted = {path: condition for path, condition in wanted.items() if not condition.positions}
    if any(len(condition.positions) > 1 for condition in wanted.values()):
        utterances = with_turns(utterances, decisions.group)
    shared, stale = (audio_digest(utterances), digest(front_end), front_end.streams, vad, audio, check_speech), []
    for path, condition in wanted.items():
        if output := runner.claim(path, [data], *shared, digest(condition), len(condition.positions) > 1 and decisions):
            stale.append((condition, output))
    for first in range(0, len(stale), _MOST_CONDITIONS):
        some = stale[first : first + _MOST_CONDITIONS]
        parts = split_audio(runner, some[-1][1], utterances)
        write_features(
            runner,
            "features",
            features_job,
            parts,
            utterances,
            front_end,
            some,
            keep=audio.write_audio,
            check_speech=check_speech,
        )
    if conditions:
        for parent in dict.fromkeys(path.parent for path in wanted) or [out]:
            write_conditions_index(runner, parent, [path.name for path in wanted if path.parent == parent])
