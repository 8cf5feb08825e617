"""Paper 1: position-dependent CMN, with speaker GMMs, syllable HMMs and their combination.

Models of clean speech fail in noise, so each speaker, and the background, also has models of a noisy copy of their
speech. A test is scored by whichever fit it better.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from farvoice.acoustics.degrade import Degradation
from farvoice.acoustics.signals import Condition
from farvoice.errors import FarvoiceError, some
from farvoice.models.adapted import Table
from farvoice.models.estimate import train_gmm
from farvoice.models.gmm import Gmm
from farvoice.scoring.decision import Caution
from farvoice.scoring.decoy_scores import DecoyWeights
from farvoice.systems.base import Frames, System, Test, Voice, store_gmm, stored_gmms
from farvoice.systems.frontend import SOMEWHERE, Speech
from farvoice.systems.hybrid import SpeakerGmmOptions
from farvoice.systems.syllables import NOISY_HANDICAP, Lattices, SyllableModels

METHODS = ("none", "cmn", "picmn", "pdcmn", "located")
_TRUST = 0.6  # in a located talker's areas, against the whole room: few people stand on the calibrated spot
_NOISY = "noisy-"  # before the names of the arrays of a voice's second GMM
_ARRAY_LEAST_RISE = 0.38  # more impostors pass its usual thresholds than pass those of the paper's own systems
_NOISY_UBM_FLOOR, _NOISY_UBM_PASSES = 0.01, 10


def speech_copies(seed: int, for_array: bool) -> list[Condition]:
    """Speakers are enrolled on all but `rooms`, on which the common HMMs are trained."""

    def copy(name: str, degradation: Degradation, use: str = "enrolment") -> Condition:
        return Condition(name, room=name, mean=use, seed=seed, degradation=degradation)

    both = [copy("close", Degradation()), copy("noisy", Degradation(room=1.0, noise=1.0))]
    if for_array:  # its filters restore the high frequencies that a room has dulled, and so raise hiss
        return [*both, Condition("hiss", snr=10.0, room="hiss", mean="enrolment", seed=seed)]
    return [*both, copy("rooms", Degradation(room=0.7), use="")]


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
class _Speakers:
    gmms: Gmm
    noisy_gmms: Gmm | None
    syllables: tuple[Table, Table]


def _gmm_logliks(frames: Frames, clean: Gmm, noisy: Gmm | None) -> np.ndarray:
    """(tests, mixtures), per frame."""
    logliks = frames.mean_logliks(clean)
    return logliks if noisy is None else np.maximum(logliks, frames.mean_logliks(noisy) - NOISY_HANDICAP)


@dataclass(frozen=True)
class Areas(System[Speech, _Analysis, _Speakers]):
    """Scores are equation 7's, less each stream's background model. That changes no decision, and lets them verify."""

    CAUTION = Caution(slope=1.6, test_slope=0.8, test_margin=0.7, test_growth=0.02, least_rise=0.22)
    ENROLMENT_DECOYS = DecoyWeights(far=0.55, in_quiet=0.0, in_noise=0.85, pauses=0.5, pauses_from=0.3)
    TEST_DECOYS = DecoyWeights(far=1.0, in_quiet=0.0, in_noise=0.8, pauses=0.35)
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
    noisy_ubm: Gmm | None = None

    @property
    def names(self) -> list[str]:
        return list(self.alphas)

    @property
    def caution(self) -> Caution:
        return replace(self.CAUTION, least_rise=_ARRAY_LEAST_RISE) if "array" in self.alphas else self.CAUTION

    def _streams(self, utterances: Sequence[Speech]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The speech frames of each utterance, for the GMMs and for the HMMs."""
        frames = [speech.feats[speech.voiced] for speech in utterances]
        return [x[:, : self.ubm.dim] for x in frames], [x[:, slice(*self.hmm_columns)] for x in frames]

    def _close_streams(self, utterances: Iterable[Speech]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The same of enrolment speech, which takes the close offset."""
        close = replace(self.offsets, distant=False)
        spoken = (replace(speech, area="", located=None) for speech in utterances if speech.voiced.any())
        return self._streams([close.compensate(self.method, speech) for speech in spoken])

    def with_noisy_background(self, clean: Iterable[Speech], noisy: Iterable[Speech]) -> "Areas":
        """From other people's speech and noisy copies of it. Without this, noise would raise every impostor's score."""
        as_trained = replace(self, offsets=replace(self.offsets, close=0 * self.offsets.close))
        for_gmm, for_hmm = as_trained._close_streams(noisy)
        frames = np.concatenate(as_trained._close_streams(clean)[0] + for_gmm)
        ubm = train_gmm(frames, len(self.ubm), _NOISY_UBM_FLOOR, _NOISY_UBM_PASSES)
        syllables = replace(self.syllables, noisy_background=self.syllables.noisy_session(for_hmm))
        return replace(self, noisy_ubm=ubm, syllables=syllables)

    def enroll(self, speaker: str, speech: Sequence[Iterable[Speech]]) -> Voice | None:
        """`speech` is the close-talking speech and then, if there is a noisy background, its noisy copies."""
        for_gmm, for_hmm = self._close_streams(speech[0])
        if not for_gmm:
            return None
        gmm, notes = self.speakers.train(np.concatenate(for_gmm), self.frame_seconds)
        arrays, sessions = store_gmm(gmm), self.syllables.adapt(for_hmm)
        if self.noisy_ubm is not None:
            noisy_for_gmm, noisy_for_hmm = self._close_streams(itertools.chain(*speech[1:]))
            arrays |= store_gmm(
                self.speakers.train(np.concatenate(noisy_for_gmm + for_gmm), self.frame_seconds)[0], _NOISY
            )
            sessions = np.array([*sessions, self.syllables.noisy_session(noisy_for_hmm or for_hmm)])
        return Voice(speaker, arrays | {"syllables": sessions}, notes)

    def stack(self, voices: Sequence[Voice]) -> _Speakers:
        noisy = None if self.noisy_ubm is None else stored_gmms(voices, _NOISY)
        return _Speakers(stored_gmms(voices), noisy, self.syllables.stack([v.arrays["syllables"] for v in voices]))

    def _means(self, analysis: _Analysis, speakers: tuple[Table, Table] | None) -> np.ndarray:
        """(tests, models): HMM log-likelihoods per frame, over all the utterances of a decision."""
        logliks = self.syllables.logliks(analysis.lattices, speakers)
        sums = np.zeros((len(analysis.areas), logliks.shape[1]))
        np.add.at(sums, analysis.owners, logliks)
        return sums / np.maximum(analysis.frames.counts, 1)[:, None]

    def analyse(self, tests: Sequence[Test]) -> tuple[np.ndarray, _Analysis | None]:
        spoken = [(number, speech) for number, test in enumerate(tests) for speech in test if speech.voiced.any()]
        if not spoken:
            return np.zeros(len(tests), int), None
        owners = np.array([number for number, _ in spoken])
        for_gmm, for_hmm = self._streams([self.offsets.compensate(self.method, speech) for _, speech in spoken])
        frames = Frames(np.concatenate(for_gmm), np.bincount(owners, list(map(len, for_gmm)), len(tests)).astype(int))
        areas = [test[0].area for test in tests]
        analysis = _Analysis(frames, self.syllables.analyse(for_hmm), owners, np.empty(0), areas)
        backgrounds = np.array([_gmm_logliks(frames, self.ubm, self.noisy_ubm), self._means(analysis, None)])
        return frames.counts, replace(analysis, backgrounds=backgrounds)

    def compare(self, analysis: _Analysis, speakers: _Speakers) -> list[np.ndarray]:
        gmm = _gmm_logliks(analysis.frames, speakers.gmms, speakers.noisy_gmms)
        hmm = self._means(analysis, speakers.syllables)
        gmm, hmm = np.array([gmm, hmm]) - analysis.backgrounds
        alphas = [np.full((len(gmm), 1), alpha) for alpha in self.alphas.values()]
        alphas[-1][:, 0] = [self.area_alphas.get(area, alphas[-1][0, 0]) for area in analysis.areas]
        return [(1 - alpha) * gmm + alpha * hmm for alpha in alphas]  # equation 7
