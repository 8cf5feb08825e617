"""Telling from a signal itself whether it has been through a narrow band, whatever its sample rate now is."""

import numpy as np

_LOWEST_HERTZ, _UPPER_HERTZ = 200, 4800
_NARROW_DECIBELS = -42  # no voice or room leaves the power above _UPPER_HERTZ this far below that of the whole
_FRAME_SECONDS, _MOST_FRAMES = 0.016, 400


def is_narrowband(samples: np.ndarray, rate: int) -> bool:
    """Whether mono speech lacks the upper band that its rate could hold, as it does after a telephone."""
    size = round(_FRAME_SECONDS * rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    frames = frames[:: 1 + len(frames) // _MOST_FRAMES] * np.blackman(size).astype(np.float32)
    power = np.square(np.abs(np.fft.rfft(frames, norm="forward"))).sum(0)[: round(0.45 * size)]
    upper, whole = (power[round(hertz * _FRAME_SECONDS) :] for hertz in (_UPPER_HERTZ, _LOWEST_HERTZ))
    return bool(len(upper) and upper.sum() < 10 ** (_NARROW_DECIBELS / 10) * whole.sum())
