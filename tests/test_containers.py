"""What phones, browsers, cameras and recorders write: as files, and on a pipe."""

import contextlib
import io
import os
import random
import struct
import sys

import av
import numpy as np
import pytest
import scipy.io
import scipy.signal
import soundfile
import soxr
from helpers import call, compressed, encoded

from farvoice.audio import ffmpeg
from farvoice.audio.files import Recording
from farvoice.audio.samples import load, open_audio
from farvoice.audio.stream import AudioStream
from farvoice.errors import AudioError

KINDS = {
    "m4a": ("ipod", "aac", 44100, {}),
    "m4a with its index first": ("ipod", "aac", 16000, {"movflags": "faststart"}),
    "fragmented mp4": ("mp4", "aac", 48000, {"movflags": "empty_moov", "frag_duration": "200000"}),
    "alac": ("ipod", "alac", 16000, {}),
    "aac": ("adts", "aac", 16000, {}),
    "webm": ("webm", "libopus", 48000, {}),
    "live webm": ("webm", "libopus", 48000, {"live": "1"}),
    "opus": ("ogg", "libopus", 48000, {}),
    "mp3": ("mp3", "libmp3lame", 44100, {}),
    "bare mp3": ("mp3", "libmp3lame", 16000, {"write_xing": "0", "id3v2_version": "0"}),
    "wma": ("asf", "wmav2", 16000, {}),
    "flac": ("flac", "flac", 16000, {}),
    "adpcm wav": ("wav", "adpcm_ima_wav", 16000, {}),
    "mov video": ("mov", "aac", 16000, {"video": True}),
    "mkv video": ("matroska", "libopus", 48000, {"video": True}),
    "avi video": ("avi", "libmp3lame", 16000, {"video": True}),
    "transport stream": ("mpegts", "aac", 48000, {"video": True}),
}

AMR = [(b"#!AMR\n", 8000, (b"\x3c", 31), b"\x44"), (b"#!AMR-WB\n", 16000, (b"\x14", 32), b"\x4c")]


def made(kind, samples):
    container, codec, rate, options = KINDS[kind]
    return compressed(samples, container, codec, rate, **options)


class Trickle(io.RawIOBase):
    """A pipe that gives a few hundred bytes at a time."""

    def __init__(self, data):
        self.data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[:501])


def stream_of(data, encoding="s16le", channels=1):
    return AudioStream(io.BufferedReader(Trickle(data)), 16000, channels, encoding)


def piped(data, *more):
    stream = stream_of(data, *more)
    return np.concatenate(list(stream)), stream.rate


def assert_sounds_like(found, speech):
    """Lossy codecs delay, pad and reshape the wave, but keep its loudness from moment to moment."""
    samples = soxr.resample(found[0][:, 0], found[1], 16000)
    assert abs(len(samples) - len(speech)) < 3000
    ours, original = (np.sqrt(np.convolve(x**2, np.ones(400), "same")) for x in (samples, speech))
    match = scipy.signal.correlate(ours, original).max() / np.linalg.norm(ours) / np.linalg.norm(original)
    assert match > 0.97 and 0.6 < samples.std() / speech.std() < 1.2


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_is_read_from_a_file_and_from_a_pipe(kind, speech, capfd):
    data = made(kind, speech)
    assert_sounds_like(load(data), speech)
    assert_sounds_like(piped(data), speech)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("kind", ["live webm", "opus", "bare mp3", "aac", "fragmented mp4", "flac"])
def test_a_compressed_stream_is_decoded_as_it_arrives(kind, speech):
    source, seconds = Trickle(data := made(kind, np.tile(speech, 8))), 0
    for chunk in (stream := AudioStream(io.BufferedReader(source), 16000, 1, "s16le")):
        if (seconds := seconds + len(chunk) / stream.rate) > 3:
            break
    assert source.data.tell() < len(data) / 3


@pytest.mark.parametrize("kind", ["mp3", "bare mp3", "aac"])
def test_a_broadcast_joined_in_the_middle_is_not_taken_for_samples(kind, speech):
    data = made(kind, np.tile(speech, 2))
    for start in range(1000, 3000, 333):
        samples, rate = piped(data[start:])
        assert 1.5 < len(samples) / rate / (len(speech) / 16000) < 2.1


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "PCM_U8", "ULAW", "ALAW"])
def test_uncompressed_samples_are_those_of_libsndfile(subtype, rng):
    encoding = {"FLOAT": "f32le", "DOUBLE": "f64le", "PCM_U8": "u8", "ULAW": "mulaw", "ALAW": "alaw"}
    samples = rng.uniform(-1, 1, (3001, 3))
    for kind in ("WAV", "WAVEX"):
        expected = soundfile.read(io.BytesIO(data := encoded(samples, kind, subtype)), dtype="float32")[0]
        np.testing.assert_array_equal(load(data)[0], expected)
        np.testing.assert_array_equal(piped(data)[0], expected)
    raw = piped(encoded(samples, "RAW", subtype), encoding.get(subtype, f"s{subtype[4:]}le"), 3)
    np.testing.assert_array_equal(raw[0], expected)


