"""Who spoke when in a recording, and the speech of one talker in it."""

import math
import numbers
from collections.abc import Callable, Collection, Sequence

import numpy as np

from farvoice.audio.samples import Audio, open_audio
from farvoice.diarization.diarizer import Diarizer
from farvoice.diarization.naming import Claim
from farvoice.diarization.pieces import Piece, PieceAnalyser
from farvoice.diarization.timeline import Timeline, solo_spans
from farvoice.errors import AudioError, FarvoiceError, some
from farvoice.kaldi.rttm import Turn, rttm_field
from farvoice.live.recogniser import Recogniser
from farvoice.live.takes import BLOCK_SECONDS, open_takes
from farvoice.live.talkers import Namer
from farvoice.scoring.calibration import FALSE_ALARM

MOST_SPEAKERS = 100
_EDGE = 0.15  # seconds left out at each end of a turn, where its neighbour may be heard
_OVERRUN = 1.0  # seconds by which a turn may pass the end of its recording


class _Claims:
    """What the diarizer asks of the model. The remarks of all the answers are collected."""

    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self.remarks: list[str] = []

    def __call__(self, pieces: Sequence[Piece], taken: Collection[str] | None = None) -> Claim | None:
        first = found = self._namer.identify(pieces)
        self.remarks += [remark for remark in found.remarks if remark not in self.remarks]
        if taken is not None:
            found = self._namer.reconsider(pieces, first, taken, as_a_whole=True)
        if found.speaker is None:
            return None
        return Claim(found.speaker, math.inf if first.threshold is None else first.ranking[0][1] - first.threshold)


def diarize(
    recogniser: Recogniser,
    audio: Audio,
    speakers: int | None = None,
    false_alarm: float | None = FALSE_ALARM,
    area: str = "",
    channel: int | None = None,
    progress: Callable[[float, float], None] | None = None,
) -> Timeline:
    """Enrolled people get their names, and the others unknown-1, unknown-2 and so on. The model is not changed.

    `speakers` is the number of people who speak, enrolled or not; without it, that is found from the audio.
    `progress` is called now and then with the seconds of audio that are done, and with those of the whole.
    """
    if speakers is not None and not (isinstance(speakers, numbers.Integral) and 1 <= speakers <= MOST_SPEAKERS):
        raise FarvoiceError(
            f"the number of speakers must be a whole number from 1 to {MOST_SPEAKERS}, not {speakers!r}"
        )
    analyser = PieceAnalyser(recogniser.model, area)
    recogniser.check_false_alarm(false_alarm)
    claims = _Claims(Namer(recogniser, analyser, false_alarm))
    diarizer = Diarizer(analyser, claims, speakers)
    with open_takes([audio], analyser.front_end, channel) as takes:
        for samples, rate in takes.blocks():
            diarizer.feed(samples, rate)
            if progress:
                progress(diarizer.seconds, takes.seconds)
    turns = diarizer.finish()
    remarks, found = claims.remarks, len({turn.speaker for turn in turns})
    if not turns:
        remarks.append(f"{takes.each[0].label}: no speech was heard")
    elif speakers and found < speakers:
        remarks.append(f"{takes.each[0].label}: only {found} of the {speakers} speakers could be told apart")
    return Timeline(turns, round(diarizer.seconds, 3), [*takes.remarks, *remarks])


def speech_of(audio: Audio, turns: Sequence[Turn], label: str) -> tuple[np.ndarray, int]:
    """The samples in which only `label` speaks, and their rate, for `Recogniser.enroll`.

    Of more than two minutes, the longest turns are taken.
    """
    labels = {turn.speaker for turn in turns}
    speaker = label if label in labels else rttm_field(label)
    if speaker not in labels:
        raise FarvoiceError(f"no turn has the label '{label}'; there are {some(sorted(labels), 20) or 'no turns'}")
    spans = [(start + _EDGE, end - _EDGE) for start, end in solo_spans(turns, speaker) if end - start > 2 * _EDGE]
    wanted, left = [], BLOCK_SECONDS
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        if left > 0:
            wanted.append((start, min(end, start + left)))
            left -= end - start
    if not wanted:
        raise FarvoiceError(f"'{label}' never speaks alone for long enough to be enrolled")
    with open_audio(audio) as clip:
        if (last := max(turn.end for turn in turns)) > (length := clip.frames / clip.rate) + _OVERRUN:
            raise AudioError(f"{clip.label}: lasts {length:.1f} s, but the turns go on until {last:.1f} s")
        parts, done = [], 0
        for block in clip.blocks(BLOCK_SECONDS):
            edges = (np.array(sorted(wanted)) * clip.rate).round().astype(int) - done
            parts += [block[first:end].copy() for first, end in edges.clip(0)]
            done += len(block)
        return np.concatenate(parts), clip.rate
