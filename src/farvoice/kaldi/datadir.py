"""Kaldi data directories, as lists of utterances.

Reading is lenient about form (line ends, order, blank lines, a missing spk2utt) and strict about content.
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import NoReturn

from farvoice.errors import FarvoiceError, naming, some
from farvoice.files import parse_number, read_lines, write_lines
from farvoice.names import canonical

Keyed = dict[str, tuple[int, str]]
_TABLE = re.compile(r"wav\.scp|feats\.scp|xvector\.scp|vad\.scp|cmvn\.scp|text|segments|(utt|spk|reco)2\w+")
_COMPLETE = ("wav.scp", "feats.scp", "vad.scp")  # must cover every utterance; text and the rest may have gaps
USED_CHANNEL = "reco2used_channel"  # the only channel that is read from a recording, counted from 0


@dataclass(slots=True)  # not frozen, which makes a long list slow to build
class Utterance:
    id: str
    speaker: str
    recording: str
    start: float = 0.0
    end: float = -1.0  # seconds; -1 is the end of the recording
    tables: dict[str, str] = field(default_factory=dict)  # its value in wav.scp, text, utt2area, spk2gender, ...

    def having(self, tables: dict[str, str]) -> "Utterance":
        return replace(self, tables=self.tables | tables)

    @property
    def cost(self) -> float:
        """In proportion to its length, where known; for sharing work between jobs."""
        return float(self.tables.get("utt2num_frames") or self.tables.get("utt2dur") or 1)


def _lists_speakers(table: str) -> bool:
    return table == "cmvn.scp" or table.startswith("spk2")


@functools.cache
def _key_of(table: str) -> Callable[[Utterance], str]:
    """Gives the id under which `table` lists an utterance's value."""
    if table == "wav.scp" or table.startswith("reco2"):
        return attrgetter("recording")
    return attrgetter("speaker" if _lists_speakers(table) else "id")


def _refuse(problem: str) -> NoReturn:
    raise FarvoiceError(problem)


def read_keyed(path: Path, repeated: Callable[[str], None] = _refuse) -> Keyed:
    """A `key value` file, as key: (line number, value). A line that is repeated exactly goes to `repeated`."""
    table: Keyed = {}
    for number, line in read_lines(path):
        key, *rest = line.split(None, 1)
        value = rest[0] if rest else ""
        if key in table:
            (repeated if table[key][1] == value else _refuse)(
                f"{path}:{number}: the key '{key}' is already on line {table[key][0]}"
            )
        elif not value and path.name != "text":
            raise FarvoiceError(f"{path}:{number}: expected an id and a value separated by a space, found '{line}'")
        else:
            table[key] = number, value
    return table


def check_segment(start: float, end: float) -> None:
    if start < 0 or (end <= start and end != -1):
        raise FarvoiceError(f"the segment from {start:g} to {end:g} s is reversed, empty or before the start")


def _parse_segment(value: str) -> tuple[str, float, float]:
    fields = value.split()
    if len(fields) != 3:
        raise FarvoiceError("expected 'utterance recording start end'")
    start, end = map(parse_number, fields[1:])
    check_segment(start, end)
    return fields[0], start, end


def _check_spk2utt(path: Path, utterances: Sequence[Utterance]) -> None:
    listed = {(canonical(speaker), utt): n for speaker, (n, value) in read_keyed(path).items() for utt in value.split()}
    for speaker, utt in sorted(listed.keys() ^ {(utterance.speaker, utterance.id) for utterance in utterances}):
        place = f"{path}:{listed[speaker, utt]}" if (speaker, utt) in listed else path
        raise FarvoiceError(f"{place}: disagrees with utt2spk about '{utt}'; utils/fix_data_dir.sh rewrites spk2utt")


def _identify(
    directory: Path, speakers: Keyed, segments: Keyed | None, complain: Callable[[str], None]
) -> list[Utterance]:
    """The utterances of utt2spk, still without their tables."""
    utterances = []
    for key in sorted(speakers):
        line, speaker = speakers[key][0], canonical(speakers[key][1])
        if len(speaker.split()) > 1:
            raise FarvoiceError(f"{directory / 'utt2spk'}:{line}: expected 'utterance speaker'; ids cannot hold spaces")
        if segments is None:
            utterances.append(Utterance(key, speaker, key))
        elif key in segments:
            with naming(f"{directory}/segments:{segments[key][0]}"):
                utterances.append(Utterance(key, speaker, *_parse_segment(segments[key][1])))
        else:
            complain(f"{directory / 'utt2spk'}:{line}: the utterance '{key}' is not in segments")
    return utterances


