"""Filterbank energies in plain NumPy, so that a command that needs nothing else does not wait for numba to load."""

import numpy as np

from farvoice.features.framing import FULL_SCALE, Framing

_BLOCK = 128  # frames transformed at once: they stay in the cache


def filterbank_energies(
    samples: np.ndarray, framing: Framing, fft_size: int, filters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The energy in each filter (frames, filters) and in each frame (frames,), in 16-bit units."""
    width = len(framing.window)
    frames = np.lib.stride_tricks.sliding_window_view(samples, width)[:: framing.hop]
    bands, energy = np.empty((len(frames), len(filters)), np.float32), np.empty(len(frames), np.float32)
    padded = np.zeros((_BLOCK, fft_size), np.float32)
    for first in range(0, len(frames), _BLOCK):
        rows = slice(first, first + _BLOCK)
        raw = frames[rows] - frames[rows].mean(1, keepdims=True) if framing.remove_dc else frames[rows]
        shaped = padded[: len(raw), :width]
        shaped[:, 0] = (1 - framing.emphasis) * raw[:, 0]
        np.subtract(raw[:, 1:], framing.emphasis * raw[:, :-1], out=shaped[:, 1:])
        shaped *= framing.window
        measured = raw if framing.raw_energy else shaped
        energy[rows] = np.einsum("ij,ij->i", measured, measured)
        # With a norm, NumPy stays in single precision, which is several times faster.
        spectra = np.fft.rfft(padded[: len(raw)], norm="forward")[:, : filters.shape[1]]
        bands[rows] = np.square(np.abs(spectra)) @ filters.T
    bands *= (FULL_SCALE * fft_size) ** 2
    return bands, energy * FULL_SCALE**2
