"""Random rooms, microphones and noise, cheap enough to draw anew for every utterance."""

from __future__ import annotations  # or naming np.random would load it

from dataclasses import dataclass

import numpy as np
import soxr

_HERTZ = np.linspace(0, 8000, 2048)  # shapes are drawn here, and stretched to the signal's own band
_MEL = np.log1p(_HERTZ / 700) / np.log1p(8000 / 700)
_COSINES = np.cos(np.pi * np.outer(_MEL, np.arange(1, 11))) / np.arange(1, 11) ** 0.7


def fast_length(least: int) -> int:
    """The next length that has no prime factor above 5."""
    odd_parts = (3**threes * 5**fives for threes in range(20) for fives in range(14))
    return min(odd << ((least - 1) // odd).bit_length() for odd in odd_parts)


def _spectrum(samples: np.ndarray, size: int) -> np.ndarray:
    """By NumPy, since SciPy is slow to load. With a norm it stays in single precision, which is much faster."""
    return np.fft.rfft(samples, size, norm="forward") * size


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


def _smooth_shape(deviation: float, rng: np.random.Generator) -> np.ndarray:
    """In dB: ten cosines on the mel axis, the first with this deviation and the later ones with less."""
    return _COSINES @ rng.normal(0, deviation, 10)


def _gains(decibels: np.ndarray, bins: int) -> np.ndarray:
    return (10 ** (decibels / 20)).astype(np.float32).repeat(-(-bins // len(decibels)))[:bins]


def _noise(size: int, seconds: float, rng: np.random.Generator) -> np.ndarray:
    """Tilted and rough in spectrum; perhaps with band edges, whistles and a wavering level, as machines have."""
    shape = _smooth_shape(5, rng) - rng.uniform(0, 26) * np.log10(1 + _HERTZ / 100)
    shape += np.interp(_MEL, np.linspace(0, 1, 60), rng.normal(0, rng.uniform(0, 6), 60))
    shape -= (rng.random() < 0.5) * 10 * np.log10(1 + (rng.uniform(30, 300) / (_HERTZ + 1)) ** 4)
    shape -= (rng.random() < 0.5) * np.clip((_HERTZ - _HERTZ[-1] + rng.exponential(1200)) / 15, 0, 40)
    for centre in np.interp(rng.random(rng.integers(4)), _MEL, _HERTZ):
        shape += rng.uniform(5, 25) * np.exp(-np.minimum(((_HERTZ - centre) / 20) ** 2, 50))
    white = rng.random(size // 2 * 2 + 2, np.float32).view(np.complex64) - np.complex64(0.5 + 0.5j)
    noise = np.fft.irfft(white * _gains(shape, len(white)), size)
    if rng.random() < 0.5:
        knots = rng.normal(0, rng.uniform(0, 5), 2 + int(seconds * rng.uniform(2, 30)))
        noise *= _gains(np.interp(np.linspace(0, len(knots) - 1, 32 * len(knots)), np.arange(len(knots)), knots), size)
    return noise


def _band(rate: int, rng: np.random.Generator) -> np.ndarray:
    """In dB: a band about as wide as a telephone's, cut by Butterworth filters of order 3 to 9 that run at 16 kHz."""
    low, high, order = rng.uniform(50, 450), rng.uniform(3000, 5000), rng.integers(3, 10)
    hertz = np.clip(_HERTZ * rate / 16000, 1, 7999)
    warped, low, high = (np.tan(np.pi * np.asarray(frequency) / 16000) for frequency in (hertz, low, high))
    return -10 * np.log10(1 + (low / warped) ** (2 * order) + (warped / high) ** (2 * order))


def _babble(speech: np.ndarray, size: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Three to eight talkers at once in a room. Each is a part of `speech` at another speed, which disguises it."""
    talk = np.zeros(size, np.float32)
    for _ in range(rng.integers(3, 9)):
        speed = rng.uniform(1.12, 1.3) ** rng.choice((-1, 1))
        places = rng.integers(len(speech)) + np.arange(int(size * speed) + 2)
        talker = np.resize(soxr.resample(speech.take(places, mode="wrap"), rate * speed, rate, "LQ"), size)
        talk += talker / (np.linalg.norm(talker) + np.float32(1e-12))
    return np.fft.irfft(_spectrum(talk, size) * _spectrum(statistical_response(rate, rng), size), size)


def _as_loud(signal: np.ndarray, reference: np.ndarray, decibels: float = 0.0) -> np.ndarray:
    """`signal` at this level above `reference`, which is as long."""
    return signal * np.float32(np.linalg.norm(reference) / (np.linalg.norm(signal) or 1) * 10 ** (decibels / 20))


@dataclass(frozen=True)
class Degradation:
    room: float = 0.0  # the chance of a room
    noise: float = 0.0  # the chance of noise
    colour: float = 0.0  # dB
    speed: float = 1.0  # another speed makes another voice
    snr: tuple[float, float] = (5.0, 30.0)  # dB: the least and the most
    babble: bool = False  # the noise is talk
    band: float = 0.0  # the chance of a narrow band
    redraw: float = 0.0  # seconds after which the room and the noise change; 0 keeps them for the whole signal
    distortion: str = ""  # one of distortions.KINDS, which comes after the room and the noise

    def __call__(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        if self.speed != 1:
            samples = soxr.resample(samples, rate * self.speed, rate, "MQ")
        if not (len(samples) and (self.room or self.noise or self.colour or self.band or self.distortion)):
            return samples
        if not self.redraw:
            return self._draw(samples, samples, rate, rng)
        stretches = np.array_split(samples, max(1, round(len(samples) / rate / self.redraw)))
        return np.concatenate([_as_loud(self._draw(x, samples, rate, rng), x) for x in stretches])

    def _draw(self, samples: np.ndarray, whole: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        """`samples`, which are a stretch of `whole`, through one room, microphone and noise."""
        response = statistical_response(rate, rng) if rng.random() < self.room else np.ones(1, np.float32)
        size = fast_length(len(samples) + len(response))
        spectrum = _spectrum(samples, size)
        spectrum *= _gains(_smooth_shape(self.colour, rng), len(spectrum))
        if self.band and rng.random() < self.band:
            spectrum *= _gains(_band(rate, rng), len(spectrum))
        if len(response) > 1:
            spectrum *= _spectrum(response, size)
        heard = np.fft.irfft(spectrum, size)[: len(samples)]
        if rng.random() < self.noise:
            noise = _babble(whole, size, rate, rng) if self.babble else _noise(size, size / rate, rng)
            heard += _as_loud(noise[: len(heard)], heard, -rng.uniform(*self.snr))
        if not self.distortion:
            return heard
        from farvoice.acoustics.distortions import distort  # only training needs the codecs

        return distort(self.distortion, heard, rate, rng)
