"""Sequences of true and false frames."""

import numpy as np


def widened(flags: np.ndarray, frames: int) -> np.ndarray:
    """True within so many frames of a true one."""
    return np.convolve(flags, np.ones(2 * frames + 1))[frames : frames + len(flags)] > 0


def stretches(flags: np.ndarray) -> np.ndarray:
    """(stretches, 2): the first index of each run of true values, and the index after its last."""
    return np.flatnonzero(np.diff(flags.astype(np.int8), prepend=0, append=0)).reshape(-1, 2)
