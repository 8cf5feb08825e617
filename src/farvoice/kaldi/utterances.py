"""The audio of a data directory's utterances."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from farvoice.audio.channels import check_channel
from farvoice.audio.files import Recording
from farvoice.errors import naming
from farvoice.files import parse_number
from farvoice.kaldi.datadir import USED_CHANNEL, Utterance
from farvoice.kaldi.wavscp import open_entry

T = TypeVar("T")


def describe(utterance: Utterance) -> str:
    return f"utterance {utterance.id} ({utterance.tables['wav.scp']})"


def in_reading_order(utterances: Iterable[Utterance]) -> list[Utterance]:
    return sorted(utterances, key=lambda utterance: (utterance.recording, utterance.start, utterance.id))


def _used_channels(utterance: Utterance, recording: Recording) -> slice:
    if (stated := utterance.tables.get(USED_CHANNEL)) is None:
        return slice(0, recording.channels)
    check_channel(channel := int(parse_number(stated)), recording.channels)
    return slice(channel, channel + 1)


def _visit(
    utterances: Iterable[Utterance], use: Callable[[Recording, range, slice], T]
) -> Iterator[tuple[Utterance, T, int]]:
    """Each utterance in reading order, with what `use` makes of its recording, span and channels, and its rate."""
    recording, current = None, None
    try:
        for utterance in in_reading_order(utterances):
            with naming(describe(utterance)):
                if recording is None or utterance.recording != current:
                    if recording:
                        recording.close()
                    entry, current = utterance.tables["wav.scp"], utterance.recording
                    recording = Recording(open_entry(entry), entry)
                span = recording.span(utterance.start, utterance.end)
                found = use(recording, span, _used_channels(utterance, recording))
            yield utterance, found, recording.rate
    finally:
        if recording:
            recording.close()


def read_utterances(utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, np.ndarray, int]]:
    """Each utterance in reading order, with its samples and rate."""
    return _visit(utterances, lambda recording, span, channels: recording.read(span)[:, channels])


def measure_utterances(utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, tuple[int, int], int]]:
    """The same, with only the shape of the samples."""
    return _visit(utterances, lambda _, span, channels: (len(span), channels.stop - channels.start))
