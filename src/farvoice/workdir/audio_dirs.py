"""Data directories of audio, as inputs of steps."""

import itertools
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.jobs.outputs import Output, status_digest
from farvoice.jobs.runner import Parts, Runner
from farvoice.kaldi.datadir import USED_CHANNEL, Utterance, by_speaker, decision_groups, read_data_dir
from farvoice.kaldi.utterances import in_reading_order
from farvoice.kaldi.wavscp import files_of

_LONGEST_PIECE = 12.0  # seconds


def read_audio_dir(directory: Path) -> list[Utterance]:
    utterances = read_data_dir(directory)
    if "wav.scp" not in utterances[0].tables:
        raise FarvoiceError(f"{directory}: has no wav.scp")
    return utterances


def audio_key(utterance: Utterance) -> tuple[str, float, float, str | None]:
    """The same for utterances that are one stretch of one channel of one file."""
    return utterance.tables["wav.scp"], utterance.start, utterance.end, utterance.tables.get(USED_CHANNEL)


def audio_digest(utterances: Iterable[Utterance]) -> str:
    """Changes when one of the audio files does."""
    entries = sorted({utterance.tables["wav.scp"] for utterance in utterances})
    return status_digest([file for entry in entries for file in files_of(entry)])


def split_audio(runner: Runner, output: Output, utterances: Iterable[Utterance], brief: bool = False) -> Parts:
    """Jobs that read each recording from start to end.

    A `brief` pass is too short for a cluster. It still goes there if wav.scp has commands, which may need the nodes.
    """
    ordered = in_reading_order(utterances)
    brief = brief and not any(utterance.tables["wav.scp"].endswith("|") for utterance in ordered)
    return runner.split(output, ordered, [utterance.cost for utterance in ordered], brief)


def with_turns(utterances: list[Utterance], group: int) -> list[Utterance]:
    """Number the decisions, so that a condition with several positions keeps the talker still during each."""
    turns = {u.id: str(turn) for turn, members in enumerate(decision_groups(utterances, group)) for u in members}
    return [utterance.having({"utt2turn": turns.get(utterance.id, "0")}) for utterance in utterances]


def sample_speech(utterances: Iterable[Utterance], seconds: float) -> list[Utterance]:
    """About so many seconds, shared evenly among the speakers and, within each, chosen as if at random.

    A long utterance gives only its start, so that no one voice fills the sample.
    """
    speakers = by_speaker(sorted(utterances, key=lambda utterance: zlib.crc32(utterance.id.encode())))
    longest, chosen = max(_LONGEST_PIECE, seconds / sum(map(len, speakers.values()))), []
    for utterance in filter(None, itertools.chain(*itertools.zip_longest(*speakers.values()))):
        if seconds <= 0:
            break
        length = min(utterance.cost, longest)
        cut = replace(utterance, end=utterance.start + length).having({"utt2dur": str(length)})
        chosen.append(cut if length < utterance.cost else utterance)
        seconds -= length
    return chosen
