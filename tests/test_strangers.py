"""Impostors who speak through the same channel as the enrolment must not pass."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
import soxr

from farvoice import AudioError, Recogniser
from farvoice.acoustics.bandwidth import is_narrowband
from farvoice.acoustics.decoys import SPEEDS, other_voice, pauses
from farvoice.audio.files import read_audio
from farvoice.corpora import toy
from farvoice.scoring.calibration import Calibration
from farvoice.scoring.decision import BELOW_THRESHOLD, SHARED_CHANNEL, Caution, Claims, DecisionRule
from farvoice.scoring.decoy_scores import DecoyWeights
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.store.directory import ModelDir
from farvoice.systems.base import CHANNEL
from farvoice.systems.decoys import HIDDEN_VOICE, Excerpts, with_channel
from farvoice.systems.gallery import Gallery

RATE = toy.RATE


def coloured(samples):
    """Through a microphone with a very uneven response."""
    gains = 10 ** (np.random.default_rng(1).normal(0, 10, 24) / 20)
    heard = scipy.signal.oaconvolve(samples, scipy.signal.firwin2(257, np.linspace(0, 1, 24), gains), "same")
    return np.float32(0.5 * heard / np.abs(heard).max())


def telephone(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def joined(corpus, name, speaker, takes=slice(None)):
    files = sorted((corpus / "audio" / name / speaker).iterdir())[takes]
    return np.concatenate([read_audio(file)[0][:, 0] for file in files])


@pytest.fixture(scope="module")
def strangers():
    """Twelve voices that no model has heard."""
    units, rng = toy.lexicon(0), np.random.default_rng(5)
    prompts = (
        toy.Prompt("test", f"x{n}", f"stranger{n:02d}", rng.choice(sorted(units), 8).tolist()) for n in range(12)
    )
    return [np.float32(toy.speak(prompt, units, 0)) for prompt in prompts]


@pytest.fixture(scope="module")
def robust(robust_run):
    return robust_run / "exp/models/robust"


@pytest.fixture(scope="module")
def baseline(rooms_run, robust_run, tmp_path_factory):
    """With thresholds, which its own run has too little background to set."""
    model = shutil.copytree(rooms_run / "exp/models/baseline", tmp_path_factory.mktemp("baseline") / "model")
    assert Recogniser(model).calibrate(*sorted(robust_run.glob("others/*/*.wav")))
    return model


def saved_model(system, request, tmp_path):
    return shutil.copytree(request.getfixturevalue(system), tmp_path / "model")


def forget_channel(model, speaker):
    """Leave the voice as format 1 stored it."""
    store = ModelDir(model)
    (voice,) = store.voices_of(speaker)
    store.speakers.write(replace(voice, arrays={name: x for name, x in voice.arrays.items() if name != CHANNEL}))


def test_a_decoy_has_another_pitch_and_the_same_spectrum(rng):
    time = np.arange(3 * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(150 + 45 * np.sin(2 * np.pi * 2 * time)) / RATE
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 30)) + rng.normal(0, 0.01, len(time))
    original = coloured(buzz)
    np.testing.assert_allclose(other_voice(original, RATE, 1), original, atol=1e-3)

    def decibels(samples):
        return 10 * np.log10(scipy.signal.welch(samples, nperseg=128)[1][1:48])

    for speed in SPEEDS:
        decoy, resampled = other_voice(original, RATE, speed), soxr.resample(original, RATE * speed, RATE)
        assert len(decoy) == len(resampled) and np.corrcoef(decoy, resampled)[0, 1] > 0.3
        moved, kept = (np.abs(decibels(x) - decibels(original)).mean() for x in (resampled, decoy))
        assert kept < 2 < 3 < moved


def test_pauses_are_the_quietest_fifth(rng):
    levels = rng.permutation(np.geomspace(1e-3, 1, 20))
    samples = np.float32(levels.repeat(RATE // 10))
    np.testing.assert_array_equal(pauses(samples, RATE), samples[samples < np.sort(levels)[4] * 0.99])


@pytest.mark.parametrize("seconds", [0.2, 3, 23, 200])
def test_excerpts_are_bounded_and_come_from_all_over(seconds):
    ramp = np.linspace(0, 1, round(seconds * RATE), dtype=np.float32)
    excerpts = Excerpts.of(np.array_split(ramp, 7), RATE, seconds)
    assert len(excerpts.parts) == len(SPEEDS) and excerpts.joined.min() == 0 and excerpts.joined.max() > 0.9
    assert len(excerpts.joined) / RATE == pytest.approx(min(seconds, 24), abs=0.01) == excerpts.share * seconds


@pytest.mark.parametrize("rate", [12000, 16000, 48000])
def test_a_narrow_band_is_found_in_the_signal(rate, speech):
    assert is_narrowband(soxr.resample(telephone(speech), RATE, rate), rate)
    assert not is_narrowband(soxr.resample(speech, RATE, rate), rate)
    assert not is_narrowband(soxr.resample(speech, RATE, 8000), 8000)  # it has all that its rate can hold
    assert not is_narrowband(np.zeros(rate, np.float32), rate) and not is_narrowband(speech[:10], rate)


def test_a_threshold_rises_to_its_speakers_impostor_level(rng):
    """Impostors score 3 more against the second speaker, as its level says."""
    rule = DecisionRule(Calibration.fit([3.0], [rng.standard_normal(50_000)]), Caution(1, 1, 0, 0))
    shifts, count = np.array([0, 3]), 50_000
    scores = rng.standard_normal((count, 2)) + shifts
    claims = Claims(np.full(count, 3.0), scores, np.broadcast_to([-5, 2.326 + 3], scores.shape))
    decisions = rule.verify(claims, 1)
    np.testing.assert_allclose(decisions.accepted.mean(0), 0.01, rtol=0.25)
    assert (rule.verify(claims, 0.1).accepted.mean(0) < 0.0015).all()
    assert rule.identify(claims, None, np.full(count, 2)).accepted.all()
    between, low = np.argmin(np.abs(scores[:, 1] - 4)), scores[:, 1].argmin()
    assert (decisions.reason(between, 1), decisions.reason(low, 1)) == (SHARED_CHANNEL, BELOW_THRESHOLD)


def test_a_least_rise_applies_even_where_decoys_score_nothing(rng):
    calibration = Calibration.fit([3.0], [rng.standard_normal(50_000)])
    claims = Claims(np.array([3.0]), np.zeros((1, 2)), np.array([[NO_SPEECH, 6.0]]))
    decisions = DecisionRule(calibration, Caution(1, 1, 0, least_rise=0.5)).verify(claims, 1)
    np.testing.assert_allclose(decisions.thresholds, [[1.5 * 2.326, 6]], rtol=0.03)


def test_a_mixtures_level_rises_with_noise_and_loud_pauses_and_fails_closed():
    weights = DecoyWeights(far=0.5, in_quiet=0.1, in_noise=0.8, pauses=0.5)

    def level(far=0.0, near=2.0, quiet=NO_SPEECH, original=11.0, noisiness=0.0):
        return weights.level(*np.array([far, near, quiet, original]), noisiness)

    assert (level(), level(noisiness=1), level(quiet=5)) == pytest.approx((2, 10, 4))
    assert level(far=NO_SPEECH) == level(far=2) == level(far=2, near=NO_SPEECH)
    assert level(far=NO_SPEECH, near=NO_SPEECH) == 11
    assert level(far=-20, near=-18, original=-9) == pytest.approx(level() - 20)


@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize("system", ["robust", "baseline"])
def test_strangers_on_the_enrolments_microphone_do_not_pass(system, format_1, corpus, strangers, request, tmp_path):
    recogniser = Recogniser(model := saved_model(system, request, tmp_path))
    recogniser.enroll("ana", (coloured(joined(corpus, "enroll", "talker04")), RATE))
    if format_1:
        forget_channel(model, "ana")
    answers = [recogniser.verify("ana", (coloured(samples), RATE)) for samples in strangers]
    over_the_usual = [answer for answer in answers if answer.score > recogniser.threshold(1, answer.seconds)]
    assert len(over_the_usual) >= 6
    assert sum(answer.accepted for answer in answers) <= 2 * format_1  # the decoy of a short test says less
    assert {answer.reason for answer in over_the_usual if not answer.accepted} == {SHARED_CHANNEL}
    assert sum(recogniser.identify((coloured(samples), RATE)).speaker == "ana" for samples in strangers) <= 2


@pytest.mark.parametrize("system", ["robust", "baseline"])
def test_the_speaker_still_passes_whoever_else_is_enrolled(system, corpus, request, tmp_path):
    recogniser = Recogniser(saved_model(system, request, tmp_path))
    clip = joined(corpus, "test", "talker01", slice(3)), RATE
    before = recogniser.verify("talker01", clip)
    recogniser.remove("talker02")
    recogniser.enroll("ana", (coloured(joined(corpus, "enroll", "talker04")), RATE))
    assert before.accepted and recogniser.verify("talker01", clip) == before


@pytest.mark.parametrize("system", ["robust", "baseline"])
def test_the_recipe_measures_a_channel_as_live_use_does(system, corpus, request, tmp_path):
    recogniser = Recogniser(model := saved_model(system, request, tmp_path))
    recogniser.enroll("again", *sorted((corpus / "audio/enroll/talker01").iterdir()))
    live, recipe = (ModelDir(model).voices_of(name)[0].arrays[CHANNEL] for name in ("again", "talker01"))
    np.testing.assert_allclose(live, recipe, atol=0.02)


def test_a_model_without_a_cohort_also_turns_strangers_on_the_microphone_away(robust, corpus, strangers):
    model = ModelDir(robust).model
    model = replace(model, system=replace(model.system, back_end=replace(model.system.back_end, cohort=None)))
    speech = coloured(joined(corpus, "enroll", "talker04"))
    voice = with_channel(model, model.enroll("ana", [speech].copy), Excerpts.of([speech], RATE, len(speech) / RATE))
    tests = [joined(corpus, "test", "talker04", slice(3)), *strangers]
    scores = Gallery.of_voices(model, [voice]).score([model.hear([(coloured(x)[:, None], RATE)]) for x in tests])
    owner, *others = (scores.raw > scores.impostor_levels).ravel()
    assert owner and sum(others) <= 1


def test_an_enrolment_whose_noise_hides_the_voice_says_so(corpus, strangers, request, tmp_path):
    recogniser, speech = Recogniser(saved_model("baseline", request, tmp_path)), joined(corpus, "enroll", "talker04")

    def humming(samples):
        time = np.arange(len(samples)) / RATE
        return np.float32(samples + samples.std() / 3 * np.sin(2 * np.pi * np.outer(time, [310, 1150, 2900])).sum(1))

    assert HIDDEN_VOICE not in recogniser.enroll("quiet", (speech, RATE)).remarks
    assert HIDDEN_VOICE in recogniser.enroll("noisy", (humming(speech), RATE)).remarks
    assert not any(recogniser.verify("noisy", (humming(samples), RATE)).accepted for samples in strangers)


def test_a_narrow_band_is_named_whatever_the_sample_rate(corpus, strangers, request, tmp_path):
    recogniser = Recogniser(saved_model("robust", request, tmp_path))
    with pytest.raises(AudioError, match="narrow band"):
        recogniser.enroll("ana", (telephone(joined(corpus, "enroll", "talker04")), RATE))
    assert "ana" not in recogniser.speakers()
    assert "narrow band" in recogniser.identify((telephone(strangers[0]), RATE)).reason
    assert recogniser.identify((strangers[0], RATE)).reason == BELOW_THRESHOLD
