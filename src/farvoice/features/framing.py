"""How samples are cut into frames."""

from typing import NamedTuple

import numpy as np

FULL_SCALE = 32768.0  # Kaldi works on 16-bit values


class Framing(NamedTuple):
    window: np.ndarray
    hop: int
    emphasis: float
    remove_dc: bool
    raw_energy: bool  # measure a frame's energy before pre-emphasis and the window
