"""Writing feature directories: each job appends to its own archives, and the submitting host writes the lists."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from farvoice import records
from farvoice.acoustics.signals import Condition
from farvoice.audio.files import write_audio
from farvoice.jobs.notes import UPSAMPLED, Note, write_notes
from farvoice.jobs.outputs import Output
from farvoice.jobs.runner import Parts, Runner
from farvoice.kaldi.ark import writing_ark
from farvoice.kaldi.datadir import Utterance, write_data_dir
from farvoice.kaldi.wavscp import name_entry
from farvoice.systems.frontend import FrontEnd, Speech
from farvoice.vad.flags import stretches
from farvoice.workdir.conditions import write_index
from farvoice.workdir.feature_dirs import channel_tables

Entries = dict[str, dict[str, str]]  # for each utterance, its new table values
CARRIED = ("text", "utt2area", "utt2room", "spk2gender")


@dataclass(frozen=True)
class Destination:
    staged: Path
    final: Path

    @classmethod
    def of(cls, output: Output) -> "Destination":
        return cls(output.file(), output.path)


class FeatureWriter:
    def __init__(self, stack: ExitStack, destination: Destination, job: int) -> None:
        self._write = stack.enter_context(writing_ark(destination.staged / f"feats.{job}.ark", destination.final))
        self._write_vad = stack.enter_context(writing_ark(destination.staged / f"vad.{job}.ark", destination.final))
        self._destination, self._job = destination, job
        self.entries: Entries = {}

    def add_vad(self, key: str, voiced: np.ndarray) -> None:
        location = self._write_vad(key, voiced.astype(np.float32))
        self.entries[key] = {"vad.scp": location, "utt2num_speech": str(np.count_nonzero(voiced))}

    def add(self, key: str, speech: Speech) -> None:
        self.add_vad(key, speech.voiced)
        tables, frames = self.entries[key], len(speech.feats)
        tables["feats.scp"], tables["utt2num_frames"] = self._write(key, speech.feats), str(frames)
        tables["utt2speech_dur"] = str(speech.seconds)
        if np.count_nonzero(speech.sounding) < frames:
            tables["utt2silence"] = " ".join(f"{first}:{last}" for first, last in stretches(~speech.sounding))
        tables |= channel_tables(speech)

    def add_audio(self, key: str, samples: np.ndarray, rate: int) -> None:
        """Of the utterance that was added last."""
        name = f"audio.{self._job}.{len(self.entries) - 1}.wav"
        write_audio(self._destination.staged / name, samples, rate)
        self.entries[key]["wav.scp"] = name_entry(self._destination.final / name)


def _notes(utterances: Iterable[Utterance], entries: Entries, front_end: FrontEnd) -> Iterable[Note]:
    rate = front_end.rate
    for utterance in utterances:
        if entries[utterance.id]["utt2num_speech"] == "0":
            yield "no speech", utterance.id
        if int(utterance.tables.get("reco2rate", rate)) < rate:
            yield f"{UPSAMPLED} {rate} Hz", utterance.recording
        if (channels := int(utterance.tables.get("reco2channels", 1))) > 1:
            yield (
                f"several channels: channel {front_end.channel_of(channels)} used unless silent",
                utterance.recording,
            )


def finish(
    output: Output, utterances: Sequence[Utterance], jobs: Iterable[Entries], front_end: FrontEnd, condition: Condition
) -> None:
    """Write the lists and commit. They leave out wav.scp, which would not be the audio that the features are of."""
    entries = {key: tables for job_entries in jobs for key, tables in job_entries.items()}
    room = {"utt2room": "_".join(condition.room.split())} if condition.positions else {}
    carried = ((u, {name: u.tables[name] for name in CARRIED if name in u.tables}) for u in utterances)
    write_data_dir(
        output.file(), (Utterance(u.id, u.speaker, u.id, tables=t | room | entries[u.id]) for u, t in carried)
    )
    write_notes(output.file(), _notes(utterances, entries, front_end))
    records.save(output.file("front_end.npz"), front_end)
    records.save(output.file("condition.npz"), condition)
    output.commit()


def write_features(
    runner: Runner,
    name: str,
    job: Callable[..., list[Entries]],
    parts: Parts,
    utterances: Sequence[Utterance],
    front_end: FrontEnd,
    stale: Sequence[tuple[Condition, Output]],
    **more: Any,
) -> None:
    """Run a `job` that writes under every condition at once. `parts` belong to the output that commits last."""
    targets = [(condition, Destination.of(output)) for condition, output in stale]
    results = list(runner.map(name, job, parts, front_end=front_end, targets=targets, **more))
    for number, (condition, output) in enumerate(stale):
        finish(output, utterances, (result[number] for result in results), front_end, condition)


def write_conditions_index(runner: Runner, out: Path, names: list[str]) -> None:
    if output := runner.claim(out, [], names):
        write_index(output.file(), names)
        output.commit()
