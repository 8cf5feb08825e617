"""Audio as people really bring it."""

import io
import struct

import numpy as np
import pytest
import soundfile
import soxr
from helpers import encoded

from farvoice.audio.files import read_audio, write_audio
from farvoice.errors import FarvoiceError
from farvoice.features.cepstra import CepstraOptions
from farvoice.features.stream import Stream, StreamOptions
from farvoice.kaldi.datadir import Utterance
from farvoice.kaldi.utterances import read_utterances
from farvoice.kaldi.wavscp import anchor, files_of, name_entry
from farvoice.systems.frontend import FrontEnd
from farvoice.vad.energy import EnergyDetector

FRONT_END = FrontEnd([Stream(CepstraOptions(high_freq=3400), StreamOptions())], EnergyDetector())


def read(entry, *segments):
    utterances = [
        Utterance(f"utt{n}", "s", "r", *times, tables={"wav.scp": str(entry)})
        for n, times in enumerate(segments or [()])
    ]
    return [samples[:, 0] for _, samples, _ in sorted(read_utterances(utterances), key=lambda found: found[0].id)]


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "FLOAT"), ("FLAC", "PCM_16"), ("NIST", "PCM_16"), ("CAF", "PCM_16")],
)
def test_every_container_gives_the_same_samples_whatever_its_name(kind, subtype, speech, tmp_path):
    (tmp_path / "a.WAV").write_bytes(encoded(speech, kind, subtype))
    for entry in (tmp_path / "a.WAV", f"cat {tmp_path}/a.WAV |"):
        np.testing.assert_allclose(read(entry)[0], speech, atol=4e-5)


@pytest.mark.parametrize("length", [None, 0, 0xFFFFFFFF, 0x7FFFF000])
def test_a_pipe_gives_the_same_samples_whatever_its_header_claims(length, speech, tmp_path):
    data = bytearray(encoded(speech))
    if length is not None:
        data[4:8] = data[40:44] = struct.pack("<I", length)
    (tmp_path / "a.wav").write_bytes(data)
    np.testing.assert_allclose(read(f"cat {tmp_path}/a.wav |")[0], speech, atol=4e-5)


@pytest.mark.parametrize("tail", ["", "| cat"])
def test_a_pipe_that_dies_names_the_utterance_and_its_own_message(tail, speech, tmp_path):
    (tmp_path / "a.wav").write_bytes(encoded(speech))
    with pytest.raises(FarvoiceError, match=r"utt0.*status 3: disk on fire"):
        read(f"(head -c 9000 {tmp_path}/a.wav; echo disk on fire >&2; exit 3) {tail} |")


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        ("WAV", "PCM_16"),
        ("FLAC", "PCM_16"),
        ("NIST", "PCM_16"),
        ("OGG", "VORBIS"),
        ("AIFF", "PCM_16"),
        ("RF64", "PCM_16"),
        ("W64", "PCM_16"),
        ("AU", "PCM_16"),
        ("NIST", "ULAW"),
        ("MP3", "MPEG_LAYER_III"),
    ],
)
def test_truncated_files_are_errors(kind, subtype, speech, tmp_path):
    data = encoded(speech, kind, subtype)
    (tmp_path / "a").write_bytes(data)
    assert abs(len(read(tmp_path / "a")[0]) - len(speech)) < 1200
    (tmp_path / "a").write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(FarvoiceError, match=r"utt0.*truncated"):
        read(tmp_path / "a")


def test_shorten_shows_the_sph2pipe_line(tmp_path):
    (tmp_path / "a.sph").write_bytes(
        b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n".ljust(2000)
    )
    with pytest.raises(FarvoiceError, match=f"sph2pipe -f wav {tmp_path}/a.sph \\|"):
        read(tmp_path / "a.sph")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "cannot be read"),
        (b"<html>not found</html>", "cannot be read"),
        (encoded(np.array([0, np.nan]), subtype="FLOAT"), "NaN"),
        (encoded(np.zeros((9, 65))), "limit is 64"),
        (encoded(np.zeros(9), rate=10), "sample rate"),
    ],
    ids=range(5),
)
def test_unusable_audio_is_named(data, message, tmp_path):
    (tmp_path / "a.wav").write_bytes(data)
    with pytest.raises(FarvoiceError, match=f"a.wav.*{message}"):
        read_audio(tmp_path / "a.wav")


def test_an_utterance_past_the_limit_is_refused_before_it_is_read(tmp_path):
    size = 5 * 3600 * 16000 * 2
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(encoded(np.zeros(0))[:40] + struct.pack("<I", size))
        file.truncate(44 + size)
    with pytest.raises(FarvoiceError, match="limit of 4 hours"):
        read(tmp_path / "a.wav")
    assert len(read(tmp_path / "a.wav", (17000, 17001))[0]) == 16000


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_other_rates_give_nearly_the_same_features(rate, speech):
    ours = FRONT_END(FRONT_END.mono(soxr.resample(speech, 16000, rate)[:, None], rate))
    assert np.abs(ours.feats - FRONT_END(speech).feats)[ours.voiced, 1:].mean() < 0.1


