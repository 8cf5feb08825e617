"""A saved recogniser: the Python API, which the commands only wrap."""

import numbers
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from farvoice.audio.samples import Audio
from farvoice.embeddings.base import mean_vector
from farvoice.errors import AlreadyEnrolledError, AudioError, FarvoiceError
from farvoice.live.answers import Enrolment, Identification, SiteCalibration, Verification
from farvoice.live.enrolment_checks import enrolment_remarks, with_measured_channel
from farvoice.live.judging import hear_blocks, identification, score_blocks, verification
from farvoice.live.site import calibrate_site
from farvoice.live.takes import open_takes
from farvoice.names import canonical, check_name
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM
from farvoice.store.directory import ModelDir
from farvoice.store.roster import NOBODY_ENROLLED, NobodyEnrolledError, Roster, using_arrays_of
from farvoice.store.speakers import name_key
from farvoice.systems.decoys import Excerpts
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.frontend import FrontEnd
from farvoice.systems.model import Heard, Model

ENROLL_SECONDS = 3.0  # the least speech


def _name(speaker: str) -> str:
    if not isinstance(speaker, str):
        raise FarvoiceError(f"a speaker's name must be text, not {speaker!r}")
    return canonical(speaker)


def _percent(rate: float) -> float:
    if isinstance(rate, bool) or not isinstance(rate, numbers.Real):
        raise FarvoiceError(f"a rate must be a number, in percent, not {rate!r}")
    return float(rate)


def _false_alarm(rate: float | None) -> float | None:
    return None if rate is None else _percent(rate)