@pytest.mark.parametrize("level", [0, 1, 3, 300, 20000])
def test_raw_samples_that_begin_like_mp3_stay_raw(level, rng):
    for first in (-1, -1025, -3073, -3585):  # the bytes FF FF, FF FB, FF F3 and FF F1
        samples = np.r_[first, rng.normal(0, level, 4000).clip(-32768, 32767)].astype("<i2")
        np.testing.assert_array_equal(piped(samples.tobytes())[0][:, 0], samples / 32768)


@pytest.mark.parametrize(("signature", "rate", "speech_frame", "comfort_noise"), AMR)
def test_amr_keeps_its_pauses(signature, rate, speech_frame, comfort_noise, rng):
    """PyAV cannot write AMR, but any bits after a frame's first byte are some sound."""
    sound = b"".join(speech_frame[0] + rng.bytes(speech_frame[1]) for _ in range(25))
    pause = comfort_noise + bytes(5) + b"\x7c" * 49  # then frames with no data
    for read in (load, piped):
        samples, found_rate = read(signature + sound + pause + sound)
        assert (found_rate, len(samples)) == (rate, 2 * rate)
        assert [part.any() for part in np.split(samples, 4)] == [True, False, False, True]


def wav_header(length, bits=16, width=2):
    layout = struct.pack("<IHHIIHH", 16, 1, 1, 16000, 16000 * width, width, bits)
    return b"RIFF\xff\xff\xff\xffWAVEfmt " + layout + b"data" + struct.pack("<I", length)


@pytest.mark.parametrize("top_byte", [0, 0xFF])
def test_arecords_24_bits_in_four_bytes(top_byte, speech):
    words = (speech * 2**23).astype("<i4").view("<u4") & (top_byte << 24 | 0xFFFFFF)
    data = wav_header(1 << 31, 24, 4) + words.tobytes()
    for samples, _ in (load(data), piped(data), piped(words.tobytes(), "s24-32le")):
        np.testing.assert_array_equal(samples[:, 0], speech)


def test_wav_goes_on_past_the_placeholder_for_its_length(tmp_path):
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(wav_header(0x7FFFF000, 64, 8).replace(b"\x10\0\0\0\1", b"\x10\0\0\0\3"))
        file.truncate(44 + (1 << 31) + 80000)
    with contextlib.closing(Recording((tmp_path / "a.wav").open("rb"), "a.wav")) as recording:
        assert recording.frames == (1 << 28) + 10000


def test_a_stream_goes_on_past_the_placeholder_and_explains_arecords_end(monkeypatch):
    monkeypatch.setattr("farvoice.audio.stream._ARECORD_LIMIT", 1 << 18)
    monkeypatch.setattr("farvoice.audio.wav._NEAR_2_GIB", [1 << 18])
    assert len(piped(wav_header(1 << 18) + bytes(1 << 19))[0]) == 1 << 18
    with pytest.raises(AudioError, match="arecord -t raw"):
        piped(wav_header(1 << 18) + bytes(1 << 18))


def test_files_that_follow_each_other_are_all_heard(speech):
    np.testing.assert_array_equal(piped(encoded(speech) * 2)[0][:, 0], np.tile(speech, 2))
    with pytest.raises(AudioError, match="another WAV file follows"):
        piped(encoded(speech) + encoded(speech, rate=8000))
    for joined in (made("mp3", speech) + made("bare mp3", speech), made("opus", speech) + made("opus", speech)):
        for samples, rate in (load(joined), piped(joined)):
            assert len(samples) / rate == pytest.approx(len(speech) / 8000, abs=0.25)


def test_whole_files_without_an_end_mark_or_a_length(speech):
    flac = bytearray(encoded(speech, "FLAC"))
    flac[22:42] = bytes(20)  # the count of samples, and their checksum
    np.testing.assert_array_equal(load(bytes(flac))[0][:, 0], speech)
    with pytest.raises(AudioError, match="truncated"):
        load(bytes(flac[:-1000]))
    for subtype in ("OPUS", "VORBIS"):
        ogg = encoded(np.tile(speech, 3), "OGG", subtype)
        assert len(load(ogg[: ogg.rindex(b"OggS")])[0]) > 2 * len(speech)