def test_stereo_is_one_channel_not_an_average(speech):
    np.testing.assert_array_equal(FRONT_END.mono(np.column_stack([speech, -speech]), 16000), speech)
    np.testing.assert_array_equal(FRONT_END.mono(np.column_stack([0 * speech, speech]), 16000), speech)


@pytest.mark.parametrize(
    ("kind", "subtype"), [("WAV", "PCM_16"), ("FLAC", "PCM_16"), ("OGG", "VORBIS"), ("MP3", "MPEG_LAYER_III")]
)
def test_segments_in_any_order_and_overlap(kind, subtype, speech, rng, tmp_path):
    (tmp_path / "a").write_bytes(encoded(np.tile(speech, 2)[:40000], kind, subtype))
    whole = read(tmp_path / "a")[0]
    for _ in range(10):
        spans = np.sort(rng.choice(40000, (6, 2), replace=False))
        for (first, last), samples in zip(spans, read(tmp_path / "a", *spans / 16000), strict=True):
            np.testing.assert_array_equal(samples, whole[first:last])
    assert [len(samples) for samples in read(tmp_path / "a", (0, 1.001), (2, 2.505), (2, -1))] == [16016, 8000, 8000]
    for segment in ((2, 9), (7, -1)):
        with pytest.raises(FarvoiceError, match="past the end"):
            read(tmp_path / "a", segment)


@pytest.mark.parametrize(
    "name", ["a b.wav", 'it\'s "x".wav', "$(touch ran).wav", "x; touch ran |", "a.wav:12", "end ", "-", "说.wav"]
)
def test_a_name_is_only_a_name(name, speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / name, speech, 16000)
    assert (
        len(read(anchor(name_entry(tmp_path / name).strip()))[0]) == len(read_audio(tmp_path / name)[0]) == len(speech)
    )
    assert not (tmp_path / "ran").exists()


def test_loud_audio_is_written_with_one_gain(tmp_path):
    samples = np.column_stack([np.linspace(-3, 3, 100), np.linspace(-1, 1, 100)])
    write_audio(tmp_path / "a.wav", samples, 16000)
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav")[0], samples * 0.333, atol=1e-4)


@pytest.mark.parametrize("loud_first", [False, True])
@pytest.mark.parametrize("tagged", [False, True])
def test_an_mp3_without_its_length_is_read_to_the_end(loud_first, tagged, rng, tmp_path):
    parts = [rng.normal(0, 0.2, 16000), np.zeros(48000)]
    data = encoded(np.concatenate(parts if loud_first else parts[::-1]), "MP3", "MPEG_LAYER_III")
    before, after = (b"ID3\3\0\0\0\3\0\0" + bytes(3 << 14), b"TAG" + bytes(125)) if tagged else (b"", bytes(3000))
    (tmp_path / "a.mp3").write_bytes(before + data[data.index(data[:2], 100) :] + after)
    assert 64000 <= len(read_audio(tmp_path / "a.mp3")[0]) == len(read(f"cat {tmp_path}/a.mp3 |")[0]) < 66000


def test_a_command_is_the_same_with_and_without_a_shell(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(encoded(speech))
    (tmp_path / "no-shebang").write_text("cat a.wav")
    (tmp_path / "no-shebang").chmod(0o755)
    entries = [anchor(f"{command} |") for command in ("cat a.wav", "cat a.w*", "exec cat a.wav", "./no-shebang x")]
    monkeypatch.chdir("/")
    for entry in entries:
        np.testing.assert_allclose(read(entry)[0], speech, atol=4e-5)
    assert files_of(entries[0]) == [str(tmp_path / "a.wav")]
    with pytest.raises(FarvoiceError, match="no-such-program: command not found"):
        read("no-such-program a.wav |")


def test_plain_wav_is_read_as_libsndfile_reads_it(rng, tmp_path):
    data = encoded(rng.uniform(-1, 1, (999, 3)))
    notes = b"LIST" + struct.pack("<I", 5001) + b"INFO" + bytes(4998)
    (tmp_path / "a.wav").write_bytes(data[:36] + notes + data[36:] + notes)
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav")[0], soundfile.read(io.BytesIO(data))[0])


def test_segments_of_a_format_that_cannot_seek(speech, tmp_path):
    (tmp_path / "a.wav").write_bytes(encoded(speech, subtype="GSM610"))
    np.testing.assert_array_equal(read(tmp_path / "a.wav", (0.5, 1))[0], read(tmp_path / "a.wav")[0][8000:16000])


def test_an_ordinary_mp3_is_read_quietly_and_to_its_exact_length(speech, tmp_path, capfd):
    (tmp_path / "a.mp3").write_bytes(
        b"ID3\3\0\0\0\3\0\5" + bytes((3 << 14) + 5) + encoded(speech, "MP3", "MPEG_LAYER_III")
    )
    assert len(read_audio(tmp_path / "a.mp3")[0]) == len(speech)
    assert not capfd.readouterr().err
