"""Speech detection: what counts as speech, how much of it, and the same answers however a stream is cut."""

import itertools

import numpy as np
import pytest
import scipy.signal

from farvoice.acoustics.degrade import Degradation
from farvoice.acoustics.signals import resample
from farvoice.corpora import toy
from farvoice.features.cepstra import CepstraOptions
from farvoice.features.stream import Stream, StreamOptions
from farvoice.kaldi.datadir import Utterance
from farvoice.systems.frontend import FrontEnd
from farvoice.vad.endpoints import Endpointer
from farvoice.vad.energy import EnergyDetector, VadOptions
from farvoice.vad.voicing import best_tracks, speech_seconds
from farvoice.workdir.feature_dirs import FeatureDir, SpeechReader

RATE = 16000
TIME = np.arange(6 * RATE) / RATE


def harmonics(hertz, time):
    return sum(np.sin(2 * np.pi * k * hertz * time) / k for k in range(1, 13))


def melody(rng, note_seconds, decay):
    time = TIME[: int(note_seconds * RATE)]
    notes = 220 * 2 ** (rng.choice([0, 2, 4, 5, 7, 9], int(6 / note_seconds)) / 12)
    return np.concatenate([harmonics(hertz, time) * np.exp(-decay * time) for hertz in notes])


NOT_SPEECH = {
    "silence": lambda rng: 0 * TIME,
    "hiss": lambda rng: rng.standard_normal(len(TIME)),
    "rumble": lambda rng: scipy.signal.lfilter([0.1], [1, -0.99], rng.standard_normal(len(TIME))),
    "bursts": lambda rng: rng.standard_normal(len(TIME)) * (TIME % 0.5 < 0.2),
    "hum": lambda rng: harmonics(100, TIME),
    "buzzer": lambda rng: harmonics(140, TIME) * (TIME % 0.8 < 0.4),
    "held notes": lambda rng: melody(rng, 0.5, 0),
    "plucked notes": lambda rng: melody(rng, 0.3, 8),
}


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_noise_hum_and_music_hold_no_speech(name, rng):
    sound = NOT_SPEECH[name](rng)
    assert speech_seconds(0.05 * sound + 0.01 * sound.std() * rng.standard_normal(len(sound)), RATE) == 0


CHANNELS = {
    "room and noise": lambda x, rng: Degradation(room=1, noise=1, colour=3)(x, RATE, rng),
    "telephone": lambda x, rng: scipy.signal.sosfilt(
        scipy.signal.butter(6, (300, 3400), "bp", fs=RATE, output="sos"), x
    ),
    "clipped": lambda x, rng: np.clip(x, -x.std(), x.std()),
    "high voice": lambda x, rng: resample(x, 1.5 * RATE, RATE),
}


@pytest.mark.parametrize("name", CHANNELS)
def test_degraded_speech_is_still_speech(name, rng):
    for prompt in toy.prompts(0)[::40]:
        heard = CHANNELS[name](toy.speak(prompt, toy.lexicon(0), 0), rng)
        assert speech_seconds(heard, RATE) > 0.4 * len(heard) / RATE


@pytest.mark.parametrize("decibels", [20, 35, 42, 50])
def test_room_tone_around_a_word_does_not_count(decibels, speech, rng):
    word = np.pad(speech[RATE // 4 : 3 * RATE // 4], 19 * RATE // 4)
    tone = speech.std() * 10 ** (-decibels / 20) * rng.standard_normal(len(word))
    front_end = FrontEnd([Stream(CepstraOptions(), StreamOptions())], EnergyDetector(VadOptions(vad_range=50)))
    assert 0.3 < front_end(word + tone).seconds < 0.7


def test_reach_keeps_room_tone_out_of_the_frames_that_models_use(speech, rng):
    padded = np.pad(speech, 2 * RATE)
    heard = padded + 0.01 * speech.std() * rng.standard_normal(len(padded))
    everything, near = (
        FrontEnd([Stream(CepstraOptions(), StreamOptions())], EnergyDetector(options))(heard)
        for options in (VadOptions(vad_range=50), VadOptions(vad_range=50, vad_reach=0.075))
    )
    loud = everything.feats[:, 0] > everything.feats[:, 0].max() - np.log(1000)
    assert everything.voiced.all() and near.voiced[loud].all()
    assert not near.voiced[:195].any() and not near.voiced[-195:].any()


def test_gain_rate_and_one_loud_moment_change_little(speech, rng):
    talk = np.tile(speech, 6)
    seconds = speech_seconds(talk, RATE)
    assert speech_seconds(talk / 256, RATE) == pytest.approx(seconds, abs=0.05)
    assert speech_seconds(resample(talk, RATE, 44100), 44100) == pytest.approx(seconds, abs=0.1)
    talk[RATE : RATE + 2000] += 300 * talk.std() * rng.standard_normal(2000)
    assert speech_seconds(talk, RATE) > seconds - 1


def test_music_beside_speech_does_not_count(speech, rng):
    talk = np.tile(speech, 3)
    both = np.concatenate([talk, 0.05 * melody(rng, 0.5, 0), 0.05 * melody(rng, 0.3, 8)])
    assert speech_seconds(both, RATE) == pytest.approx(speech_seconds(talk, RATE), abs=2)


def test_pitch_tracks_match_a_search_of_every_path(rng):
    fits = rng.random((7, 6), np.float32)
    paths = [path for path in itertools.product(range(6), repeat=5) if np.abs(np.diff(path)).max() <= 2]
    expected = [max(fits[range(first, first + 5), path].mean() for path in paths) for first in range(3)]
    np.testing.assert_allclose(best_tracks(fits)[2:5], expected, rtol=1e-5)


@pytest.mark.parametrize("rate", [8000, 22050])
def test_a_stream_gives_the_same_stretches_however_it_is_cut(rate, speech, rng):
    audio = resample(np.tile(np.pad(speech, RATE), 2), RATE, rate)[:, None]
    audio += 1e-3 * rng.standard_normal(audio.shape)

    def stretches(edges):
        endpointer = Endpointer(EnergyDetector(), rate, 0)
        found = (stretch for chunk in np.split(audio, edges) for stretch in endpointer.feed(chunk))
        return [(stretch, endpointer.audio(stretch.start, stretch.now).tobytes()) for stretch in found]

    whole = stretches([])
    assert whole[0][0].start == pytest.approx(1.15, abs=0.15)
    assert stretches(np.sort(rng.integers(len(audio), size=900))) == whole


def test_seconds_are_read_back_or_else_counted_from_the_vad(rooms_run):
    utterance = FeatureDir(next(rooms_run.glob("data/rooms/feats/test/*/asis"))).utterances()[0]
    ours = SpeechReader()(utterance)
    assert 0.5 < ours.seconds == float(utterance.tables["utt2speech_dur"])
    kaldi_tables = {name: utterance.tables[name] for name in ("feats.scp", "vad.scp")}
    assert SpeechReader()(Utterance("a", "a", "a", tables=kaldi_tables)).seconds == ours.voiced.sum() / 100