class Recogniser:
    """A model directory. Threads and processes may use one at once; each call sees what the others have done.

    Audio is a path, bytes, a binary file object, or the pair (samples, rate). `channel` counts from 0; without it, the
    first channel that has sound is heard, or the whole of the model's own array.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        if not isinstance(directory, str | os.PathLike):
            raise FarvoiceError(f"a model is the path of a directory, not {type(directory).__name__}")
        self._store = ModelDir(Path(directory).absolute())
        self._lock = threading.RLock()  # guards these three fields; what they refer to never changes
        self._state: object = None
        self._roster: Roster | None = None

    @classmethod
    def new(
        cls,
        directory: str | os.PathLike[str],
        network: str | os.PathLike[str] | None = None,
        mics: np.ndarray | None = None,
    ) -> "Recogniser":
        """Make a model directory with nobody enrolled, on the default speaker network or on the ONNX file `network`.

        `mics` is (channels, 3): the places of an array's microphones in metres. Its recordings are then beamformed.
        """
        from farvoice.store.new_model import create_neural_model  # loads onnx, which nothing else here needs

        places = None if mics is None else np.asarray(mics, float)
        if places is not None and (places.shape[1:] != (3,) or len(places) < 2 or not np.isfinite(places).all()):
            raise FarvoiceError("an array needs x, y and z for each of two or more microphones")
        create_neural_model(Path(directory), None if network is None else Path(network), places)
        return cls(directory)

    def _current(self) -> ModelDir:
        with self._lock:
            if (state := self._store.state()) != self._state:
                self._store, self._state, self._roster = self._store.reopened(), state, None
            return self._store

    def _everyone(self) -> Roster:
        with self._lock:
            store = self._current()
            self._roster = self._roster or Roster(store, *store.voices())
            return self._roster

    @property
    def system(self) -> str:
        return self._store.names[0]

    @property
    def model(self) -> Model:
        return self._current().model

    @property
    def front_end(self) -> FrontEnd:
        return self._current().model.heard_by()

    def inspect(self) -> tuple[list[str], list[str]]:
        """The speakers who can be recognised, and what is wrong with each enrolment that cannot be read."""
        voices, damaged = self._current().voices()
        return sorted({voice.speaker for voice in voices}), list(map(str, damaged))

    def speakers(self) -> list[str]:
        return self.inspect()[0]

    def enroll(self, speaker: str, *audio: Audio, replace: bool = False, channel: int | None = None) -> Enrolment:
        """Add a speaker from their speech. Nobody else's model changes.

        The answer's remarks say if the speech seems to hold two voices, or that of someone who is enrolled already.
        """
        check_name(speaker := _name(speaker))
        store, key = self._current(), name_key(speaker)
        with open_takes(audio, store.model.heard_by(), channel) as takes, using_arrays_of(store):
            seconds = takes.check_speech(ENROLL_SECONDS)
            voice = store.model.enroll(speaker, takes.signals)
            voice = voice and with_measured_channel(store, voice, takes)
            others = store.voices()[0]
            if store.files_of(speaker):
                others = [other for other in others if name_key(other.speaker) != key]
            remarks = enrolment_remarks(store.model, takes, Roster(store, others, []) if others else None)
        if voice is None:
            raise AudioError(f"{takes.each[0].label}: holds no speech")
        with store.locked() as now:
            if now.header.id != store.header.id:
                raise FarvoiceError(f"{store.path} was replaced during the enrolment; enrol again")
            if now.files_of(speaker) and not replace:
                raise AlreadyEnrolledError(f"'{speaker}' is enrolled already; to replace their model, give --replace")
            with now.changing():
                now.write_voice(voice)
        return Enrolment(speaker, seconds, [*takes.remarks, *voice.notes, *remarks])

    def remove(self, speaker: str) -> None:
        """Delete all that the directory holds of a speaker's voice."""
        with self._current().locked() as store:
            store.enrolled_files(_name(speaker))
            with store.changing():
                store.remove_voice(speaker)

    def calibrate(self, *audio: Audio, area: str = "", channel: int | None = None) -> SiteCalibration:
        """Learn a room, or one area of it, from speech recorded there by people who are not enrolled.

        Thresholds are also set from that speech, but never below the model's own. The answer is true if they were.
        """
        store = self._current()
        with open_takes(audio, store.model.heard_by(), channel) as takes, store.locked() as now:
            return calibrate_site(now, takes, area)

    def undo_calibration(self) -> None:
        """Forget all that `calibrate` has learnt."""
        with self._current().locked() as store:
            if not store.header.calibrated:
                raise FarvoiceError(f"{store.path}: has not been calibrated, so there is nothing to undo")
            with store.changing():
                store.forget_site()

    def embed(self, *audio: Audio, channel: int | None = None) -> np.ndarray:
        """The extractor's vector for the speech in `audio`, before the back end, as the recipe's xvector.scp has it."""
        store = self._current()
        if not isinstance(system := store.model.system, EmbeddingSystem):
            raise FarvoiceError(f"{store.path}: {self.system} has no embeddings; neural and robust do")
        front_end = store.model.heard_by()
        with open_takes(audio, front_end, channel) as takes, using_arrays_of(store):
            embeddings = [each for batch in takes.batches() for each in system.test_input(front_end.hear(batch))]
        vector = mean_vector(embeddings)
        if vector is None or not any(embedding.seconds for embedding in embeddings):
            raise AudioError(f"{takes.each[0].label}: holds no speech")
        return vector

    def threshold(self, false_accept: float, seconds: float, speakers: int = 1) -> float | None:
        """For a rate in percent, a length of speech, and a number of speakers any of whom might be matched."""
        if (calibration := self._current().calibration) is None:
            return None
        return float(calibration.threshold(_percent(false_accept) / 100, np.array([seconds]), speakers)[0])

    def check_false_alarm(self, false_alarm: float | None) -> None:
        """Refuse a rate that cannot be used, before any audio has been read."""
        if false_alarm is not None:
            self.threshold(_percent(false_alarm), 1.0)

    def identify(
        self, *audio: Audio, false_alarm: float | None = FALSE_ALARM, area: str = "", channel: int | None = None
    ) -> Identification:
        """Who speaks in `audio`, all of which is one talker?

        `false_alarm` is the percentage of strangers who may be given a name; None always names the best speaker.
        """
        roster = self._everyone()
        with open_takes(audio, roster.store.model.heard_by(), channel) as takes:
            scored = score_blocks(roster, partial(hear_blocks, roster.store, takes, area))
            return identification(scored, _false_alarm(false_alarm), takes.excerpts, takes.remarks)

    def identify_heard(
        self, blocks: Sequence[Heard], excerpts: Callable[[], Excerpts], false_alarm: float | None
    ) -> Identification:
        """As `identify`, for speech that `model` has already heard. Diarisation and listening name talkers by it."""
        try:
            roster = self._everyone()
        except NobodyEnrolledError:
            seconds = sum(utterance.seconds for block in blocks for utterance in block)
            return Identification(None, [], None, round(seconds, 4), None, NOBODY_ENROLLED)
        return identification(score_blocks(roster, lambda: blocks), _false_alarm(false_alarm), excerpts, [])

    def verify(
        self,
        speaker: str,
        *audio: Audio,
        false_accept: float = FALSE_ACCEPT,
        area: str = "",
        channel: int | None = None,
    ) -> Verification:
        """Is it `speaker`? `false_accept` is the percentage of impostors who may pass. Nobody else is consulted."""
        store = self._current()
        roster = Roster(store, store.voices_of(_name(speaker)), [])
        if store.calibration is None:
            raise FarvoiceError(
                f"{store.path}: has had no impostor speech to set a threshold, so it cannot verify; give the speech "
                "of people who are not enrolled to the recipe as --background, or to `farvoice calibrate`"
            )
        with open_takes(audio, store.model.heard_by(), channel) as takes:
            scored = score_blocks(roster, partial(hear_blocks, store, takes, area))
            return verification(scored, _percent(false_accept), takes)
