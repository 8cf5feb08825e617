"""Utterance ids: making them from names, and finding the one that a trial list means by a path."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from farvoice.audio.files import EXTENSIONS
from farvoice.errors import FarvoiceError, some
from farvoice.names import canonical

_SEPARATORS = "-+!"  # in falling byte order


def as_id(name: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", "_", canonical(name).strip())


def id_prefixes(speakers: Iterable[str]) -> dict[str, str]:
    """What each speaker's utterance ids start with, so that they sort in speaker order, as Kaldi requires.

    That is the name and a hyphen. But `jean-zoo` would come after `jean-paul-1`, so beside jean-paul it is `jean+`.
    """
    ordered, prefixes = sorted(set(speakers)), {}
    for speaker, following in zip(ordered, [*ordered[1:], ""], strict=True):
        limit = following[len(speaker)] if following.startswith(speaker) else "~"
        prefixes[speaker] = speaker + next((mark for mark in _SEPARATORS if mark < limit), _SEPARATORS[-1])
    return prefixes


def without_extension(name: str) -> str:
    stem, extension = os.path.splitext(name)
    return stem if extension.lower() in EXTENSIONS else name


def _parts(name: str) -> list[str]:
    """The folders and the file's name, without an extension. A side of a call, such as `_A`, is written `-a`."""
    plain = re.sub(r"[-_]([AB])$|_([ab])$", lambda side: f"-{side[0][1].lower()}", without_extension(as_id(name)))
    return re.split(r"[/\\]", plain)


class _Index:
    def __init__(self, speaker_of: Mapping[str, str]) -> None:
        self._speaker_of, self._speakers = speaker_of, {name for key, name in speaker_of.items() if name != key}
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._after_speaker: dict[str, list[str]] = defaultdict(list)
        for key, speaker in speaker_of.items():
            spellings = {"-".join(_parts(key))}
            if key.startswith(tuple(speaker + mark for mark in _SEPARATORS + "_")):
                rest = "-".join(_parts(key[len(speaker) + 1 :]))
                self._after_speaker[rest].append(key)
                spellings.add(f"{speaker}-{rest}")
            for spelling in spellings:
                self._whole[spelling].append(key)

    def matches(self, name: str) -> Iterator[list[str]]:
        """The ids that fit the whole path, and then those that fit it without more and more of its folders."""
        parts = _parts(name)
        for first in range(len(parts)):
            ending = "-".join(parts[first:])
            named = self._speakers.intersection(parts[:first])  # ben/1.wav is never one of ana's
            # NIST leaves out side a, and CN-Celeb calls a speaker's model `id00800-enroll`.
            for spelling in dict.fromkeys([ending, f"{ending}-a", ending.removesuffix("-enroll")]):
                for index in (self._whole, self._after_speaker):
                    yield [key for key in index.get(spelling, ()) if not named or self._speaker_of[key] in named]


def match_ids(names: Iterable[str], speaker_of: Mapping[str, str]) -> dict[str, str]:
    """The id that each name means, among the keys of `speaker_of`. A name that means none is left out.

    A name is an id, or the path or name of the id's file. No two names are given the same id.
    """
    names = list(names)
    meant = {name: name for name in names if name in speaker_of}
    if len(meant) == len(names):
        return meant
    index, taken_by = _Index(speaker_of), dict(meant)
    for name in names:
        found = [] if name in meant else next(filter(None, index.matches(name)), [])
        if len(found) > 1:
            raise FarvoiceError(f"'{name}' could mean any of {some(found)}; write the id itself")
        if found and taken_by.get(found[0]) != found[0]:
            if (other := taken_by.setdefault(found[0], name)) != name:
                raise FarvoiceError(f"'{other}' and '{name}' would both mean {found[0]}")
            meant[name] = found[0]
    return meant
