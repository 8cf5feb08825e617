"""Speakers' names: when two are the same, and which are allowed."""

import re
import unicodedata

from farvoice.errors import FarvoiceError

UNKNOWN = "unknown"  # the answer for a stranger; in a meeting they are unknown-1, unknown-2 and so on
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"  # invisible, but part of Persian and Indic spelling
_RESERVED = re.compile(rf"<*{UNKNOWN}(-\d+)?>*")


def canonical(name: str) -> str:
    """One spelling of a name whose accents may be composed, as keyboards type them, or decomposed, as macOS may."""
    return unicodedata.normalize("NFC", name)


def check_name(name: str) -> None:
    if not isinstance(name, str):
        raise FarvoiceError(f"a speaker's name must be text, not {name!r}")
    visible = "".join(" " if unicodedata.category(c) == "Zs" else c for c in name if c not in _JOINERS)
    if not visible or visible != visible.strip() or not visible.isprintable():
        raise FarvoiceError(f"{name!r} cannot be a speaker's name: it must be printable, with no space at either end")
    if _RESERVED.fullmatch(unicodedata.normalize("NFKC", visible).casefold()):
        raise FarvoiceError(f"{name!r} cannot be a speaker's name: that is what farvoice calls a stranger")
