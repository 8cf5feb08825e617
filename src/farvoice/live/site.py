"""Learning the listening room from the speech of people who are not enrolled."""

from collections import Counter

import numpy as np

from farvoice.errors import AudioError
from farvoice.live.answers import SiteCalibration
from farvoice.live.enrolment_checks import recognised_as
from farvoice.live.takes import Takes
from farvoice.scoring.calibration import FALSE_ALARM
from farvoice.store.directory import ModelDir
from farvoice.store.roster import Roster
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.gallery import Gallery
from farvoice.systems.impostors import MOST_SPEAKERS, fit_thresholds, impostor_scores
from farvoice.systems.model import Model
from farvoice.systems.voices import Piece, count_voices, spread_pieces

_LEAST_SECONDS = 10.0  # of speech
_ROOM_VOICES = 3.5  # with fewer, an embedding system would take their voices for the room
_THRESHOLD_SECONDS, _THRESHOLD_VOICES = 90, 6.5  # less says too little about strangers
_PIECE_SECONDS, _MOST_PIECES = 4, 48
_ENROLLED_SHARE = 0.15  # of the speech: more than is taken for one enrolled speaker by chance


def _halved_pieces(model: Model, takes: Takes) -> list[tuple[Piece, Piece]]:
    rate = takes.front_end.rate
    signals = spread_pieces(takes.signals(), _PIECE_SECONDS * rate, round(takes.seconds * rate), _MOST_PIECES)
    halves = ([Piece.of(model, half) for half in np.split(signal, 2)] for signal in signals)
    return [(first, second) for first, second in halves if first and second]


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


def calibrate_site(store: ModelDir, takes: Takes, area: str) -> SiteCalibration:
    """`store` is locked. If this fails, it is as it was."""
    store.model.check_area(area)
    takes.check_speech(_LEAST_SECONDS)
    pieces, enrolled, remarks = _halved_pieces(store.trained, takes), store.voices()[0], takes.remarks
    voices = _voices_in(pieces)
    lack = _why_no_thresholds(len(enrolled), takes.seconds, voices)
    if isinstance(store.model.system, EmbeddingSystem) and voices < _ROOM_VOICES:
        raise AudioError(
            f"this speech seems to hold only {voices:.0f} voice{'s' * (round(voices) > 1)}, which would be learnt as "
            "part of the room; give a minute or more of at least five people, and a dozen to set thresholds"
        )
    if enrolled and (not lack or isinstance(store.model.system, EmbeddingSystem)):
        _refuse_enrolled_talkers(Roster(store, enrolled, []), pieces)
    recordings = list(takes.blocks())
    site, thresholds = store.model.learn_site(recordings, area), {}
    if not lack:
        gallery = Gallery.of_voices(store.trained.at_site(site), enrolled[:MOST_SPEAKERS])
        thresholds = fit_thresholds(gallery.model.system.names, list(impostor_scores(gallery, recordings, 200, area)))
    if not thresholds:
        remarks.append(f"no thresholds were set: {lack or 'that needs more speech, or more enrolled speakers'}")
    with store.changing():
        store.write_site(site, thresholds)
    return SiteCalibration(bool(thresholds), remarks)
