"""Saved recognisers: the commands, the API, and listening."""

import itertools
import json
import shutil
import stat
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.signal
import soundfile
from helpers import ENV, farvoice, read_scores, refusal, rooms_arguments, script

from farvoice import AudioError, FarvoiceError, Listener, Recogniser, listen
from farvoice.audio.files import read_audio, write_audio


@pytest.fixture
def model(robust_run, tmp_path):
    """Moved away from its run."""
    return shutil.copytree(robust_run / "exp/models/robust", tmp_path / "moved")


def files(corpus, name, speaker):
    return sorted((corpus / "audio" / name / speaker).iterdir())


def samples(corpus, speaker, takes=(0, 1, 2)):
    return np.concatenate([read_audio(files(corpus, "test", speaker)[take])[0][:, 0] for take in takes])


@pytest.mark.parametrize("system", ["robust", "baseline", "multi-room", "room-ubm"])
def test_scores_equal_the_recipes_also_after_enrolling_again(system, corpus, request, tmp_path):
    run = request.getfixturevalue("robust_run" if system == "robust" else "rooms_run")
    assert stat.S_IMODE((run / "exp/models" / system).stat().st_mode) == 0o700
    model = shutil.copytree(run / "exp/models" / system, tmp_path / "model")
    farvoice("remove", model, "talker02")
    farvoice("enroll", model, "talker02", *files(corpus, "enroll", "talker02"))
    assert not any(path.stat().st_mode & 0o077 for path in model.rglob("*.npz"))
    expected = read_scores(run / f"exp/scores/{system}/test/asis/scores")
    for take, line in enumerate(
        farvoice("identify", "--json", model, *files(corpus, "test", "talker02")).stdout.splitlines(), 1
    ):
        for ranked in json.loads(line)["ranking"]:
            assert ranked["score"] == pytest.approx(expected[ranked["speaker"], f"talker02-test0{take}"], abs=1e-4)
    assert take == 6


def test_verify_exits_0_1_or_2(model, corpus, tmp_path):
    write_audio(file := tmp_path / "a.wav", samples(corpus, "talker01"), 16000)
    assert farvoice("verify", model, "talker01", file, "--false-accept", 10).stdout.startswith("accept")
    assert not json.loads(farvoice("verify", "--json", model, "talker03", file, status=1).stdout)["accepted"]
    for words in (
        ["nobody", file],
        ["talker01", tmp_path / "none.wav"],
        ["-h", file],
        ["talker01", file, "--false-accept", "nan"],
    ):
        farvoice("verify", model, *words, status=2)
    assert farvoice("identify", "--closed-set", model, file).stdout.startswith(f"{file}: talker01\n")


def test_silence_noise_and_too_little_speech_are_never_accepted(model, corpus, rng):
    recogniser, time, white = Recogniser(model), np.arange(48000) / 16000, rng.standard_normal(48000) / 9
    bursts, voice = np.sin(2 * np.pi * 2 * time) > 0, samples(corpus, "talker01")
    signals = [np.zeros(48000), np.zeros(0), white, white * bursts, scipy.signal.lfilter([0.1], [1, -0.99], white)]
    signals += [
        np.sin(2 * np.pi * 440 * time) * bursts,
        scipy.signal.sawtooth(2 * np.pi * 100 * time),
        voice[:80],
        voice[3000:9000],
    ]
    for signal in signals:
        found = recogniser.verify("talker01", (signal, 16000), false_accept=50)
        assert not found.accepted and found.reason in ("no speech", "too little speech")
        assert recogniser.identify((signal, 16000), false_alarm=None).speaker is None
        with pytest.raises(FarvoiceError, match="speech"):
            recogniser.enroll("ghost", (signal, 16000))


def test_enrolling_and_removing(model, corpus):
    recogniser, voice, name = Recogniser(model), (samples(corpus, "talker04"), 16000), "../Zoë O'Neil"
    before = set(model.rglob("*.npz"))
    assert recogniser.identify(voice, false_alarm=0.1).speaker is None
    farvoice("enroll", model, name, *files(corpus, "enroll", "talker04"))
    assert recogniser.identify(voice).speaker == name
    assert "enrolled already" in farvoice("enroll", model, name, *files(corpus, "enroll", "talker01"), status=2).stderr
    assert farvoice("list", model).stdout.splitlines() == [name, "talker01", "talker02", "talker03"]
    farvoice("remove", model, name)
    assert set(model.rglob("*.npz")) == before
    assert name not in dict(recogniser.identify(voice).ranking)


