"""Uncompressed samples, from their bytes to float32 with full scale at 1."""

import functools
import io

import numpy as np

from farvoice.errors import AudioError

# The bytes in one sample. s24-32le is ALSA's S24_LE: 24 bits in the lower three of four bytes.
ENCODINGS = {"s16le": 2, "s24le": 3, "s24-32le": 4, "s32le": 4, "f32le": 4, "f64le": 8, "u8": 1, "mulaw": 1, "alaw": 1}
_FROM_16_BITS, _FROM_32_BITS = np.float32(2.0**-15), np.float32(2.0**-31)


def check_finite(samples: np.ndarray) -> None:
    if not float(np.abs(samples).max(initial=0)) < 1e10:
        raise AudioError("holds samples that are NaN, infinite or absurdly large")


def truncated(stated_bytes: int, found_bytes: int) -> AudioError:
    return AudioError(f"truncated: the header promises {stated_bytes} bytes of audio, and {found_bytes} follow")


@functools.cache
def _byte_values(encoding: str) -> np.ndarray:
    """The sample that each of the 256 bytes stands for."""
    import soundfile

    subtype = {"u8": "PCM_U8", "mulaw": "ULAW", "alaw": "ALAW"}[encoding]
    every_byte = io.BytesIO(bytes(range(256)))
    return soundfile.read(every_byte, dtype="float32", samplerate=1, channels=1, subtype=subtype, format="RAW")[0]


def to_samples(data: bytes, encoding: str, channels: int) -> np.ndarray:
    """Frames x channels. Bytes after the last whole frame are left out."""
    width = ENCODINGS[encoding]
    count = len(data) // (width * channels) * channels
    if encoding == "s16le":
        samples = np.frombuffer(data, "<i2", count) * _FROM_16_BITS
    elif width == 1:
        samples = _byte_values(encoding)[np.frombuffer(data, np.uint8, count)]
    elif encoding.startswith("f"):
        check_finite(samples := np.frombuffer(data, f"<f{width}", count))
        samples = samples.astype(np.float32)
    else:  # Four bytes are read from the start of each sample. Of 24-bit samples, the shift discards the fourth.
        words = np.ndarray(count, "<i4", data + b"\0", strides=width)
        samples = (words if encoding == "s32le" else words << 8).astype(np.float32) * _FROM_32_BITS
    return samples.reshape(-1, channels)
