"""The model directory under a running recogniser: changes, damage, names, threads, and the forms of audio."""

import io
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from helpers import farvoice, replace_array

from farvoice import (
    AlreadyEnrolledError,
    AudioError,
    DamagedModelError,
    FarvoiceError,
    Recogniser,
    UnknownSpeakerError,
)


@pytest.fixture
def model(robust_run, tmp_path):
    return shutil.copytree(robust_run / "exp/models/robust", tmp_path / "model")


@pytest.fixture(scope="module")
def voice(corpus):
    def voice(number, part="test"):
        files = sorted((corpus / f"audio/{part}/talker0{number}").iterdir())
        return np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files]), 16000

    return voice


def test_a_running_recogniser_sees_a_name_pass_to_another_voice(model, voice):
    running, other = Recogniser(model), Recogniser(model)
    for number in (4, 1, 4):
        other.remove("talker01")
        other.enroll("talker01", voice(number, "enroll"))
        assert running.identify(voice(number)).speaker == "talker01"
        assert running.identify(voice(5 - number)).speaker is None
        assert not running.verify("talker01", voice(5 - number)).accepted


def test_verifying_does_not_depend_on_who_else_is_enrolled(model, voice):
    recogniser = Recogniser(model)
    before = recogniser.verify("talker01", voice(1))
    recogniser.enroll("twin", voice(1, "enroll"))
    recogniser.remove("talker02")
    assert recogniser.verify("talker01", voice(1)) == before


def test_each_kind_of_mistake_has_its_error(model, voice):
    recogniser = Recogniser(model)
    for error, call in [
        (UnknownSpeakerError, lambda: recogniser.verify("nobody", voice(1))),
        (UnknownSpeakerError, lambda: recogniser.remove("nobody")),
        (AlreadyEnrolledError, lambda: recogniser.enroll("talker01", voice(1))),
        (AudioError, lambda: recogniser.identify(b"not audio")),
        (AudioError, lambda: recogniser.enroll("mute", (np.zeros(80000), 16000))),
        (FarvoiceError, lambda: recogniser.verify(7, voice(1))),
        (FarvoiceError, lambda: recogniser.verify("talker01", voice(1), false_accept=None)),
        (FarvoiceError, lambda: recogniser.identify(voice(1), channel="left")),
        (FarvoiceError, lambda: recogniser.identify()),
        (FarvoiceError, lambda: Recogniser(None)),
    ]:
        with pytest.raises(error):
            call()
    assert not (model / "in-use").exists()


@pytest.mark.parametrize("name", ["calibration.npz", "model.npz", "model.json", "speakers"])
def test_a_missing_file_is_a_damaged_model(name, model, voice):
    (running := Recogniser(model)).identify(voice(4))
    (model / name).rename(model / "elsewhere")
    with pytest.raises(DamagedModelError, match=name):
        running.identify(voice(4))


@pytest.mark.parametrize("name", ["calibration.npz", "model.npz"])
def test_an_edited_array_is_a_damaged_model(name, model, voice):
    replace_array(model / name, "1.npy", lambda array: array * 0.5)
    with pytest.raises(DamagedModelError, match=name):
        Recogniser(model).identify(voice(4))


def test_one_damaged_speaker_is_named_and_blocks_nobody(model, voice, corpus):
    [file] = model.glob("speakers/*talker02*")
    file.write_bytes(b"")
    done = farvoice("identify", "--closed-set", model, corpus / "audio/test/talker01/test01.wav")
    assert ": talker01\n" in done.stdout and "'talker02' is damaged" in done.stderr
    assert "'talker02' is damaged" in farvoice("list", model).stderr
    recogniser = Recogniser(model)
    assert recogniser.verify("talker01", voice(1)).accepted
    with pytest.raises(DamagedModelError, match="talker02"):
        recogniser.verify("talker02", voice(2))
    recogniser.enroll("talker02", voice(2, "enroll"), replace=True)
    assert recogniser.identify(voice(2)).remarks == []


def test_names(model, voice):
    recogniser, valid = (
        Recogniser(model),
        ["Jose\u0301", "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627", "山田\u3000太郎", "長" * 99],
    )
    short = voice(4)[0][:96000], 16000
    for name in valid:
        recogniser.enroll(name, short)
    assert set(recogniser.speakers()) == {"talker01", "talker02", "talker03", "Jos\u00e9", *valid[1:]}
    with pytest.raises(AlreadyEnrolledError):
        recogniser.enroll("Jos\u00e9", short)
    for name in ("Unknown", "UNKNOWN-12", "<unknown>", "un\u200cknown", "", " ana", "a\nb", "\u202eana", "\u3000"):
        with pytest.raises(FarvoiceError, match="cannot be a speaker's name"):
            recogniser.enroll(name, short)


def test_threads_share_a_recogniser(model, voice):
    recogniser, clips = Recogniser(model), {n: (voice(n)[0][:64000], 16000) for n in (1, 2, 3)}
    expected = {n: recogniser.verify(f"talker0{n}", clip) for n, clip in clips.items()}

    def work(turn):
        if turn % 4 == 0:
            recogniser.enroll(f"guest{turn}", (voice(4)[0][:96000], 16000))
            recogniser.remove(f"guest{turn}")
        else:
            assert recogniser.identify(clips[turn % 4]).ranking[0][0] == f"talker0{turn % 4}"
            assert recogniser.verify(f"talker0{turn % 4}", clips[turn % 4]) == expected[turn % 4]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(32)))
    assert len(recogniser.speakers()) == 3


def test_bytes_file_objects_and_channels(model, voice):
    recogniser, (first, _), (second, _) = Recogniser(model), voice(1), voice(2)
    call = np.column_stack([first[:96000], second[:96000]])
    soundfile.write(file := io.BytesIO(), call, 16000, "FLOAT", format="WAV")
    found = recogniser.identify(file.getvalue())
    assert found.speaker == "talker01" and "channel 1 holds different sound" in found.remarks[0]
    assert recogniser.identify(io.BytesIO(file.getvalue()), channel=1).speaker == "talker02"
    assert recogniser.identify((call * [0, 1], 16000)).speaker == "talker02"


def test_one_bad_file_does_not_stop_a_batch(model, corpus, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    good = corpus / "audio/test/talker01/test01.wav"
    done = farvoice("identify", "--json", model, tmp_path / "bad.wav", good, tmp_path / "absent.wav", good, status=2)
    assert len(done.stdout.splitlines()) == 2 and "bad.wav" in done.stderr and "absent.wav" in done.stderr


def test_memory_does_not_grow_with_the_recording(model, voice, tmp_path, monkeypatch):
    monkeypatch.setattr("farvoice.live.takes.BLOCK_SECONDS", 15.0)
    recogniser, peaks = Recogniser(model), []
    recogniser.identify(voice(1))
    for seconds in (30, 150):
        soundfile.write(file := tmp_path / "long.wav", np.resize(voice(4)[0], seconds * 16000), 16000)
        tracemalloc.start()
        recogniser.enroll("long", file, replace=True)
        assert recogniser.identify(file).speaker == "long"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 3e6
