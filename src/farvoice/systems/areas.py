"""Paper 1: position-dependent CMN, with speaker GMMs, syllable HMMs and their combination."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from farvoice.errors import FarvoiceError, some
from farvoice.models.gmm import Gmm
from farvoice.systems.base import Frames, System, Test, Voice, store_gmm, stored_gmms
from farvoice.systems.frontend import SOMEWHERE, Speech
from farvoice.systems.hybrid import SpeakerGmmOptions
from farvoice.systems.syllables import Lattices, SyllableModels

METHODS = ("none", "cmn", "picmn", "pdcmn", "located")
_TRUST = 0.6  # in a located talker's own areas, against the whole room: few people stand on the calibrated spot


@dataclass(frozen=True)
class Offsets:
    """Table 1's methods are one subtraction with these offsets. Each is 0 outside the static cepstra."""

    statics: np.ndarray  # (dim,) of bool
    train: np.ndarray  # the background's mean, which per-utterance CMN restores (equation 4)
    loud_train: np.ndarray  # the same over its loud frames, as the means below are taken
    close: np.ndarray  # equation 8
    areas: dict[str, np.ndarray]  # equation 5
    distant: bool  # speech of unknown origin is taken to be from the room, not from a close microphone

    def mean_of(self, cmvn: np.ndarray) -> np.ndarray:
        return cmvn[0, :-1] / cmvn[0, -1] * self.statics

    def offset(self, method: str, speech: Speech) -> np.ndarray | float:
        if method == "none" or not speech.voiced.any():
            return 0.0
        if method == "cmn":
            return (speech.feats[speech.voiced].mean(0) - self.train) * self.statics
        if not (speech.area or self.distant):
            return self.close
        known = np.array(list(self.areas.values()))
        if method == "located" and speech.located is not None:
            return _TRUST * speech.located @ known + (1 - _TRUST) * known.mean(0)
        if method == "picmn" or speech.area in ("", SOMEWHERE):
            return known.mean(0)
        if speech.area not in self.areas:
            raise FarvoiceError(f"the area '{speech.area}' has no calibration; there are {some(self.areas, 20)}")
        return self.areas[speech.area]

    def compensate(self, method: str, speech: Speech) -> Speech:
        return replace(speech, feats=speech.feats - np.float32(self.offset(method, speech)))


@dataclass(frozen=True)
class _Analysis:
    frames: Frames  # of the GMM stream
    lattices: Lattices
    owners: np.ndarray  # the test that each lattice belongs to
    backgrounds: np.ndarray  # (2, tests, 1): of the UBM and of the common HMMs
    areas: list[str]


@dataclass(frozen=True)
class Areas(System[Speech, _Analysis, tuple[Gmm, Any]]):
    """Scores are equation 7's, less each stream's background model. That changes no decision, and lets them verify."""

    TAG = "areas"

    method: str
    alphas: dict[str, float]  # each score's name, and its weight on the HMMs
    offsets: Offsets
    ubm: Gmm  # of the GMM stream, which is the first columns
    speakers: SpeakerGmmOptions
    syllables: SyllableModels
    hmm_columns: tuple[int, int]
    frame_seconds: float
    area_alphas: dict[str, float] = field(default_factory=dict)  # for the last name, where the area is known

    @property
    def names(self) -> list[str]:
        return list(self.alphas)

    def _streams(self, utterances: Sequence[Speech]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The speech frames of each utterance, for the GMMs and for the HMMs."""
        frames = [speech.feats[speech.voiced] for speech in utterances]
        return [x[:, : self.ubm.dim] for x in frames], [x[:, slice(*self.hmm_columns)] for x in frames]

    def enroll(self, speaker: str, speech: Sequence[Iterable[Speech]]) -> Voice | None:
        close = replace(self.offsets, distant=False)
        spoken = [
            close.compensate(self.method, replace(own, area="", located=None)) for own in speech[0] if own.voiced.any()
        ]
        if not spoken:
            return None
        for_gmm, for_hmm = self._streams(spoken)
        gmm, notes = self.speakers.train(np.concatenate(for_gmm), self.frame_seconds)
        return Voice(speaker, store_gmm(gmm) | {"syllables": self.syllables.adapt(for_hmm)}, notes)

    def stack(self, voices: Sequence[Voice]) -> tuple[Gmm, Any]:
        return stored_gmms(voices), self.syllables.stack([voice.arrays["syllables"] for voice in voices])

    def _means(self, analysis: _Analysis, speakers: Any) -> np.ndarray:
        """(tests, models): HMM log-likelihoods per frame, over all the utterances of a decision."""
        logliks = self.syllables.logliks(analysis.lattices, speakers)
        sums = np.zeros((len(analysis.areas), logliks.shape[1]))
        np.add.at(sums, analysis.owners, logliks)
        return sums / np.maximum(analysis.frames.counts, 1)[:, None]

    def analyse(self, tests: Sequence[Test]) -> tuple[np.ndarray, _Analysis | None]:
        spoken = [(number, own) for number, test in enumerate(tests) for own in test if own.voiced.any()]
        if not spoken:
            return np.zeros(len(tests), int), None
        owners = np.array([number for number, _ in spoken])
        for_gmm, for_hmm = self._streams([self.offsets.compensate(self.method, own) for _, own in spoken])
        frames = Frames(np.concatenate(for_gmm), np.bincount(owners, list(map(len, for_gmm)), len(tests)).astype(int))
        areas = [test[0].area for test in tests]
        analysis = _Analysis(frames, self.syllables.analyse(for_hmm), owners, np.empty(0), areas)
        backgrounds = np.array([frames.mean_logliks(self.ubm), self._means(analysis, None)])
        return frames.counts, replace(analysis, backgrounds=backgrounds)

    def compare(self, analysis: _Analysis, speakers: tuple[Gmm, Any]) -> list[np.ndarray]:
        gmm = analysis.frames.mean_logliks(speakers[0])
        hmm = self._means(analysis, speakers[1])
        gmm, hmm = np.array([gmm, hmm]) - analysis.backgrounds
        alphas = [np.full((len(gmm), 1), alpha) for alpha in self.alphas.values()]
        alphas[-1][:, 0] = [self.area_alphas.get(area, alphas[-1][0, 0]) for area in analysis.areas]
        return [(1 - alpha) * gmm + alpha * hmm for alpha in alphas]  # equation 7
