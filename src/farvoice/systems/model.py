"""A whole recogniser, less its speakers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from farvoice.acoustics.signals import Condition, resample
from farvoice.errors import FarvoiceError
from farvoice.systems.areas import Areas
from farvoice.systems.array import AreaListener
from farvoice.systems.cosine import Cosine
from farvoice.systems.frontend import FrontEnd
from farvoice.systems.hybrid import Hybrid
from farvoice.systems.multiroom import MultiRoom
from farvoice.systems.robust import Robust

AnySystem = MultiRoom | Hybrid | Areas | Robust | Cosine
_WHOLE_ROOM = "room"


@dataclass(frozen=True)
class Model:
    system: AnySystem
    front_end: FrontEnd | None  # None where another toolkit made the features
    enrolment: list[Condition]  # enrolment speech is heard under each of these

    def heard_by(self) -> FrontEnd:
        if self.front_end is None:
            raise FarvoiceError("this model was made from another toolkit's features, so it cannot take audio")
        return self.front_end

    def check_area(self, area: str) -> None:
        if area and not isinstance(self.system, Areas):
            raise FarvoiceError("this model has no areas; leave out --area")

    def calibrated(self, recordings: Sequence[tuple[np.ndarray, int]], area: str) -> "Model":
        """The model after hearing other people in a room or, if it has areas, in one `area`. Speakers stay valid."""
        self.check_area(area)
        if isinstance(self.system, Areas):
            return self._with_area(self.system, recordings, area)
        if isinstance(self.system, Robust):
            speech = [own for recording in recordings for own in self.heard_by().hear([recording])]
            return replace(self, system=self.system.at_site(self.system.learn_site(speech)))
        return self

    def _with_area(self, system: Areas, recordings: Sequence[tuple[np.ndarray, int]], area: str) -> "Model":
        """Without an area's name, the room is a new one with a single area."""
        front_end, name = self.heard_by(), area or _WHOLE_ROOM
        signals = [front_end.mono(*recording) for recording in recordings]
        if array := front_end.array:
            if any(samples.shape[1] != front_end.mics for samples, _ in recordings):
                raise FarvoiceError(f"calibration needs all {front_end.mics} channels of the array")
            heard = [resample(samples, rate, front_end.rate) for samples, rate in recordings]
            listener = AreaListener.learn(heard, front_end.rate, array.close_spectrum, front_end.reference)
            signals = list(map(listener.beamformer, heard)) if front_end.beamform else signals
            front_end = replace(front_end, array=replace(array, areas=(array.areas if area else {}) | {name: listener}))
        offset = system.offsets.mean_of(front_end.cmvn(signals)) - system.offsets.loud_train
        offsets = replace(system.offsets, areas=(system.offsets.areas if area else {}) | {name: offset}, distant=True)
        return replace(self, system=replace(system, offsets=offsets), front_end=front_end)
