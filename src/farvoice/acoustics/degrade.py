"""Random rooms, microphones and noise, cheap enough to draw anew for every utterance."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import soxr


def statistical_response(rate: int, rng: np.random.Generator) -> np.ndarray:
    """A direct sound, then decaying noise whose high frequencies die sooner: RT60 0.15 to 1.1 s, DRR within 9 dB."""
    rt60 = rng.uniform(0.15, 1.1)
    decay = np.arange(int(0.8 * rt60 * rate), dtype=np.float32) * np.float32(-6.9 / rt60 / rate)
    white = rng.standard_normal(len(decay), np.float32)
    pole = 0.6 ** (16000 / rate)
    low = np.convolve(white, ((1 - pole) * pole ** np.arange(rate // 1000)).astype(np.float32))[: len(white)]
    response = low * np.exp(decay) + (white - low) * np.exp(decay / np.float32(rng.uniform(0.5, 1)))
    response[: rng.integers(rate // 1000, rate // 100)] = 0
    response *= 10 ** (rng.uniform(-9, 9) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def _colouring(bins: int, decibels: float, rng: np.random.Generator) -> np.ndarray:
    """(bins,) of gains: ten cosines on the mel axis, the first with a deviation of `decibels`, later ones less."""
    orders, mel = np.arange(1, 11), np.log1p(np.linspace(0, 8000 / 700, 1024))
    curve = np.cos(np.pi * np.outer(mel / mel[-1], orders)) @ (rng.standard_normal(10) * decibels / orders**0.7)
    return (10 ** (curve / 20)).astype(np.float32).repeat(-(-bins // 1024))[:bins]


@dataclass(frozen=True)
class Degradation:
    room: float = 0.0  # the chance of a room
    noise: float = 0.0  # the chance of noise, at 5 to 30 dB SNR
    colour: float = 0.0  # dB
    speed: float = 1.0  # another speed makes another voice

    def __call__(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        if self.speed != 1:
            samples = soxr.resample(samples, rate * self.speed, rate, "MQ")
        if not (len(samples) and (self.room or self.noise or self.colour)):
            return samples
        response = statistical_response(rate, rng) if rng.random() < self.room else np.ones(1, np.float32)
        size = scipy.fft.next_fast_len(len(samples) + len(response), True)
        spectrum = scipy.fft.rfft(samples, size)
        spectrum *= _colouring(len(spectrum), self.colour, rng)
        if len(response) > 1:
            spectrum *= scipy.fft.rfft(response, size)
        if rng.random() < self.noise:
            noise = rng.standard_normal(2 * len(spectrum), np.float32).view(np.complex64) * _colouring(
                len(spectrum), 5, rng
            )
            noise *= np.linspace(1, 81, len(noise), dtype=np.float32) ** np.float32(-rng.uniform(0, 1.3))
            spectrum += noise * np.float32(
                np.linalg.norm(spectrum) / np.linalg.norm(noise) * 10 ** (-rng.uniform(5, 30) / 20)
            )
        return scipy.fft.irfft(spectrum, size)[: len(samples)]