def test_enrolments_at_once_or_killed_lose_nobody(model, corpus):
    command = ["enroll", model, "talker01", "--replace", *files(corpus, "enroll", "talker04")]
    renames_voice = "e == 'os.rename' and 'speakers' in str(a[0])"
    die = f"import os, sys; sys.addaudithook(lambda e, a: {renames_voice} and os.kill(os.getpid(), 9))"
    assert (
        subprocess.run(
            [sys.executable, "-c", f"{die}\nfrom farvoice.cli import main; main()", *command], check=False
        ).returncode
        == -9
    )
    assert Recogniser(model).identify((samples(corpus, "talker01"), 16000)).ranking[0][0] == "talker01"
    commands = [
        [sys.executable, "-m", "farvoice", "enroll", model, name, *files(corpus, "enroll", "talker04")]
        for name in "abb"
    ]
    runs = [
        subprocess.Popen(words, env=ENV, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for words in commands
    ]
    assert sorted(run.wait() for run in runs) == [0, 0, 2]
    assert Recogniser(model).speakers() == ["a", "b", "talker01", "talker02", "talker03"]
    assert len(list((model / "speakers").iterdir())) == 5


def test_damaged_or_newer_models_are_errors(model, corpus):
    file, data = files(corpus, "test", "talker01")[0], bytearray((model / "model.npz").read_bytes())
    data[len(data) // 2] ^= 1
    (model / "model.npz").write_bytes(data)
    assert "model.npz: damaged" in farvoice("verify", model, "talker01", file, status=2).stderr
    (model / "model.json").write_text('{"format": 3}')
    assert "has format 3" in farvoice("identify", model, file, status=2).stderr


def test_calibrate_sets_thresholds_and_the_recipe_leaves_a_used_model_alone(corpus, tmp_path):
    arguments, model = rooms_arguments(corpus, tmp_path, "--stop-stage", 5), tmp_path / "exp/models/baseline"
    script("run.sh", *arguments)
    others = sorted((corpus / "audio/background").glob("*/*"))
    assert "needs a dozen voices" in farvoice("calibrate", model, *others[:12] * 4).stderr
    assert "cannot tell strangers" in farvoice("identify", model, others[0]).stderr
    assert "thresholds included" in farvoice("calibrate", model, *others).stdout
    farvoice("verify", model, "talker01", *files(corpus, "test", "talker01"))
    farvoice("verify", model, "talker02", *files(corpus, "test", "talker01"), status=1)
    farvoice("remove", model, "talker03")
    script("run.sh", *arguments, "--stage", 5)
    assert "move it elsewhere" in refusal("run.sh", *arguments, "--relevance", 4)
    assert Recogniser(model).speakers() == ["talker01", "talker02", "talker04"]


def test_calibrating_never_loosens_a_threshold(model, corpus):
    recogniser, voice = Recogniser(model), (samples(corpus, "talker01"), 16000)
    before = recogniser.verify("talker01", voice)
    assert recogniser.calibrate(*sorted((corpus / "audio/background").glob("*/*"))).thresholds
    after = Recogniser(model).verify("talker01", voice)
    assert after.score != before.score and after.threshold >= before.threshold - 1e-9
    assert "undone" in farvoice("calibrate", model, "--undo").stdout
    assert recogniser.verify("talker01", voice) == before and not (model / "site.npz").exists()
    assert "nothing to undo" in farvoice("calibrate", model, "--undo", status=2).stderr


def test_what_calibration_finds_of_one_speaker_does_not_turn_away_another(model, corpus, robust_run, rng, tmp_path):
    """`buzzy` is enrolled through the noise that the visitors are recorded in, so they all resemble that speaker."""

    def noisy(names):
        signal = np.concatenate([read_audio(name)[0][:, 0] for name in names])
        return signal + scipy.signal.lfilter([0.003], [1, -0.9], rng.standard_normal(len(signal))), 16000

    visitors, voice = noisy(sorted(robust_run.glob("others/*/*.wav"))[:45]), (samples(corpus, "talker01"), 16000)
    alone, beside = Recogniser(shutil.copytree(model, tmp_path / "alone")), Recogniser(model)
    beside.enroll("buzzy", noisy(files(corpus, "enroll", "talker04")))
    assert alone.calibrate(visitors).thresholds and beside.calibrate(visitors).thresholds
    tests = np.array_split(visitors[0], 30)
    assert sum(beside.verify("buzzy", (test, 16000)).accepted for test in tests) <= 1
    for name in ("buzzy", "talker02", "talker03"):
        beside.remove(name)
    assert beside.verify("talker01", voice).threshold == pytest.approx(alone.verify("talker01", voice).threshold, abs=1)


def test_calibrating_on_few_voices_or_on_enrolled_ones_changes_nothing(model, corpus):
    recogniser, others = Recogniser(model), sorted((corpus / "audio/background").glob("*/*"))
    for count in (6, 12):
        with pytest.raises(AudioError, match="seems to hold only"):
            recogniser.calibrate(*others[:count] * 4)
    with pytest.raises(AudioError, match="sounds like 'talker02'"):
        recogniser.calibrate(*others, *files(corpus, "enroll", "talker02") * 3)
    assert not (model / "in-use").exists()


@pytest.mark.parametrize("system", ["robust", "baseline"])
def test_an_enrolment_of_two_voices_is_noticed(system, corpus, request, tmp_path):
    run = request.getfixturevalue("robust_run" if system == "robust" else "rooms_run")
    recogniser = Recogniser(shutil.copytree(run / "exp/models" / system, tmp_path / "model"))
    one, other = (files(corpus, "background", speaker) for speaker in ("other01", "other02"))
    assert "two voices" in " ".join(recogniser.enroll("both", *one, *other).remarks)
    recogniser.remove("both")
    assert recogniser.enroll("one", *one).remarks == []


def test_a_voice_that_is_enrolled_already_is_noticed(model, corpus):
    again = files(corpus, "enroll", "talker02")
    assert "sounds like 'talker02'" in farvoice("enroll", model, "twin", *again).stderr
    farvoice("remove", model, "twin")
    assert farvoice("enroll", "--replace", model, "talker02", *again).stderr == ""


@pytest.fixture
def stream(corpus, rng):
    """Three turns and a burst of noise, and where each turn ends."""
    parts = [np.zeros(16000)]
    for speaker in ("talker01", "talker03", "talker02"):
        parts += [samples(corpus, speaker), np.zeros(12000)]
    signal = np.concatenate([*parts, rng.standard_normal(16000) / 20, np.zeros(8000)])
    return np.round((signal + 4e-4 * rng.standard_normal(len(signal))) * 32768).astype("<i2"), np.cumsum(
        list(map(len, parts))
    )[1::2] / 16000


def test_listening_is_prompt_causal_and_blind_to_chunk_size(model, stream):
    (signal, ends), recogniser = stream, Recogniser(model)
    events = list(listen(recogniser, [signal], 16000))
    finals = [event for event in events if event.final]
    last = [[event for event in finals if event.end <= end][-1] for end in ends]
    assert [event.best for event in last] == ["talker01", "talker03", "talker02"]
    assert all(end - 0.3 < event.end and event.decided < end + 0.1 for event, end in zip(last, ends, strict=True))
    assert last[-1] == finals[-1] and len(finals) < len(events)
    assert max(event.decided - event.end for event in finals) <= 0.3
    for size in (7, 160, 4099):
        assert list(listen(recogniser, np.split(signal, range(size, len(signal), size)), 16000)) == events
    cut = round(last[1].decided * 16000)
    assert list(listen(recogniser, [signal[:cut]], 16000)) == events[: events.index(last[1]) + 1]


def test_listen_reads_raw_pcm_and_wav_of_unknown_length(model, stream, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.column_stack([stream[0], -stream[0]]), 16000, "PCM_24")
    wav = bytearray((tmp_path / "a.wav").read_bytes())
    wav[4:8] = wav[wav.index(b"data") + 4 : wav.index(b"data") + 8] = bytes(4)
    raw = farvoice("listen", model, input=stream[0].tobytes()).stdout
    assert raw == farvoice("listen", model, input=bytes(wav)).stdout
    assert json.loads(raw.splitlines()[-1]).keys() >= {"start", "end", "area", "speaker", "score", "final"}
    assert "standard input: cannot be read" in farvoice("listen", model, input=b"fLaC" + bytes(99), status=2).stderr


def test_a_listener_takes_pushed_chunks(model, stream):
    recogniser, signal = Recogniser(model), stream[0][:70000]
    listener = Listener(recogniser, 16000)
    events = [*listener.feed(signal[:0]), *listener.feed(signal[:30001]), *listener.feed(signal[30001:])]
    with pytest.raises(FarvoiceError, match="changes from 1 to 2 channels"):
        listener.feed(np.zeros((9, 2)))
    assert (last := listener.finish())[-1].final and events + last == list(listen(recogniser, [signal], 16000))
    with pytest.raises(FarvoiceError, match="has finished"):
        listener.feed(signal)


@pytest.mark.parametrize("hiss", [0, 10])
def test_listening_leaves_a_silent_channel_unless_it_is_asked_for(hiss, model, stream, rng):
    signal = stream[0][: round(stream[1][0] * 16000) + 8000]
    both = np.column_stack([rng.normal(0, hiss, len(signal)).astype("<i2"), signal])
    events = list(listen(Recogniser(model), [both], 16000))
    assert events[-1].best == "talker01" and events[0].start < 1.5
    assert list(listen(Recogniser(model), np.array_split(both, 301), 16000)) == events
    silent = farvoice("listen", model, "--channels", 2, "--channel", 0, input=both.tobytes())
    assert not silent.stdout and "no speech was heard" in silent.stderr
    with pytest.raises(FarvoiceError, match="no channel 2"):
        list(listen(Recogniser(model), [both], 16000, channel=2))


def test_listening_holds_memory_flat(model, stream):
    events, used = listen(Recogniser(model), itertools.repeat(stream[0]), 16000), []
    tracemalloc.start()
    for until in (60, 240):
        next(event for event in events if event.start > until)
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] < used[0] + 2e6
