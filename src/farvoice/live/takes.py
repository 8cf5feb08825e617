"""The audio of one call, read a block at a time, so that memory does not grow with its length."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from farvoice.audio.channels import check_channel, choose_channel
from farvoice.audio.samples import Audio, Clip, Samples, open_audio
from farvoice.errors import AudioError, FarvoiceError, naming
from farvoice.systems.decoys import Excerpts
from farvoice.systems.frontend import FrontEnd

BLOCK_SECONDS = 120.0
_MOST_OPEN = 64  # files beyond these are opened again each time that they are read


@dataclass(frozen=True)
class Take:
    """One file or array, and the channel of it that is heard."""

    label: str
    seconds: float
    channel: int | None  # None is all of them, from the model's own array
    remark: str
    _open: Callable[[], AbstractContextManager[Clip]]

    def blocks(self) -> Iterator[Samples]:
        with self._open() as clip:
            for block in clip.blocks(BLOCK_SECONDS):
                yield block if self.channel is None else block[:, self.channel, None], clip.rate


def _kept_open(clip: Clip) -> Callable[[], AbstractContextManager[Clip]]:
    return lambda: nullcontext(clip)


def _take(reopen: Callable[[], AbstractContextManager[Clip]], front_end: FrontEnd, stated: int | None) -> Take:
    with reopen() as clip:
        seconds = clip.frames / clip.rate
        if stated is None and clip.channels in (1, front_end.mics):
            return Take(clip.label, seconds, None, "", reopen)
        with naming(clip.label):
            if stated is None:
                front_end.channel_of(clip.channels)
            else:
                check_channel(stated, clip.channels)
        choice = choose_channel(clip.blocks(BLOCK_SECONDS), clip.rate, stated, front_end.channel)
        return Take(clip.label, seconds, choice.channel, choice.remark and f"{clip.label}: {choice.remark}", reopen)


@dataclass(frozen=True)
class Takes:
    """All of them can be read any number of times."""

    each: list[Take]
    front_end: FrontEnd

    @property
    def seconds(self) -> float:
        return sum(take.seconds for take in self.each)

    @property
    def remarks(self) -> list[str]:
        return [take.remark for take in self.each if take.remark]

    def blocks(self) -> Iterator[Samples]:
        return (block for take in self.each for block in take.blocks())

    def _mono(self, take: Take) -> Iterator[np.ndarray]:
        return (self.front_end.mono(*block) for block in take.blocks())

    @cached_property
    def _kept(self) -> list[list[np.ndarray]]:
        return [list(self._mono(take)) for take in self.each]

    def _signals_by_take(self) -> Iterable[Iterable[np.ndarray]]:
        """What fits in one block is decoded, beamformed and resampled only once."""
        return self._kept if self.seconds <= BLOCK_SECONDS else map(self._mono, self.each)

    def signals(self) -> Iterator[np.ndarray]:
        """Each block as mono samples at the front end's rate. They must not be changed."""
        return itertools.chain.from_iterable(self._signals_by_take())

    def excerpts(self) -> Excerpts:
        return Excerpts.of(self.signals(), self.front_end.rate, self.seconds)

    def batches(self) -> Iterator[list[Samples]]:
        """Short takes together, as far as they fit in one block."""
        batch, held = list[Samples](), 0.0
        for samples, rate in self.blocks():
            if batch and held + len(samples) / rate > BLOCK_SECONDS:
                yield batch
                batch, held = [], 0.0
            batch.append((samples, rate))
            held += len(samples) / rate
        yield batch

    def check_speech(self, least_seconds: float) -> float:
        """The seconds of speech. This is for audio to learn from, where silence or noise would do lasting harm."""
        detect = replace(self.front_end, streams=self.front_end.streams[:1])  # the detector needs only the first
        spoken = [sum(detect(signal).seconds for signal in signals) for signals in self._signals_by_take()]
        for take, seconds in zip(self.each, spoken, strict=True):
            one_word = take.seconds <= 1.5  # which may well have no clear voicing
            if not seconds and not (one_word and any(spoken)):
                raise AudioError(f"{take.label}: holds no speech")
        if sum(spoken) < least_seconds:
            raise AudioError(f"too little speech: {sum(spoken):.1f} s, and at least {least_seconds:g} s is needed")
        return round(sum(spoken), 4)


@contextmanager
def open_takes(audio: Sequence[Audio], front_end: FrontEnd, channel: int | None) -> Iterator[Takes]:
    """Without a stated `channel`, each take is heard on the first of its channels that has sound."""
    if not audio:
        raise FarvoiceError("no audio was given")
    with ExitStack() as stack:
        takes = []
        for number, item in enumerate(audio):
            if number >= _MOST_OPEN and isinstance(item, str | os.PathLike) and os.path.isfile(item):
                takes.append(_take(partial(open_audio, item), front_end, channel))
            else:
                takes.append(_take(_kept_open(stack.enter_context(open_audio(item))), front_end, channel))
        yield Takes(takes, front_end)