@pytest.mark.parametrize(
    "kind", ["m4a", "m4a with its index first", "webm", "mp3", "flac", "mov video", "mkv video", "wma", "adpcm wav"]
)
def test_a_truncated_file_is_an_error(kind, speech):
    data = made(kind, speech)
    for read in [load] if kind == "adpcm wav" else [load, piped]:
        with pytest.raises(AudioError, match="truncated"):
            read(data[: len(data) * 2 // 3])


def test_a_pipe_that_dies_is_an_error(speech):
    with pytest.raises(AudioError, match="standard input: truncated"):
        piped(encoded(speech)[:9000])


def test_an_interrupt_reaches_the_caller_through_the_decoder(speech, capfd):
    data = io.BytesIO(made("aac", speech)[:6000])

    def read(size):
        if chunk := data.read(size):
            return chunk
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(ffmpeg.decode(ffmpeg.Source(read), live=True))
    assert not capfd.readouterr().err


def test_a_long_compressed_file_is_read_in_blocks_again_and_again(speech, monkeypatch):
    whole = load(data := made("m4a", speech))[0]
    monkeypatch.setattr(ffmpeg, "_MOST_KEPT", 5000)
    with open_audio(data) as clip:
        for seconds in (0.1, 1, 9):
            np.testing.assert_array_equal(np.concatenate(list(clip.blocks(seconds))), whole)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"),
        ("list.ffconcat", "ffconcat version 1.0\nfile other.aac\n"),
        ("concat:other.aac", "not audio"),
        ("file:other.aac", "not audio"),
    ],
)
def test_neither_a_name_nor_a_playlist_opens_another_file(name, text, speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.aac").write_bytes(made("aac", speech))
    (tmp_path / name).write_text(text.format(tmp_path / "other.aac"))
    with av.open(name) as unguarded:
        assert unguarded.streams.audio
    with pytest.raises(AudioError, match="cannot be read"):
        load(name)


def test_a_reference_movie_does_not_open_the_file_that_it_names(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mov").write_bytes(movie := compressed(speech, "mov", "aac", 16000))
    path = b"disk:other.mov"
    alias = bytes(10) + b"\4disk".ljust(40, b"\0") + bytes(80) + struct.pack(">hh", 1, 1) + bytes(16)
    alias = b"alis" + bytes(4) + alias + struct.pack(">hh", 2, len(path)) + path + struct.pack(">hh", -1, 0)
    index = bytearray(movie[movie.rindex(b"moov") - 4 :])
    entry = index.index(b"dref") + 12
    index[entry : entry + 12] = struct.pack(">I", len(alias) + 4) + alias
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        at = index.index(box) - 4
        struct.pack_into(">I", index, at, struct.unpack_from(">I", index, at)[0] + len(alias) - 8)
    (tmp_path / "reference.mov").write_bytes(movie[: movie.index(b"wide") - 4] + index)
    with av.open(str(tmp_path / "reference.mov"), options={"enable_drefs": "1"}) as unguarded:
        assert list(unguarded.decode(audio=0))
    with pytest.raises(AudioError):
        load("reference.mov")


@pytest.mark.parametrize("version", ["4", "5"])
def test_a_matlab_file_is_refused_by_name(version, speech, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"fs": 48000.0, "h_air": speech.astype(float)}, format=version)
    with pytest.raises(AudioError, match="MATLAB"):
        load(tmp_path / "a.mat")


def test_a_video_without_sound_says_so():
    with pytest.raises(AudioError, match="no sound track"):
        load(compressed(np.zeros(16000), "mov", None, 16000, video=True))


@pytest.mark.parametrize(
    "kind", ["HTK", "IRCAM", "VOC", "PAF", "AIFF", "AU", "W64", "RF64", "CAF", "PVF", "AVR", "SVX"]
)
def test_the_rarer_formats_of_libsndfile(kind, speech):
    np.testing.assert_allclose(load(encoded(speech, kind))[0][:, 0], speech, atol=4e-5)


def test_plain_corpora_do_not_load_pyav(speech, tmp_path):
    for kind, subtype in [("WAV", "PCM_24"), ("FLAC", "PCM_16"), ("OGG", "VORBIS"), ("MP3", None), ("RAW", "PCM_16")]:
        (tmp_path / kind).write_bytes(encoded(speech, kind, subtype))
    program = """
import sys
from farvoice.audio import samples, stream
[samples.load(name) for name in ("WAV", "FLAC", "OGG", "MP3")]
[list(stream.AudioStream(open(name, "rb"), 16000, 1, "s16le")) for name in ("WAV", "RAW")]
assert "av" not in sys.modules"""
    call(sys.executable, "-c", program, cwd=tmp_path, env={"PYTHONPATH": os.pathsep.join(sys.path)})


@pytest.mark.parametrize("kind", ["m4a", "webm", "mp3", "aac", "opus"])
def test_damaged_files_are_read_or_give_our_error(kind, speech, request, capfd):
    clean, rng = made(kind, speech[:8000]), random.Random(kind)
    for _ in range(request.config.getoption("--fuzz") // 20):
        data = bytearray(clean)
        for _ in range(rng.randint(1, 6)):
            data[rng.choice([1, -1]) * rng.randrange(900)] = rng.randrange(256)
        for read in (load, piped):
            with contextlib.suppress(AudioError):
                assert np.isfinite(read(bytes(data))[0]).all()
    assert "Traceback" not in capfd.readouterr().err
