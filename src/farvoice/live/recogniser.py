"""A saved recogniser: the Python API, which the commands only wrap."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice.acoustics.signals import Player
from farvoice.errors import FarvoiceError, naming
from farvoice.features.voicing import sounds_like_speech
from farvoice.kaldi.audio import MAX_CHANNELS, RATES, read_audio
from farvoice.live.gallery import Gallery
from farvoice.live.impostors import MOST_SPEAKERS, Recording, fit_thresholds, impostor_scores
from farvoice.live.store import ModelDir, check_name
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM
from farvoice.systems.areas import Areas

NO_SPEECH = "no speech"
_THRESHOLD_SECONDS = 90  # of other people's speech; less says too little about strangers
Audio = str | os.PathLike[str] | tuple[np.ndarray, int]  # a file; or samples (frames[, channels]) and their rate
IDENTIFY_SECONDS, VERIFY_SECONDS, ENROLL_SECONDS, CALIBRATE_SECONDS = 0.5, 1.0, 3.0, 10.0  # the least speech for each


@dataclass(frozen=True)
class Identification:
    speaker: str | None  # None is "unknown"
    ranking: list[tuple[str, float]]  # every enrolled speaker, best first; empty if there was nothing to score
    threshold: float | None  # None if the model has none, and then the best speaker is always named
    seconds: float  # of speech
    area: str | None
    reason: str | None  # why the speaker is unknown


@dataclass(frozen=True)
class Verification:
    accepted: bool
    score: float | None
    threshold: float
    seconds: float
    reason: str | None  # why it was rejected


@dataclass(frozen=True)
class _Scored:
    scores: dict[str, float]  # as the recipe would write them
    seconds: float
    is_speech: bool
    lift: float  # of the thresholds
    area: str | None

    def objection(self, least: float, score: float, threshold: float | None) -> str | None:
        if not self.is_speech:
            return NO_SPEECH
        if self.seconds < least:
            return "too little speech"
        return None if threshold is None or score > threshold else "below the threshold"


def load(audio: Audio) -> Recording:
    if not isinstance(audio, tuple):
        return read_audio(Path(audio))
    samples, rate = np.asarray(audio[0]), audio[1]
    if samples.dtype.kind == "i":
        samples = samples / -float(np.iinfo(samples.dtype).min)
    if samples.ndim not in (1, 2) or samples.dtype.kind != "f" or not np.isfinite(samples).all() or rate not in RATES:
        raise FarvoiceError(
            "audio must be a file, or finite samples (frames or frames x channels) and their rate in Hz"
        )
    if samples.ndim == 2 and not 1 <= samples.shape[1] <= MAX_CHANNELS:
        raise FarvoiceError(f"samples must be frames x channels, not {samples.shape}")
    return (samples[:, None] if samples.ndim == 1 else samples).astype(np.float32), int(rate)


def _label(audio: Audio) -> str:
    return "the samples" if isinstance(audio, tuple) else os.fspath(audio)


class Recogniser:
    """A model directory. Several processes may use one at once; each call sees what the others have done."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._store = ModelDir(Path(directory))
        self._state: object = None
        self._everyone: Gallery | None = None

    @property
    def system(self) -> str:
        return self._store.names[0]

    def _current(self) -> ModelDir:
        if (state := self._store.state()) != self._state:
            same_model = isinstance(self._state, tuple) and state[0] == self._state[0]
            self._store, self._state, self._everyone = (
                self._store if same_model else ModelDir(self._store.path),
                state,
                None,
            )
        return self._store

    def _gallery(self) -> Gallery:
        store = self._current()
        if self._everyone is None:
            self._everyone = Gallery.of_voices(store.model, store.voices())
        if not self._everyone.speakers:
            raise FarvoiceError(f"{store.path}: nobody is enrolled")
        return self._everyone

    def speakers(self) -> list[str]:
        return sorted(voice.speaker for voice in self._current().voices())

    def _load(self, audio: Iterable[Audio]) -> list[Recording]:
        recordings = []
        for item in audio:
            recordings.append(load(item))
            with naming(_label(item)):
                self.channel_of(recordings[-1][0].shape[1])
        if not recordings:
            raise FarvoiceError("no audio was given")
        return recordings

    def channel_of(self, channels: int) -> int:
        """The one that is heard of a recording with so many."""
        return self._current().model.heard_by().channel_of(channels)

    def _is_speech(self, recording: Recording) -> bool:
        front_end = self._store.model.heard_by()
        return sounds_like_speech(front_end.mono(*recording), front_end.rate)

    def _load_speech(self, audio: Sequence[Audio], least: float) -> list[Recording]:
        """For learning from, where a file of silence or noise would do lasting harm."""
        recordings, front_end = self._load(audio), self._store.model.heard_by()
        spoken = [self._is_speech(recording) for recording in recordings]
        lengths = [len(samples) / rate for samples, rate in recordings]
        for item, is_speech, length in zip(audio, spoken, lengths, strict=True):
            if not is_speech and (length > 1.5 or not any(spoken)):  # one short word may well have no clear voicing
                raise FarvoiceError(f"{_label(item)}: holds no speech")
        seconds = (
            sum(front_end(front_end.mono(*recording)).voiced.sum() for recording in recordings)
            * front_end.frame_seconds
        )
        if seconds < least:
            raise FarvoiceError(f"too little speech: {seconds:.1f} s, and at least {least:g} s is needed")
        return recordings

    def enroll(self, speaker: str, *audio: Audio, replace: bool = False) -> None:
        """Add a speaker, from close-talking speech if possible. Nobody else's model changes."""
        check_name(speaker)
        recordings, store = self._load_speech(audio, ENROLL_SECONDS), self._store
        front_end = store.model.heard_by()
        for item, (_, rate) in zip(audio, recordings, strict=True):
            if front_end.is_narrow(rate) and not store.narrowband:
                raise FarvoiceError(
                    f"{_label(item)}: at {rate} Hz it is too narrow for this model, and would match any such speech"
                )
        players = [Player(condition.mono(), front_end.rate) for condition in store.model.enrolment]
        heard = [front_end.through(front_end.mono(*recording), players) for recording in recordings]
        voice = store.model.system.enroll(speaker, list(zip(*heard, strict=True)))
        if voice is None:
            raise FarvoiceError(f"{_label(audio[0])}: holds no speech")
        with store.changing():
            if store.voice_file(speaker).exists() and not replace:
                raise FarvoiceError(f"'{speaker}' is enrolled already; to replace their model, give --replace")
            store.mark_in_use()
            store.write_voice(voice)

    def remove(self, speaker: str) -> None:
        """Delete all that the directory holds of a speaker's voice."""
        store = self._current()
        with store.changing():
            store.delete_voice(speaker)

    def calibrate(self, *audio: Audio, area: str = "") -> bool:
        """Learn a room, or one area of it, from speech recorded there by people who are not enrolled.

        Thresholds are also set from that speech, but never below those that the recipe set. Returns whether it did so.
        """
        recordings = self._load_speech(audio, CALIBRATE_SECONDS)
        with self._store.changing():
            store = self._current()
            model, voices = store.model.calibrated(recordings, area), store.voices()[:MOST_SPEAKERS]
            enough = voices and sum(len(samples) / rate for samples, rate in recordings) >= _THRESHOLD_SECONDS
            trials = list(impostor_scores(Gallery.of_voices(model, voices), recordings, 200, area)) if enough else []
            thresholds = fit_thresholds(model.system.names, trials)
            store.update(model, thresholds)
        return bool(thresholds)

    def threshold(self, false_accept: float, seconds: float, speakers: int = 1) -> float | None:
        """For a rate in percent, a length of speech, and a number of speakers any of whom might be matched."""
        calibration = self._current().calibration
        return (
            float(calibration.threshold(false_accept / 100, np.array([seconds]), speakers)[0]) if calibration else None
        )

    def _score(self, audio: Sequence[Audio], area: str) -> _Scored:
        recordings, gallery = self._load(audio), self._gallery()
        front_end, calibration = gallery.model.heard_by(), self._store.calibration
        if area and not isinstance(gallery.model.system, Areas):
            raise FarvoiceError(f"{self.system} has no areas; leave out --area")
        test = front_end.hear(recordings, area)
        seconds, scores = gallery.score([test])
        own, lift = scores[gallery.model.system.names.index(self.system)], 0.0
        if calibration:
            own = calibration.apply(own, seconds)
            lift = float(calibration.lift(own, seconds)[0])
        by_speaker = dict(zip(gallery.speakers, own[0].tolist(), strict=True))
        is_speech = bool(seconds[0]) and any(map(self._is_speech, recordings))
        return _Scored(by_speaker, round(float(seconds[0]), 4), is_speech, lift, front_end.area_of(test[-1]))

    def identify(self, *audio: Audio, false_alarm: float | None = FALSE_ALARM, area: str = "") -> Identification:
        """Who speaks in `audio`, all of which is one talker?

        `false_alarm` is the percentage of strangers who may be given a name; None always names the best speaker.
        """
        found = self._score(audio, area)
        ranking = sorted(found.scores.items(), key=lambda pair: -pair[1])
        usual = None if false_alarm is None else self.threshold(false_alarm, found.seconds, len(ranking))
        threshold = None if usual is None else usual + found.lift
        reason = found.objection(IDENTIFY_SECONDS, ranking[0][1], threshold)
        speaker = None if reason else ranking[0][0]
        return Identification(speaker, ranking * bool(found.seconds), threshold, found.seconds, found.area, reason)

    def verify(self, speaker: str, *audio: Audio, false_accept: float = FALSE_ACCEPT, area: str = "") -> Verification:
        """Is it `speaker`? `false_accept` is the percentage of impostors who may pass."""
        store = self._current()
        speaker, found = store.read_voice(store.enrolled_file(speaker)).speaker, self._score(audio, area)
        if (usual := self.threshold(false_accept, found.seconds)) is None:
            raise FarvoiceError(
                f"{store.path}: has had no impostor speech to set a threshold, so it cannot verify; give the speech "
                "of people who are not enrolled to the recipe as --background, or to `farvoice calibrate`"
            )
        score, threshold = found.scores.get(speaker, -np.inf), usual + found.lift
        reason = found.objection(VERIFY_SECONDS, score, threshold)
        return Verification(not reason, score if found.seconds else None, threshold, found.seconds, reason)
