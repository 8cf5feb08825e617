"""How the embedding system degrades speech, to enrol and to train, with each kind of extractor."""

from dataclasses import dataclass

import numpy as np

from farvoice.acoustics.degrade import Degradation
from farvoice.acoustics.signals import Condition
from farvoice.embeddings.base import PIECE_SECONDS
from farvoice.embeddings.log_covariance import LogCovariance
from farvoice.embeddings.network import NetworkExtractor


@dataclass(frozen=True)
class Plan:
    kind: str  # the extractor's TAG
    enrolment: dict[str, tuple[Degradation, float]]  # a speaker is the weighted mean of their speech under these
    copies: tuple[Degradation, ...]  # of each piece of training speech; the first ones stand for enrolment's conditions
    piece_seconds: float  # of training speech
    site_weight: float  # the rest of a site's offset comes from the voices of its few talkers, not from the room

    @property
    def weights(self) -> np.ndarray:
        return np.array([weight for _, weight in self.enrolment.values()], np.float32)

    def conditions(self, seed: int = 0) -> list[Condition]:
        return [Condition(name, room=name, seed=seed, degradation=how) for name, (how, _) in self.enrolment.items()]


ROBUST_PLAN = Plan(
    kind=LogCovariance.TAG,
    enrolment={
        "close": (Degradation(), 0.55),
        "room1": (Degradation(room=1.0), 0.15),
        "room2": (Degradation(room=1.0), 0.15),
        "noisy": (Degradation(room=1.0, noise=1.0), 0.15),
    },
    # Speech at another speed counts as another speaker's.
    copies=(
        Degradation(),
        *(Degradation(room=0.8, noise=0.5, colour=2.5, speed=speed) for speed in (1, 1, 1, 0.9, 0.9, 1.1, 1.1)),
    ),
    piece_seconds=PIECE_SECONDS,
    site_weight=0.75,
)

# A network bears much more noise. It would learn one room and one noise with the voice, so both keep changing.
_DISTANT = Degradation(room=1.0, band=0.5, redraw=5.0)
_NOISY = Degradation(room=1.0, noise=1.0, snr=(0.0, 10.0), redraw=4.0)
_BABBLE = Degradation(room=1.0, noise=1.0, snr=(3.0, 12.0), babble=True, redraw=4.0)
_DISTORTED = (
    Degradation(room=0.4, noise=0.3, distortion="filter"),
    Degradation(room=0.3, distortion="overload"),
    Degradation(distortion="codec"),
    Degradation(room=0.6, noise=0.5, distortion="codec"),
    Degradation(room=0.3, noise=0.6, snr=(5.0, 20.0), distortion="processing"),
)
NEURAL_PLAN = Plan(
    kind=NetworkExtractor.TAG,
    enrolment={
        "close": (Degradation(), 0.4),
        "distant": (_DISTANT, 0.2),
        "noisy": (_NOISY, 0.2),
        "babble": (_BABBLE, 0.2),
    },
    copies=(Degradation(), _DISTANT, _NOISY, _BABBLE, *_DISTORTED),
    piece_seconds=3.0,
    site_weight=0.4,
)

PLANS = {plan.kind: plan for plan in (ROBUST_PLAN, NEURAL_PLAN)}
