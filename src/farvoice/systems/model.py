"""A whole recogniser, less its speakers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from farvoice.acoustics.signals import Condition, Player, Source, resample
from farvoice.audio.samples import Samples
from farvoice.embeddings.base import Embedding
from farvoice.errors import FarvoiceError
from farvoice.systems.areas import Areas, Offsets
from farvoice.systems.array import AreaListener, Array
from farvoice.systems.base import System, Voice
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.frontend import FrontEnd, Speech
from farvoice.systems.hybrid import Hybrid
from farvoice.systems.multiroom import MultiRoom

AnySystem = MultiRoom | Hybrid | Areas | EmbeddingSystem
Heard = Sequence[Speech] | Sequence[Embedding]  # the utterances behind one decision, as the system takes them
_WHOLE_ROOM = "room"


@dataclass(frozen=True)
class Site:
    """What a system has learnt of the room that it listens in."""

    embedding_offset: np.ndarray | None = None
    area_offsets: Offsets | None = None
    array: Array | None = None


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

    def hear(self, recordings: Sequence[Samples], area: str = "") -> Heard:
        """What the system makes of the recordings behind one decision."""
        return self.system.test_input(self.heard_by().hear(recordings, area))

    def enroll(self, speaker: str, signals: Callable[[], Iterable[np.ndarray]]) -> Voice | None:
        """`signals` gives the speaker's mono audio at the front end's rate, and is called once for each condition."""
        front_end = self.heard_by()
        system: System = self.system

        def features(condition: Condition) -> Iterator[Speech]:
            player = Player(condition.mono(), front_end.rate)
            return (front_end(player(Source(signal))[:, 0], check_speech=False) for signal in signals())

        return system.enroll(speaker, [system.enrolment_input(features(condition)) for condition in self.enrolment])

    def at_site(self, site: Site) -> "Model":
        """Speakers who were enrolled with the model stay valid."""
        system, front_end = self.system, self.front_end
        if isinstance(system, EmbeddingSystem) and site.embedding_offset is not None:
            system = replace(system, site=site.embedding_offset)
        if isinstance(system, Areas) and site.area_offsets:
            system = replace(system, offsets=site.area_offsets)
        if front_end and site.array:
            front_end = replace(front_end, array=site.array)
        return replace(self, system=system, front_end=front_end)

    def learn_site(self, recordings: Sequence[Samples], area: str) -> Site:
        """From other people's speech in a room or, if the model has areas, in one `area`."""
        self.check_area(area)
        if isinstance(self.system, Areas):
            return self._learn_area(self.system, recordings, area)
        if isinstance(self.system, EmbeddingSystem):
            speech = (utterance for recording in recordings for utterance in self.heard_by().hear([recording]))
            return Site(embedding_offset=self.system.learn_site(self.system.enrolment_input(speech)))
        return Site()

    def _learn_area(self, system: Areas, recordings: Sequence[Samples], area: str) -> Site:
        """Without an area's name, the room is a new one with a single area."""
        front_end, name = self.heard_by(), area or _WHOLE_ROOM
        signals = [front_end.mono(*recording) for recording in recordings]
        if array := front_end.array:
            if any(samples.shape[1] != front_end.mics for samples, _ in recordings):
                raise FarvoiceError(f"calibration needs all {front_end.mics} channels of the array")
            heard = [resample(samples, rate, front_end.rate) for samples, rate in recordings]
            listener = AreaListener.learn(heard, front_end.rate, array.close_spectrum, front_end.reference)
            signals = list(map(listener.beamformer, heard)) if front_end.beamform else signals
            array = replace(array, areas=(array.areas if area else {}) | {name: listener})
        offset = system.offsets.mean_of(front_end.cmvn(signals)) - system.offsets.loud_train
        offsets = replace(system.offsets, areas=(system.offsets.areas if area else {}) | {name: offset}, distant=True)
        return Site(area_offsets=offsets, array=array)