def read_data_dir(directory: Path, drop: Callable[[str], None] | None = None) -> list[Utterance]:
    """The utterances, sorted by id. Given `drop`, entries that other files lack are reported to it and left out."""
    if not (directory / "utt2spk").is_file():
        raise FarvoiceError(f"{directory}: " + ("has no utt2spk" if directory.is_dir() else "no such directory"))
    complain, names = drop or _refuse, sorted(filter(_TABLE.fullmatch, os.listdir(directory)))
    if not {"wav.scp", "feats.scp", "xvector.scp"}.intersection(names):
        raise FarvoiceError(f"{directory}: has neither wav.scp nor feats.scp")
    speakers = read_keyed(directory / "utt2spk", complain)

    def read(name: str) -> Keyed:
        table = read_keyed(directory / name, complain)
        if _lists_speakers(name):
            return {canonical(speaker): entry for speaker, entry in table.items()}
        if name in ("text", "feats.scp", "xvector.scp", "vad.scp", "segments" if "segments" in names else "wav.scp"):
            for key in [key for key in table if key not in speakers]:
                complain(f"{directory / name}:{table[key][0]}: the utterance '{key}' is not in utt2spk")
        return table

    segments = read("segments") if "segments" in names else None
    listing, listed = ("utt2spk", speakers) if segments is None else ("segments", segments)
    utterances = _identify(directory, speakers, segments, complain)
    for name in (name for name in names if name not in ("utt2spk", "spk2utt", "segments")):
        table, kept = read(name), []  # one table at a time, to spare memory
        for utterance, key in zip(utterances, map(_key_of(name), utterances), strict=True):
            if key in table:
                utterance.tables[name] = table[key][1]
            elif name in _COMPLETE:
                complain(f"{directory / listing}:{listed[utterance.id][0]}: '{key}' is not in {name}")
                continue
            kept.append(utterance)
        utterances = kept
    if not utterances:
        raise FarvoiceError(f"{directory}: has no utterances")
    if "spk2utt" in names and drop is None:
        _check_spk2utt(directory / "spk2utt", utterances)
    return utterances


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    speakers = defaultdict(list)
    for utterance in utterances:
        speakers[utterance.speaker].append(utterance)
    return dict(sorted(speakers.items()))


def decision_groups(utterances: Iterable[Utterance], size: int) -> list[list[Utterance]]:
    """Runs of `size` utterances of one speaker in one area. What is left over is in no group.

    Where every utterance is its own speaker nothing is known to belong together, and each is a group alone.
    """
    runs = defaultdict(list)
    for utterance in utterances:
        runs[utterance.speaker, utterance.tables.get("utt2area")].append(utterance)
    if all(len(run) == 1 and run[0].id == run[0].speaker for run in runs.values()):
        size = 1
    groups = [run[first : first + size] for run in runs.values() for first in range(0, len(run) - size + 1, size)]
    return sorted(groups, key=lambda group: group[0].id)


def has_segments(utterances: Iterable[Utterance]) -> bool:
    return any((u.recording, u.start, u.end) != (u.id, 0, -1) for u in utterances)


def left_over(utterances: Iterable[Utterance], groups: Iterable[list[Utterance]]) -> list[Utterance]:
    """The utterances that are in none of their `decision_groups`."""
    grouped = {utterance.id for group in groups for utterance in group}
    return [utterance for utterance in utterances if utterance.id not in grouped]


def format_data_dir(utterances: Iterable[Utterance]) -> Iterator[tuple[str, list[str]]]:
    """Each file's name and lines. Code-point order is the byte order of UTF-8, which Kaldi needs."""
    utterances = sorted(utterances, key=lambda utterance: utterance.id)
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    cut = has_segments(utterances)
    for utterance in utterances:
        if utterance.id in tables["utt2spk"]:
            raise FarvoiceError(f"two utterances have the id '{utterance.id}'")
        tables["utt2spk"][utterance.id] = utterance.speaker
        if cut:
            tables["segments"][utterance.id] = f"{utterance.recording} {utterance.start} {utterance.end}"
        for name, value in utterance.tables.items():
            if tables[name].setdefault(key := _key_of(name)(utterance), value) != value:
                raise FarvoiceError(f"'{key}' has two values in {name}: {some([tables[name][key], value])}")
    if "text" in tables:  # Kaldi needs a line for every utterance, which may hold no words
        tables["text"] = dict.fromkeys(tables["utt2spk"], "") | tables["text"]
    tables["spk2utt"] = {name: " ".join(u.id for u in spoken) for name, spoken in by_speaker(utterances).items()}
    for name in list(tables):
        table = tables.pop(name)
        yield name, [f"{key} {table[key]}".rstrip() for key in sorted(table)]


def write_data_dir(directory: Path, utterances: Iterable[Utterance]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name, lines in format_data_dir(utterances):
        write_lines(directory / name, lines)
