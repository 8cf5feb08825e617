"""FLAC, Ogg, AIFF, SPHERE and the other formats of corpora, which libsndfile opens much faster than FFmpeg does."""

import mmap
import os
import re
import shlex
from typing import BinaryIO

import numpy as np
import soundfile

from farvoice.audio import mp3
from farvoice.audio.encodings import check_finite
from farvoice.audio.sequential import SequentialReader
from farvoice.errors import AudioError

# How its formats begin. It is shown nothing else, since it would then look for a Macintosh resource file.
SIGNATURE = re.compile(
    rb"RIF[FX]....WAVE|RF64|riff|fLaC|OggS|FORM|NIST_1A|caff|\.snd|dns\.|Creative Voice| paf|fap |PVF1|2BIT|ALawSound",
    re.DOTALL,
)
# The same for IRCAM, in both byte orders, and for HTK. Raw samples could well begin so.
_WEAK_SIGNATURE = re.compile(rb"\x64\xa3[\0-\x07]\0|\0[\0-\x07]\xa3\x64|.{8}\0\x02\0\0", re.DOTALL)
_CUT_SHORT = re.compile(
    r"Junk after the last page|(SSND|riff|Riff size|Data Size) *: (?P<claimed>\d+) \(should be (?P<found>\d+)"
)
_NO_LENGTH = 1 << 62
_OGG_FIRST_PAGE = b"OggS\0\2"


class _Sound(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Or soundfile seeks after every read, which is slow in FLAC and spoils samples in MP3."""
        return False

    def seeks_exactly(self) -> bool:
        return super().seekable() and self.format not in ("OGG", "MP3")


def _open(file: BinaryIO) -> _Sound:
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    return _Sound(os.dup(file.fileno()))


class SndfileReader(SequentialReader):
    def __init__(self, file: BinaryIO, sound: _Sound) -> None:
        super().__init__(sound.samplerate, sound.channels)
        self.frames, self._file, self._sound = sound.frames, file, sound

    def stated_seconds(self) -> float:
        return self.frames / self.rate

    def _decode(self, frames: int) -> np.ndarray:
        samples = self._sound.read(frames, "float32", always_2d=True)
        if self._sound.subtype in ("FLOAT", "DOUBLE"):
            check_finite(samples)
        return samples

    def _rewind(self) -> None:
        self._sound.close()
        self._sound = _open(self._file)

    def _jump(self, frame: int) -> bool:
        return self._sound.seeks_exactly() and self._sound.seek(frame) == frame

    def read(self, span: range) -> np.ndarray:
        try:
            return super().read(span)
        except soundfile.LibsndfileError as error:
            raise AudioError(f"damaged or truncated: {error.error_string}") from None

    def close(self) -> None:
        self._sound.close()


def _check_sphere(head: bytes, size: int, name: str) -> None:
    if b"shorten" in head:
        raise AudioError(f"shorten-coded SPHERE; in wav.scp use: ID sph2pipe -f wav {shlex.quote(name)} |")
    fields = re.findall(rb"(?:sample_count|channel_count|sample_n_bytes) -(?:i|s\d) (\d{1,15})\s", head)
    if len(fields) == 3 and int(fields[0]) * int(fields[1]) * int(fields[2]) > size - 1024:
        raise AudioError("truncated: the SPHERE header promises more samples than the file holds")


def _has_several_streams(ogg: BinaryIO) -> bool:
    """As video has, and recordings that were joined. libsndfile would silently read only the first."""
    with mmap.mmap(ogg.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(_OGG_FIRST_PAGE, 1) > 0


def _is_mp3_of_stated_size(file: BinaryIO, head: bytes) -> bool:
    offset = mp3.audio_offset(head)
    stated = mp3.stated_bytes(os.pread(file.fileno(), 64, offset))
    return stated is not None and 0 <= os.fstat(file.fileno()).st_size - offset - stated <= mp3.MOST_TRAILING_BYTES


def open_sndfile(file: BinaryIO, head: bytes, name: str) -> SndfileReader | None:
    """Refuses a truncated file. Gives None for one whose format, codec or length libsndfile does not know."""
    if not (SIGNATURE.match(head) or _WEAK_SIGNATURE.match(head) or _is_mp3_of_stated_size(file, head)):
        return None
    if head.startswith(b"OggS") and _has_several_streams(file):
        return None
    if head.startswith(b"NIST_1A"):
        _check_sphere(head, os.fstat(file.fileno()).st_size, name)
    try:
        sound = _open(file)
    except soundfile.LibsndfileError:
        return None
    remarks = () if sound.format == "WAV" else _CUT_SHORT.finditer(sound.extra_info)
    if any(not remark["claimed"] or int(remark["claimed"]) > int(remark["found"]) for remark in remarks):
        sound.close()
        raise AudioError("truncated: the file ends in the middle of its audio")
    guessed_length = sound.format == "WAV" and sound.subtype.startswith("MPEG")
    if guessed_length or not 0 < sound.frames < _NO_LENGTH:
        sound.close()
        return None
    return SndfileReader(file, sound)
