"""Paper 3: speaker GMMs on the speech that a background HMM finds, normalised by that HMM's score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from farvoice.models.estimate import train_gmm
from farvoice.models.gmm import MAX_GAUSSIANS, Gmm
from farvoice.options import Options, option
from farvoice.scoring.decision import Caution
from farvoice.scoring.decoy_scores import DecoyWeights
from farvoice.systems.base import Frames, System, Test, Voice, store_gmm, stored_gmms
from farvoice.systems.frontend import Speech
from farvoice.vad.hmm import Segmenter

_FRAMES_PER_GAUSSIAN = 10


@dataclass(frozen=True)
class SpeakerGmmOptions(Options):
    """Speaker GMMs trained by maximum likelihood."""

    speaker_gauss: int = option(75, "Gaussians for each speaker", 1, MAX_GAUSSIANS)
    speaker_passes: int = option(10, "EM passes after the LBG codebook", 0, 1000)
    speaker_floor: float = option(0.01, "variance floor", 1e-8)
    speaker_seconds: float = option(45.0, "speech used for each speaker, at most; 0 for all", 0)

    def train(self, x: np.ndarray, frame_seconds: float) -> tuple[Gmm, list[str]]:
        """The model, and a note if the speech would not support its size."""
        x = x[: round(self.speaker_seconds / frame_seconds) or None]
        size = max(1, min(self.speaker_gauss, len(x) // _FRAMES_PER_GAUSSIAN))
        notes = [f"too little speech for {self.speaker_gauss} Gaussians, so fewer"] if size < self.speaker_gauss else []
        return train_gmm(x, size, self.speaker_floor, self.speaker_passes), notes


@dataclass(frozen=True)
class Hybrid(System[Speech, tuple[Frames, list[np.ndarray]], Gmm]):
    CAUTION = Caution(slope=1.3, test_slope=0.4, test_margin=0.85, test_growth=0.08)
    ENROLMENT_DECOYS = DecoyWeights(far=0.1, in_quiet=-0.37, in_noise=0.33, pauses=0.9, pauses_from=1.0, growth=0.15)
    TEST_DECOYS = DecoyWeights(far=1.0, in_quiet=0.0, in_noise=1.1, pauses=0.7)
    TAG = "hybrid"

    name: str
    segmenter: Segmenter
    plain: Gmm | None  # a background GMM to set beside the HMM
    by_energy: bool  # keep the front end's VAD in place of the HMM's segmentation
    speakers: SpeakerGmmOptions
    frame_seconds: float

    @property
    def names(self) -> list[str]:
        names = [f"{self.name}-raw", self.name]
        return names if self.plain is None else [*names, f"{self.name}-gmm"]

    def _segment(self, tests: Sequence[Iterable[Speech]]) -> tuple[Frames, np.ndarray]:
        """The speech frames, and the background HMM's log-likelihood of each."""
        segmented, background = [], [np.empty(0)]
        for test in tests:
            utterances = []
            for speech in test:
                voiced, scores = self.segmenter(speech.feats, speech.sounding)
                voiced = speech.voiced & (scores != 0) if self.by_energy else voiced
                utterances.append(replace(speech, voiced=voiced))
                background.append(scores[voiced])
            segmented.append(utterances)
        return Frames.of(segmented), np.concatenate(background)

    def enroll(self, speaker: str, speech: Sequence[Iterable[Speech]]) -> Voice | None:
        x = self._segment(speech)[0].x
        if not len(x):
            return None
        gmm, notes = self.speakers.train(x, self.frame_seconds)
        return Voice(speaker, store_gmm(gmm), notes)

    def stack(self, voices: Sequence[Voice]) -> Gmm:
        return stored_gmms(voices)

    def analyse(self, tests: Sequence[Test]) -> tuple[np.ndarray, tuple[Frames, list[np.ndarray]]]:
        frames, scores = self._segment(tests)
        backgrounds = [frames.means(scores)[:, None]]
        if self.plain is not None:
            backgrounds.append(frames.mean_logliks(self.plain))
        return frames.counts, (frames, backgrounds)

    def compare(self, analysis: tuple[Frames, list[np.ndarray]], speakers: Gmm) -> list[np.ndarray]:
        frames, backgrounds = analysis
        raw = frames.mean_logliks(speakers)  # formula 1
        return [raw, *(raw - background for background in backgrounds)]  # formula 2
