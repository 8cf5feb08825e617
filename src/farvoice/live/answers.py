"""What a recogniser answers. Each answer's `remarks` are sentences that its user should see."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Identification:
    speaker: str | None  # None is "unknown"
    ranking: list[tuple[str, float]]  # every enrolled speaker, best first; empty if there was nothing to score
    threshold: float | None  # the best speaker's; None if there is none, and then the best speaker is always named
    seconds: float  # of speech
    area: str | None
    reason: str | None  # why the speaker is unknown
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Verification:
    accepted: bool
    score: float | None
    threshold: float
    seconds: float
    reason: str | None  # why it was rejected
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Enrolment:
    speaker: str
    seconds: float  # of speech
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SiteCalibration:
    thresholds: bool  # whether they were set from this speech
    remarks: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.thresholds
