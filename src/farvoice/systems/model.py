"""A whole recogniser, less its speakers."""

from dataclasses import dataclass

from farvoice.acoustics.signals import Condition
from farvoice.systems.areas import Areas
from farvoice.systems.frontend import FrontEnd
from farvoice.systems.hybrid import Hybrid
from farvoice.systems.multiroom import MultiRoom

AnySystem = MultiRoom | Hybrid | Areas


@dataclass(frozen=True)
class Model:
    system: AnySystem
    front_end: FrontEnd | None  # None where another toolkit made the features
    enrolment: list[Condition]  # enrolment speech is heard under each of these

    @property
    def frame_seconds(self) -> float:
        return self.front_end.frame_seconds if self.front_end else 0.01
