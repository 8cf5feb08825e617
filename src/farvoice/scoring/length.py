"""How cosines between embeddings depend on the length of the speech."""

import numpy as np


def cosine_growth(seconds: np.ndarray | float, lengths: tuple[float, float]) -> np.ndarray:
    """How much larger all cosines are than at a usual length: the words average out in longer speech.

    `lengths` are that usual length, and the seconds with which the words make half of an embedding's power.
    """
    usual, words = lengths
    return np.sqrt((1 + words / usual) / (1 + words / np.maximum(seconds, 0.1)))
