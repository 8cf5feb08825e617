"""The diarisation error rate, as pyannote.metrics computes it: overlapped speech counts, and there is no collar."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from farvoice.diarization.timeline import activity, edges_of
from farvoice.kaldi.rttm import Turn


@dataclass(frozen=True)
class Errors:
    """In seconds. Time in which two people speak counts twice."""

    speech: float = 0.0  # in the reference
    missed: float = 0.0
    false_alarm: float = 0.0
    confused: float = 0.0  # given to the wrong talker, when labels are paired with talkers in the best way
    misnamed: float = 0.0  # the same, when an enrolled person's name is right only for that person

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


def _best_pairing(shared: np.ndarray) -> float:
    from scipy.optimize import linear_sum_assignment

    return float(shared[linear_sum_assignment(shared, maximize=True)].sum())


def diarization_errors(reference: Sequence[Turn], found: Sequence[Turn], enrolled: Collection[str] = ()) -> Errors:
    edges = edges_of([*reference, *found])
    (people, speaking), (labels, labelled), seconds = activity(reference, edges), activity(found, edges), np.diff(edges)
    true_counts, found_counts = speaking.sum(1), labelled.sum(1)
    shared = (speaking.T * seconds) @ labelled
    allowed = [[a == b or (a not in enrolled and b not in enrolled) for b in labels] for a in people]
    both = float(np.minimum(true_counts, found_counts) @ seconds)
    return Errors(
        speech=float(true_counts @ seconds),
        missed=float(np.maximum(true_counts - found_counts, 0) @ seconds),
        false_alarm=float(np.maximum(found_counts - true_counts, 0) @ seconds),
        confused=max(0.0, both - _best_pairing(shared)),
        misnamed=max(0.0, both - _best_pairing(shared * np.reshape(allowed, shared.shape))),
    )
