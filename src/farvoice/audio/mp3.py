"""The size that an MP3 states for itself. Without one, libsndfile guesses its length and silently stops there."""

import re

_XING_HEADER = re.compile(rb"\xff[\xe0-\xff].{11,36}?(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)
MOST_TRAILING_BYTES = 512  # for a tag after the audio


def audio_offset(head: bytes) -> int:
    """Where the audio begins, after any ID3 tag, whose length is written in bytes of seven bits."""
    return 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1])) if head.startswith(b"ID3") else 0


def stated_bytes(first_frame: bytes) -> int | None:
    """Of the audio, if its first frame is a Xing or Info header."""
    header = _XING_HEADER.match(first_frame)
    return int.from_bytes(header[1]) if header else None
