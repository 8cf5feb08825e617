"""Resampling, and playing speech through a room with noise."""

from __future__ import annotations  # or naming np.random would load it

import zlib
from dataclasses import dataclass, field, replace

import numpy as np
import soxr

from farvoice.acoustics.degrade import Degradation


def resample(samples: np.ndarray, rate: int, target: int) -> np.ndarray:
    """(frames, channels) at the rate `target`."""
    return samples if rate == target else soxr.resample(samples, rate, target)


def power(samples: np.ndarray) -> float:
    return float(samples @ samples) / max(len(samples), 1)


class Source:
    """A mono signal that keeps its block spectra, so that each further room costs only the inverse transform."""

    def __init__(self, samples: np.ndarray) -> None:
        self.samples = samples
        self._spectra: dict[int, np.ndarray] = {}

    def spectra(self, size: int) -> np.ndarray:
        """(blocks, bins) of half-size blocks. Many short transforms at once are faster than one long one."""
        if size not in self._spectra:
            import scipy.fft

            blocks = np.pad(self.samples, (0, -len(self.samples) % (size // 2))).reshape(-1, size // 2)
            self._spectra[size] = scipy.fft.rfft(blocks, size)
        return self._spectra[size]


class Reverberator:
    """Convolves with a response (taps, channels) by overlap-add, and keeps the input's length."""

    def __init__(self, response: np.ndarray) -> None:
        import scipy.fft  # not at the top, since recognising a voice does not need it

        # Sizes come from a short list, so that rooms of similar length share the source's spectra.
        lengths = (size for shift in range(9, 32) for size in (2 << shift, 3 << shift))
        self._size = next(size for size in lengths if size >= 2 * len(response))
        self._spectrum = scipy.fft.rfft(response.T.astype(np.float32), self._size)[:, None]

    def __call__(self, source: Source) -> np.ndarray:
        import scipy.fft

        spectra, half = source.spectra(self._size), self._size // 2
        played = np.zeros((len(self._spectrum), len(spectra) + 1, half), np.float32)
        for first in range(0, len(spectra), 16):
            blocks = scipy.fft.irfft(spectra[first : first + 16] * self._spectrum, self._size, overwrite_x=True)
            played[:, first : first + blocks.shape[1]] += blocks[..., :half]
            played[:, first + 1 : first + 1 + blocks.shape[1]] += blocks[..., half:]
        return played.reshape(len(played), -1)[:, : len(source.samples)].T


def trim_lead_in(response: np.ndarray, rate: int) -> np.ndarray:
    """Drop the silence before the first arrival at any microphone, which need not be the largest tap."""
    level = np.abs(response).max(1)
    return response[max(0, int(np.argmax(level >= 0.05 * level.max())) - rate // 200) :]


@dataclass(frozen=True)
class Position:
    """A place where a talker stands, with the impulse response from there to the microphones."""

    name: str
    response: np.ndarray  # (taps, channels)
    rate: int
    area: str = ""
    place: np.ndarray | None = None


@dataclass(frozen=True)
class Condition:
    """What happens to speech on its way to the features. With no positions and no SNR it stays as it is."""

    name: str
    positions: list[Position] = field(default_factory=list)  # tests take these in turn
    reference: int = 0  # the channel that single-channel systems hear
    snr: float | None = None  # dB
    noise: np.ndarray | None = None  # mono; None is white noise
    noise_rate: int = 0
    pad: float = 0.0  # seconds of noise before and after the speech
    room: str = ""  # its name without the noise
    mean: str = ""  # the name of the average that it counts towards, if any
    seed: int = 0
    degradation: Degradation | None = None  # drawn anew for each utterance, in place of all the above

    def mono(self) -> Condition:
        positions = [replace(p, response=p.response[:, [self.reference]]) for p in self.positions]
        return replace(self, positions=positions, reference=0)


class Player:
    """Applies a condition's room and noise to speech at one sample rate."""

    def __init__(self, condition: Condition, rate: int) -> None:
        self.condition, self._rate, self._pad = condition, rate, round(condition.pad * rate)
        self._rooms = [
            Reverberator(trim_lead_in(resample(np.pad(p.response, ((p.rate // 100,) * 2, (0, 0))), p.rate, rate), rate))
            for p in condition.positions
        ]
        self._noise = None if condition.noise is None else resample(condition.noise, condition.noise_rate, rate)

    def _rng(self, source: Source) -> np.random.Generator:
        """Seeded by the signal itself, so that names, order and jobs change nothing."""
        marks = zlib.crc32(self.condition.name.encode()), zlib.crc32(source.samples[::97].tobytes())
        return np.random.default_rng([self.condition.seed, *marks])

    def area(self, turn: int) -> str:
        return self.condition.positions[turn % len(self._rooms)].area if self._rooms else ""

    def __call__(self, source: Source, turn: int = 0) -> np.ndarray:
        """(frames, channels). Reverberation keeps the source's power, as Kaldi's wav-reverberate does."""
        if self.condition.degradation:
            return self.condition.degradation(source.samples, self._rate, self._rng(source))[:, None]
        heard = source.samples[:, None]
        if self._rooms:
            heard = self._rooms[turn % len(self._rooms)](source)
            heard *= np.float32(np.sqrt(power(source.samples) / max(power(heard[:, self.condition.reference]), 1e-30)))
        return self.add_noise(heard, source)

    def add_noise(self, heard: np.ndarray, source: Source) -> np.ndarray:
        """Each channel gets different noise. The reference channel draws first, so it matches a one-channel run."""
        if self.condition.snr is None:
            return heard
        rng = self._rng(source)
        level = power(source.samples) / 10 ** (self.condition.snr / 10)
        heard = np.pad(heard, ((self._pad, self._pad), (0, 0)))
        for channel in np.roll(np.arange(heard.shape[1]), -self.condition.reference):
            if self._noise is None:
                noise = rng.standard_normal(len(heard), np.float32)
            else:
                noise = self._noise.take(np.arange(len(heard)) + rng.integers(len(self._noise)), mode="wrap")
            heard[:, channel] += noise * np.float32(np.sqrt(level / max(power(noise), 1e-30)))
        return heard
