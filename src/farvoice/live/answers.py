"""What a recogniser says of some audio."""

from dataclasses import dataclass

NOT_SPEECH = "no speech"


@dataclass(frozen=True)
class Identification:
    speaker: str | None  # None is "unknown"
    ranking: list[tuple[str, float]]  # every enrolled speaker, best first; empty if there was nothing to score
    threshold: float | None  # None if the model has none, and then the best speaker is always named
    seconds: float  # of speech
    area: str | None
    reason: str | None  # why the speaker is unknown


@dataclass(frozen=True)
class Verification:
    accepted: bool
    score: float | None
    threshold: float
    seconds: float
    reason: str | None  # why it was rejected


@dataclass(frozen=True)
class Scored:
    """One test against everyone enrolled, before any decision."""

    scores: dict[str, float]  # as the recipe would write them
    seconds: float
    is_speech: bool
    lift: float  # of the thresholds
    area: str | None

    def objection(self, least: float, score: float, threshold: float | None) -> str | None:
        if not self.is_speech:
            return NOT_SPEECH
        if self.seconds < least:
            return "too little speech"
        return None if threshold is None or score > threshold else "below the threshold"
