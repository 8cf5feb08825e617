"""The one way from audio to features, for training, scoring and live use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from farvoice.acoustics.adaptive_beam import AdaptiveBeam
from farvoice.acoustics.bandwidth import is_narrowband
from farvoice.acoustics.layout import Layout
from farvoice.acoustics.signals import resample
from farvoice.audio.channels import choose_channel
from farvoice.embeddings.base import Embedding
from farvoice.errors import FarvoiceError
from farvoice.features.cepstra import cepstra
from farvoice.features.stream import Stream
from farvoice.systems.array import Array
from farvoice.vad.detector import Signal
from farvoice.vad.energy import EnergyDetector, VadOptions
from farvoice.vad.hmm import HmmDetector
from farvoice.vad.silero import SileroDetector

SOMEWHERE = "?"


@dataclass(frozen=True)
class Speech:
    """One utterance, as the systems see it."""

    feats: np.ndarray  # (frames, dim): the streams side by side
    voiced: np.ndarray  # (frames,) of bool: the frames that the models use
    sounding: np.ndarray  # (frames,) of bool: false for digital silence
    seconds: float  # of real speech; 0 if the utterance is noise, music or silence
    area: str = ""  # where the talker is known to be, or SOMEWHERE in the room
    located: np.ndarray | None = None  # (areas,): where the array puts the talker, as weights
    narrowband: bool = False  # as after a telephone; known only to `FrontEnd.hear`


@dataclass(frozen=True)
class FrontEnd:
    streams: list[Stream]
    detector: EnergyDetector | HmmDetector | SileroDetector
    channel: int = 0  # of a recording with several
    mics: int = 0  # channels of the room's array; 0 for none
    reference: int = 0  # the one of them that single-channel systems hear
    array: Array | None = None  # locates the talker
    beamform: bool = False
    adaptive_beam: AdaptiveBeam | None = None  # turns the array's channels into one, with no calibration

    def __post_init__(self) -> None:
        if len({(stream.cepstra.sample_frequency, stream.cepstra.hop) for stream in self.streams}) > 1:
            raise FarvoiceError("the streams of a front end must share --sample-frequency and --frame-shift")

    @property
    def rate(self) -> int:
        return self.streams[0].cepstra.sample_frequency

    @property
    def frame_seconds(self) -> float:
        return self.streams[0].cepstra.hop / self.rate

    def columns(self, stream: int) -> tuple[int, int]:
        """Where a stream starts and ends among the features."""
        first = sum(earlier.dim for earlier in self.streams[:stream])
        return first, first + self.streams[stream].dim

    def with_beam(self, layout: Layout) -> "FrontEnd":
        """Listening through the layout's array, if it has one."""
        if layout.mics is None or len(layout.mics) < 2:
            return self
        beam = AdaptiveBeam(layout.mics.tolist())
        return replace(self, mics=len(layout.mics), reference=layout.reference, adaptive_beam=beam)

    def channel_of(self, channels: int) -> int:
        if channels == self.mics:
            return self.reference
        if (self.array or self.adaptive_beam) and channels > 1:
            raise FarvoiceError(f"has {channels} channels, and the model's array has {self.mics}")
        if 1 < channels <= self.channel:
            raise FarvoiceError(f"has {channels} channels, so there is no channel {self.channel}")
        return self.channel if channels > 1 else 0

    def mono(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """The beam or one channel of (frames, channels), never an average, at the front end's rate."""
        channels = samples.shape[1]
        if self.adaptive_beam and channels == self.mics:
            return self.adaptive_beam(resample(samples, rate, self.rate), self.rate)
        channel = self.channel_of(channels)
        if channels not in (1, self.mics):
            channel = choose_channel([samples], rate, preferred=channel).channel
        return resample(np.ascontiguousarray(samples[:, channel]), rate, self.rate)

    def __call__(self, samples: np.ndarray, area: str = "", check_speech: bool = True) -> Speech:
        """The features of mono samples at the front end's rate. The first stream sets the frames.

        Without `check_speech`, which only decisions need, every voiced frame counts towards the seconds of speech.
        """
        static, energy = cepstra(samples, self.streams[0].cepstra)
        signal = Signal(samples, self.rate, energy, self.frame_seconds)
        voiced, seconds = self.detector.detect(signal, check_speech)
        feats = self.streams[0].finish(static, voiced)
        if len(self.streams) > 1:
            feats = np.hstack([feats, *(stream.aligned(samples, voiced) for stream in self.streams[1:])])
        return Speech(feats, voiced, signal.sounding, round(seconds, 4), area)

    def _as_test(self, samples: np.ndarray, area: str, located: np.ndarray | None = None) -> Speech:
        return replace(self(samples, area), located=located, narrowband=is_narrowband(samples, self.rate))

    def hear(self, recordings: Sequence[tuple[np.ndarray, int]], area: str = "") -> list[Speech]:
        """The features of a test: the samples (frames, channels) and rate of each of its utterances."""
        counts = {samples.shape[1] for samples, _ in recordings}
        area = area or (SOMEWHERE if self.mics in counts else "")
        if self.array is None or counts != {self.mics}:
            return [self._as_test(self.mono(samples, rate), area) for samples, rate in recordings]
        heard = [resample(samples, rate, self.rate) for samples, rate in recordings]
        located = self.array.locate(heard)
        signals = (self.array.steer(x, located) if self.beamform else x[:, self.reference] for x in heard)
        return [self._as_test(signal, area, located) for signal in signals]

    def area_of(self, speech: Speech | Embedding) -> str | None:
        """As located, else as given."""
        if self.array and speech.located is not None:
            return self.array.area(speech.located)
        return None if speech.area in ("", SOMEWHERE) else speech.area

    def statics(self) -> np.ndarray:
        """(dim,) of bool: the columns that a channel shifts."""
        return np.concatenate([np.arange(stream.dim) < stream.statics for stream in self.streams])

    def cmvn(self, signals: Iterable[np.ndarray]) -> np.ndarray:
        """Kaldi's (2, dim + 1) statistics over the loudest 10 dB of each mono signal.

        Those are the same sounds with and without reverberation, so the means of two channels can be compared.
        """
        loud = replace(self, detector=EnergyDetector(VadOptions(vad_range=10)))
        stats = np.zeros((2, len(self.statics()) + 1))
        for signal in signals:
            speech = loud(signal, check_speech=False)
            x = speech.feats[speech.voiced].astype(float)
            stats += [[*x.sum(0), len(x)], [*np.square(x).sum(0), 0]]
        return stats


def frame_seconds(front_end: FrontEnd | None) -> float:
    """Another toolkit's features are taken to have Kaldi's usual step."""
    return front_end.frame_seconds if front_end else 0.01
