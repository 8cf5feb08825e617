"""A saved recogniser: the Python API, which the commands only wrap."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from farvoice.acoustics.signals import Player
from farvoice.audio.samples import Audio, Samples, label, load
from farvoice.errors import FarvoiceError, naming
from farvoice.live.answers import Identification, Scored, Verification
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM
from farvoice.store.directory import ModelDir, check_name
from farvoice.systems.gallery import Gallery
from farvoice.systems.impostors import MOST_SPEAKERS, fit_thresholds, impostor_scores
from farvoice.vad.detector import Detector

_THRESHOLD_SECONDS = 90  # of other people's speech; less says too little about strangers
IDENTIFY_SECONDS, VERIFY_SECONDS, ENROLL_SECONDS, CALIBRATE_SECONDS = 0.5, 1.0, 3.0, 10.0  # the least speech for each


class Recogniser:
    """A model directory. Several processes may use one at once; each call sees what the others have done."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._store = ModelDir(Path(directory))
        self._state: tuple[object, object] | None = None
        self._everyone: Gallery | None = None

    @property
    def system(self) -> str:
        return self._store.names[0]

    @property
    def detector(self) -> Detector:
        return self._current().model.heard_by().detector

    def _current(self) -> ModelDir:
        if (state := self._store.state()) != self._state:
            if self._state is None or state[0] != self._state[0]:  # the model itself has changed
                self._store = ModelDir(self._store.path)
            self._state, self._everyone = state, None
        return self._store

    def _gallery(self) -> Gallery:
        store = self._store
        if self._everyone is None:
            self._everyone = Gallery.of_voices(store.model, store.voices())
        if not self._everyone.speakers:
            raise FarvoiceError(f"{store.path}: nobody is enrolled")
        return self._everyone

    def speakers(self) -> list[str]:
        return sorted(voice.speaker for voice in self._current().voices())

    def _load(self, audio: Sequence[Audio]) -> list[Samples]:
        """Also takes in what other processes have done to the directory."""
        if not audio:
            raise FarvoiceError("no audio was given")
        front_end, recordings = self._current().model.heard_by(), list(map(load, audio))
        for item, (samples, _) in zip(audio, recordings, strict=True):
            with naming(label(item)):
                front_end.channel_of(samples.shape[1])
        return recordings

    def channel_of(self, channels: int) -> int:
        """The one that is heard of a recording with so many."""
        return self._current().model.heard_by().channel_of(channels)

    def _speech_in(self, audio: Sequence[Audio], recordings: Sequence[Samples], least: float) -> list[np.ndarray]:
        """Mono signals to learn from, where a file of silence or noise would do lasting harm."""
        front_end = self._store.model.heard_by()
        signals = [front_end.mono(*recording) for recording in recordings]
        spoken = [front_end(signal).seconds for signal in signals]
        for item, signal, is_speech in zip(audio, signals, spoken, strict=True):
            one_word = len(signal) <= 1.5 * front_end.rate  # which may well have no clear voicing
            if not is_speech and not (one_word and any(spoken)):
                raise FarvoiceError(f"{label(item)}: holds no speech")
        seconds = sum(spoken)
        if seconds < least:
            raise FarvoiceError(f"too little speech: {seconds:.1f} s, and at least {least:g} s is needed")
        return signals

    def enroll(self, speaker: str, *audio: Audio, replace: bool = False) -> None:
        """Add a speaker, from close-talking speech if possible. Nobody else's model changes."""
        check_name(speaker)
        recordings = self._load(audio)
        signals = self._speech_in(audio, recordings, ENROLL_SECONDS)
        store, front_end = self._store, self._store.model.heard_by()
        for item, (_, rate) in zip(audio, recordings, strict=True):
            if front_end.is_narrow(rate) and not store.narrowband:
                raise FarvoiceError(
                    f"{label(item)}: at {rate} Hz it is too narrow for this model, and would match any such speech"
                )
        players = [Player(condition.mono(), front_end.rate) for condition in store.model.enrolment]
        heard = [front_end.through(signal, players) for signal in signals]
        voice = store.model.system.enroll(speaker, list(zip(*heard, strict=True)))
        if voice is None:
            raise FarvoiceError(f"{label(audio[0])}: holds no speech")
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
        recordings = self._load(audio)
        self._speech_in(audio, recordings, CALIBRATE_SECONDS)
        with self._store.changing():
            store = self._current()
            model = store.model.calibrated(recordings, area)
            voices = store.voices()[:MOST_SPEAKERS]
            enough = voices and sum(len(samples) / rate for samples, rate in recordings) >= _THRESHOLD_SECONDS
            trials = list(impostor_scores(Gallery.of_voices(model, voices), recordings, 200, area)) if enough else []
            thresholds = fit_thresholds(model.system.names, trials)
            store.update(model, thresholds)
        return bool(thresholds)

    def threshold(self, false_accept: float, seconds: float, speakers: int = 1) -> float | None:
        """For a rate in percent, a length of speech, and a number of speakers any of whom might be matched."""
        if (calibration := self._current().calibration) is None:
            return None
        return float(calibration.threshold(false_accept / 100, np.array([seconds]), speakers)[0])

    def _score(self, audio: Sequence[Audio], area: str) -> Scored:
        recordings, gallery = self._load(audio), self._gallery()
        front_end, calibration = gallery.model.heard_by(), self._store.calibration
        gallery.model.check_area(area)
        test = front_end.hear(recordings, area)
        seconds, scores = gallery.score([test])
        own, lift = scores[gallery.model.system.names.index(self.system)], 0.0
        if calibration:
            own = calibration.apply(own, seconds)
            lift = float(calibration.lift(own, seconds)[0])
        by_speaker = dict(zip(gallery.speakers, own[0].tolist(), strict=True))
        is_speech = bool(seconds[0]) and any(speech.seconds for speech in test)
        return Scored(by_speaker, round(float(seconds[0]), 4), is_speech, lift, front_end.area_of(test[-1]))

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
        return Identification(speaker, ranking if found.seconds else [], threshold, found.seconds, found.area, reason)

    def verify(self, speaker: str, *audio: Audio, false_accept: float = FALSE_ACCEPT, area: str = "") -> Verification:
        """Is it `speaker`? `false_accept` is the percentage of impostors who may pass."""
        store = self._current()
        speaker = store.read_voice(store.enrolled_file(speaker)).speaker  # as it was spelled at enrolment
        found = self._score(audio, area)
        if (usual := self.threshold(false_accept, found.seconds)) is None:
            raise FarvoiceError(
                f"{store.path}: has had no impostor speech to set a threshold, so it cannot verify; give the speech "
                "of people who are not enrolled to the recipe as --background, or to `farvoice calibrate`"
            )
        score, threshold = found.scores.get(speaker, -np.inf), usual + found.lift
        reason = found.objection(VERIFY_SECONDS, score, threshold)
        return Verification(not reason, score if found.seconds else None, threshold, found.seconds, reason)
