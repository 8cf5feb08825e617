"""From static cepstra to a feature stream: RASTA, deltas and mean subtraction."""

import functools
from dataclasses import dataclass

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.features.cepstra import CepstraOptions, cepstra
from farvoice.native.compiled import kernel
from farvoice.options import Options, option


@dataclass(frozen=True)
class StreamOptions(Options):
    """What follows the cepstra."""

    static_c0: bool = option(True, "keep c0 or the energy itself; its deltas are always kept")
    delta_order: int = option(0, "orders of deltas", 0, 3)
    delta_ceps: int = option(0, "deltas of only so many cepstra, counting c0; 0 for all", 0)
    delta_window: int = option(2, "frames on each side of a delta", 1, 20)
    cms: bool = option(False, "subtract the mean of each utterance's speech frames from the static cepstra")
    rasta: bool = option(False, "band-pass each cepstrum over time")


@functools.cache
def _delta_taps(order: int, window: int) -> list[float]:
    slope = np.arange(-window, window + 1) / np.square(np.arange(-window, window + 1)).sum()
    return functools.reduce(np.convolve, [slope] * order).tolist()


def _filtered(static: np.ndarray, taps: list[float]) -> np.ndarray:
    padded = static.take(np.arange(-(len(taps) // 2), len(static) + len(taps) // 2), 0, mode="clip")
    total = taps[0] * padded[: len(static)]
    for lag in range(1, len(taps)):
        total += taps[lag] * padded[lag : lag + len(static)]
    return total


def deltas(static: np.ndarray, order: int, window: int) -> list[np.ndarray]:
    """As Kaldi's add-deltas: each order is one filter over the static frames, whose ends repeat."""
    return [_filtered(static, _delta_taps(each, window)) for each in range(1, order + 1)]


@kernel
def rasta(static: np.ndarray) -> np.ndarray:
    """0.1 (2 + z^-1 - z^-3 - 2 z^-4) / (1 - 0.98 z^-1), advanced by two frames to stay in step with the VAD.

    The filter starts as if it had always seen the utterance's mean, so a constant offset changes nothing.
    """
    count, width = static.shape
    out, x = np.empty_like(static), np.zeros(count + 6)
    for column in range(width):
        x[4 : count + 4] = static[:, column]
        x[:4], x[count + 4 :] = x[4 : count + 4].mean(), x[count + 3]
        y = 0.0
        for t in range(count + 2):
            y = 0.98 * y + 0.1 * (2 * x[t + 4] + x[t + 3] - x[t + 1] - 2 * x[t])
            if t >= 2:
                out[t - 2, column] = y
    return out


@dataclass(frozen=True)
class Stream:
    cepstra: CepstraOptions
    after: StreamOptions

    def __post_init__(self) -> None:
        if not self.statics:
            raise FarvoiceError("--num-ceps 1 with --static-c0 false leaves no cepstra")

    @property
    def statics(self) -> int:
        """The static cepstra come first in the stream; only they take a channel offset."""
        return self.cepstra.dim - (not self.after.static_c0)

    @property
    def dim(self) -> int:
        with_deltas = min(self.after.delta_ceps or self.cepstra.dim, self.cepstra.dim)
        return self.statics + self.after.delta_order * with_deltas

    def aligned(self, samples: np.ndarray, voiced: np.ndarray) -> np.ndarray:
        """(frames, dim), centred on the frames of `voiced`, which may have come from a window of another length."""
        static, frames = cepstra(samples, self.cepstra)[0], len(voiced)
        if not len(static):
            static = np.zeros((frames, static.shape[1]), np.float32)
        elif len(static) != frames:
            static = static[(np.arange(frames) + (len(static) - frames) // 2).clip(0, len(static) - 1)]
        return self.finish(static, voiced)

    def finish(self, static: np.ndarray, voiced: np.ndarray) -> np.ndarray:
        """(frames, dim) from cepstra (frames, num_ceps)."""
        if not len(static):
            return np.empty((0, self.dim), np.float32)
        if self.after.rasta:
            static = rasta(static)
        if self.after.cms and voiced.any():
            static = static - static[voiced].mean(0)
        kept = static if self.after.static_c0 else static[:, 1:]
        if not self.after.delta_order:
            return kept
        with_deltas = static[:, : self.after.delta_ceps or None]
        return np.hstack([kept, *deltas(with_deltas, self.after.delta_order, self.after.delta_window)])
