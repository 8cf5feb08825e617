"""Learning the listening room from the speech of people who are not enrolled."""

from collections import Counter
from dataclasses import replace

import numpy as np

from farvoice.errors import AudioError, some
from farvoice.live.answers import SiteCalibration
from farvoice.live.enrolment_checks import recognised_as
from farvoice.live.takes import Takes
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM
from farvoice.store.directory import ModelDir
from farvoice.store.roster import Roster
from farvoice.systems.base import Voice
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.gallery import Gallery
from farvoice.systems.impostors import impostor_scores
from farvoice.systems.model import Model
from farvoice.systems.site_thresholds import SiteThresholds
from farvoice.systems.voices import Piece, analyse_pieces, count_voices, spread_pieces

_LEAST_SECONDS = 10.0  # of speech
_ROOM_VOICES = 3.5  # with fewer, an embedding system would take their voices for the room
_THRESHOLD_SECONDS, _THRESHOLD_VOICES = 90, 6.5  # less says too little about strangers
_PIECE_SECONDS, _MOST_PIECES = 4, 48
_MOST_TESTS = 200  # of each length
_HARD_TO_TELL = 1.0  # a threshold's rise, in distances from impostors' median score to the usual threshold
_ENROLLED_SHARE = 0.15  # of the speech: more than is taken for one enrolled speaker by chance


def _halved_pieces(model: Model, takes: Takes) -> list[tuple[Piece, Piece]]:
    rate = takes.front_end.rate
    signals = spread_pieces(takes.signals(), _PIECE_SECONDS * rate, round(takes.seconds * rate), _MOST_PIECES)
    halves = analyse_pieces(model, [half for signal in signals for half in np.split(signal, 2)])
    return [(first, second) for first, second in zip(halves[::2], halves[1::2], strict=True) if first and second]


def _voices_in(pieces: list[tuple[Piece, Piece]]) -> float:
    if len(pieces) < 3:
        return 1.0
    return count_voices(*np.array([[first.vector, second.vector] for first, second in pieces]).transpose(1, 0, 2))


def _refuse_enrolled_talkers(roster: Roster, pieces: list[tuple[Piece, Piece]]) -> None:
    """Their voice would be learnt as a stranger's, and they would be turned away from then on."""
    names = Counter(recognised_as(roster, halves, FALSE_ALARM) for halves in pieces)
    for name, count in names.most_common():
        if name and count >= max(3, _ENROLLED_SHARE * names.total()):
            raise AudioError(
                f"{100 * count / names.total():.0f}% of this speech sounds like '{name}', who is enrolled; "
                "calibrate with other people only"
            )


def _why_no_thresholds(enrolled: int, seconds: float, voices: float) -> str | None:
    if not enrolled:
        return "nobody is enrolled"
    if seconds < _THRESHOLD_SECONDS:
        return f"that needs {_THRESHOLD_SECONDS} s of speech, and this is {seconds:.0f} s"
    return f"that needs a dozen voices, and this seems to hold {voices:.0f}" if voices < _THRESHOLD_VOICES else None


def _hard_to_tell(store: ModelDir, enrolled: list[Voice], thresholds: SiteThresholds) -> list[str]:
    """The speakers whose thresholds the room raises so far that their own speech may not reach them."""
    usual, seconds = replace(store.trained_calibration or thresholds.for_anyone(), affine=None), np.array([3.0])
    median, threshold = (usual.threshold(rate, seconds) for rate in (0.5, FALSE_ACCEPT / 100))
    rises = thresholds.shared.threshold(FALSE_ACCEPT / 100, seconds) + thresholds.offsets_of(enrolled) - threshold
    return [f"'{enrolled[at].speaker}'" for at in np.flatnonzero(rises > _HARD_TO_TELL * (threshold - median))]


def calibrate_site(store: ModelDir, takes: Takes, area: str) -> SiteCalibration:
    """`store` is locked. If this fails, it is as it was."""
    store.model.check_area(area)
    takes.check_speech(_LEAST_SECONDS)
    pieces, enrolled, remarks = _halved_pieces(store.trained, takes), store.voices()[0], takes.remarks
    voices = _voices_in(pieces)
    lack = _why_no_thresholds(len(enrolled), takes.seconds, voices)
    if isinstance(store.model.system, EmbeddingSystem) and voices < _ROOM_VOICES:
        raise AudioError(
            "this speech seems to hold only a few voices, which would be learnt as part of the room; give a minute or "
            "more of at least five people, and a dozen to set thresholds"
        )
    if enrolled and (not lack or isinstance(store.model.system, EmbeddingSystem)):
        _refuse_enrolled_talkers(Roster(store, enrolled, []), pieces)
    recordings = list(takes.blocks())
    site, thresholds = store.model.learn_site(recordings, area), None
    if not lack:
        gallery = Gallery.of_voices(store.trained.at_site(site), enrolled)
        trials = list(impostor_scores(gallery, recordings, _MOST_TESTS, area))
        thresholds = SiteThresholds.fit(enrolled, trials, gallery.model.system.names.index(store.names[0]))
    if thresholds and (names := _hard_to_tell(store, enrolled, thresholds)):
        remarks.append(
            f"strangers in this room sound much like {some(names)}, who may therefore often be turned away; enrol "
            "them again from clearer speech, or give calibrate --undo"
        )
    if not thresholds:
        remarks.append(f"no thresholds were set: {lack or 'that needs more speech, or more enrolled speakers'}")
    with store.changing():
        store.write_site(site, thresholds)
    return SiteCalibration(bool(thresholds), remarks)
