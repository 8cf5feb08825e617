"""Audio as the API takes it, and the choice of its channel."""

import io
import os
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.signal
from helpers import call, encoded

from farvoice.audio.channels import ChannelChoice, choose_channel
from farvoice.audio.samples import load, open_audio
from farvoice.corpora import toy
from farvoice.errors import AudioError


def test_every_kind_of_argument_gives_the_same_samples(speech, tmp_path, monkeypatch):
    (path := tmp_path / "a.flac").write_bytes(data := encoded(speech, "FLAC"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    reading, writing = os.pipe()
    os.write(writing, encoded(speech[:9000]))
    os.close(writing)
    np.testing.assert_array_equal(load(f"/dev/fd/{reading}")[0][:, 0], speech[:9000])
    os.close(reading)
    with path.open("rb") as file:
        for audio in (path, str(path), "-", data, io.BytesIO(data), file, (speech, 16000), (list(speech), 16000.0)):
            samples, rate = load(audio)
            np.testing.assert_array_equal(samples, speech[:, None])
            assert (samples.dtype, rate) == (np.float32, 16000)


@pytest.mark.parametrize("kind", ["i1", "u1", "<i2", ">i2", "u2", "i4", "u4"])
def test_integers_span_the_range_of_their_type(kind):
    limits = np.iinfo(kind)
    middle = (limits.min + limits.max + 1) // 2
    values = np.array([limits.min, middle, (middle + limits.max + 1) // 2], kind)
    assert load((values, 8000))[0][:, 0].tolist() == [-1, 0, 0.5]


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        ((np.arange(9), 16000), "int64 have no known full scale"),
        ((np.arange(9, dtype=np.int32), 16000), "hold 16-bit values"),
        ((np.zeros((2, 16000)), 16000), "frames x channels"),
        ((np.array([np.nan]), 16000), "NaN"),
        ((16000, np.zeros(9)), "as the rate"),
        ((np.zeros(9), "16000"), "as the rate"),
        (([[1.0], [1.0, 2.0]], 16000), "not an array"),
        (np.zeros(9), "not ndarray"),
        (None, "not NoneType"),
        (io.StringIO(), "binary mode"),
        ("a\0b", "NUL"),
        (b"", "empty"),
    ],
)
def test_a_wrong_argument_is_our_error(audio, message):
    with pytest.raises(AudioError, match=message):
        load(audio)


def test_a_missing_file_and_closed_input(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "gone.wav")
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(AudioError, match="standard input is closed"):
        load("-")


@pytest.mark.parametrize(("words", "status"), [("--help >&-", 0), ("no-such-command 2>&-", 2)])
def test_closed_output_gives_only_the_exit_status(words, status):
    assert not call("bash", "-c", f'"$0" -m farvoice {words}', sys.executable, status=status).stdout


@pytest.mark.parametrize(("kind", "subtype"), [("WAV", "PCM_16"), ("FLAC", "PCM_16"), ("WAV", "GSM610")])
def test_blocks_are_even_and_can_be_read_again(kind, subtype, speech):
    with open_audio(encoded(speech[:32000], kind, subtype)) as clip:
        whole = clip.read()
        for seconds, count in [(2, 1), (1.999, 2), (0.3, 7)]:
            blocks = list(clip.blocks(seconds))
            np.testing.assert_array_equal(np.concatenate(blocks), whole)
            assert len(blocks) == count and np.ptp([len(block) for block in blocks]) <= 1


def test_blocks_need_little_memory(tmp_path):
    (tmp_path / "a.flac").write_bytes(encoded(np.zeros((16000 * 120, 2), np.int16), "FLAC"))
    tracemalloc.start()
    with open_audio(tmp_path / "a.flac") as clip:
        choose_channel(clip.blocks(1), clip.rate)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6  # the samples take 15 MB


def choice(*channels, **more):
    return choose_channel(np.array_split(np.column_stack(channels), 2), 16000, **more)


def test_a_silent_channel_is_chosen_only_when_it_is_stated(speech, rng):
    click, time = np.r_[0.9, np.zeros(len(speech) - 1)], np.arange(len(speech)) / 16000
    hiss, hum = rng.normal(0, 0.003, len(speech)), 0.02 * np.sin(2 * np.pi * 50 * time)
    for dead in (0 * speech, 0 * speech + 0.3, click, hiss, hum, speech / 1000):
        assert choice(dead, speech) == choice(dead, speech, dead, preferred=2) == ChannelChoice(1)
        assert choice(dead, speech, stated=0) == ChannelChoice(0)
    assert choice(0 * speech, 0 * speech) == ChannelChoice(0)
    with pytest.raises(AudioError, match="has no channel 2; its channels are 0 to 1"):
        choice(speech, speech, stated=2)


def test_another_talker_is_reported_and_another_microphone_is_not(speech, rng):
    other = np.resize(toy.speak(toy.prompts(0)[-1], toy.lexicon(0), 0), len(speech))
    first, second = np.r_[speech, 0 * other], np.r_[0 * speech, other]
    assert choice(first, second) == choice(first + second / 8, second + first / 8) == ChannelChoice(0, (1,))
    assert "channel 1 holds different sound" in choice(first, second).remark
    response = np.r_[1, rng.normal(0, 0.05, 4000) * np.exp(-np.arange(4000) / 700)]
    for same in (-speech, speech / 10, scipy.signal.fftconvolve(speech, response)[: len(speech)]):
        assert choice(speech, same) == ChannelChoice(0)
        assert choice(speech, same, preferred=1) == ChannelChoice(1)
