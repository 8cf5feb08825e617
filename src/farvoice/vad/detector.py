"""The one interface for speech detection: on a whole utterance, and on a stream as it arrives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from farvoice.vad.noise_floor import NoiseFloorStream
from farvoice.vad.voicing import speech_seconds

SILENT = -10.0  # natural log of a frame's energy in 16-bit units: only rounding errors lie below


@dataclass(frozen=True)
class Signal:
    """One utterance, and the frames into which the front end has cut it."""

    samples: np.ndarray  # mono, with full scale at 1
    rate: int
    log_energy: np.ndarray  # (frames,): natural log, in 16-bit units
    frame_seconds: float  # the step between frames

    @property
    def sounding(self) -> np.ndarray:
        """(frames,) of bool: false for digital silence."""
        return self.log_energy > SILENT


class DetectorStream(Protocol):
    def feed(self, samples: np.ndarray) -> np.ndarray:
        """Take the next mono samples, and say of each further step of `rate // 100` samples whether it may be speech.

        Answers may lag behind the samples. Joined end to end, they do not depend on how the stream was cut up.
        """


class Detector(ABC):
    """A detector must choose frames. It may also replace the other two methods, which need no model."""

    @abstractmethod
    def voiced(self, signal: Signal) -> np.ndarray:
        """(frames,) of bool: the frames that the speaker models use."""

    def detect(self, signal: Signal, check_speech: bool) -> tuple[np.ndarray, float]:
        """The voiced frames, and the seconds of speech. With `check_speech`, those are 0 for noise or music."""
        voiced = self.voiced(signal)
        seconds = int(np.count_nonzero(voiced)) * signal.frame_seconds
        return voiced, min(seconds, speech_seconds(signal.samples, signal.rate)) if check_speech else seconds

    def stream(self, rate: int) -> DetectorStream:
        """A fresh state for causal detection in a stream at `rate`, which need not be the front end's."""
        return NoiseFloorStream(rate)

    def find_speech(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """Whether each step of `rate // 100` mono samples may be speech, in a recording of many turns and pauses."""
        return self.stream(rate).feed(samples)
