"""Enrolled speakers held in memory for live use. One whose stored voice is unusable does not stop the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from farvoice.errors import DamagedModelError, FarvoiceError
from farvoice.scoring.decision import Claims, DecisionRule
from farvoice.store.directory import ModelDir
from farvoice.systems.base import Voice
from farvoice.systems.gallery import Gallery
from farvoice.systems.model import Heard

_MISFITS = (ValueError, LookupError, TypeError, ArithmeticError)  # what NumPy raises for arrays of the wrong shape
NOBODY_ENROLLED = "nobody is enrolled"


class NobodyEnrolledError(FarvoiceError):
    pass


@contextmanager
def using_arrays_of(store: ModelDir) -> Iterator[None]:
    """Format 1 has no checksums, so an edited array shows only when it is used."""
    try:
        yield
    except _MISFITS as error:
        raise DamagedModelError(f"{store.path}: its arrays do not fit together, so it is damaged ({error})") from error


class Roster:
    """It never changes, so threads may share it."""

    def __init__(self, store: ModelDir, voices: list[Voice], damaged: list[DamagedModelError]) -> None:
        if not voices:
            raise damaged[0] if damaged else NobodyEnrolledError(f"{store.path}: {NOBODY_ENROLLED}")
        self.store, self.voices, self.damaged = store, voices, damaged
        self.gallery = Gallery.of_voices(store.model, voices)

    @cached_property
    def rule(self) -> DecisionRule:
        site = self.store.site_thresholds
        at_site = (site.shared, site.offsets_of(self.voices)) if site else None
        return DecisionRule(self.store.calibration, self.store.model.system.caution, at_site)

    def score(self, test: Heard) -> Claims:
        """By the directory's first system."""
        with using_arrays_of(self.store), np.errstate(all="ignore"):
            scores = self.gallery.score([test])
        if not (np.isfinite(scores.raw).all() and np.isfinite(scores.impostor_levels).all()):
            raise DamagedModelError(f"{self.store.path}: gives scores that are not finite, so it is damaged")
        return scores.of(self.store.model.system.names.index(self.store.names[0]))

    def without_damaged(self, test: Heard) -> "Roster":
        """After `score` has failed on `test`: the speakers who can be scored alone."""
        with using_arrays_of(self.store):
            self.store.model.system.analyse([test])  # type: ignore[list-item]
        sound, damaged = [], list(self.damaged)
        for voice in self.voices:
            try:
                Roster(self.store, [voice], []).score(test)
                sound.append(voice)
            except FarvoiceError:
                damaged.append(self.store.speakers.damage(self.store.enrolled_files(voice.speaker)[0]))
        if not sound and len(self.voices) > 1:
            raise DamagedModelError(f"{self.store.path}: can score nobody, so it is damaged")
        return Roster(self.store, sound, damaged)
