"""A user's speech, however it is listed: a Kaldi data directory, a folder for each speaker, or a table."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from farvoice.audio.files import EXTENSIONS
from farvoice.errors import FarvoiceError, naming, some
from farvoice.jobs.notes import Note
from farvoice.kaldi.datadir import USED_CHANNEL, Utterance, check_segment, read_data_dir
from farvoice.kaldi.ids import as_id, id_prefixes
from farvoice.kaldi.wavscp import anchor, name_entry
from farvoice.names import canonical
from farvoice.tables import Row, find_file, read_table

_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


def file_utterance(key: str, speaker: str, path: Path, text: str | None = None) -> Utterance:
    return Utterance(key, speaker, key, tables={"wav.scp": name_entry(path)} | ({"text": text} if text else {}))


def walk(directory: Path) -> Iterator[Path]:
    """Every file below, links followed once, in a fixed order; hidden files and folders are not the user's speech."""
    seen = set()

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(directory, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))
        real = {name: os.path.realpath(os.path.join(parent, name)) for name in folders}
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "__MACOSX" and real[n] not in seen)
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def tell(notes: list[Note], what: str, item: object) -> None:
    """Say it now, and again in the report."""
    notes.append((what, str(item)))
    print(f"{item}: {what}", file=sys.stderr)


def differing_in_case(speakers: Iterable[str]) -> Iterator[str]:
    """Each two names that differ only in letter case, for a message."""
    first: dict[str, str] = {}
    for speaker in sorted(set(speakers)):
        if (other := first.setdefault(speaker.casefold(), speaker)) != speaker:
            yield f"'{other}' and '{speaker}'"


@dataclass(frozen=True)
class _Listed:
    """An utterance that has no id yet."""

    speaker: str
    path: Path
    short_name: Path
    part: tuple[str, ...] = ()  # words for its channel and its times, if it is not the whole file
    segment: tuple[float, float] | None = None
    tables: dict[str, str] = field(default_factory=dict)


def _check_speakers(place: Path, speakers: set[str]) -> None:
    spelled: dict[str, str] = {}
    for speaker in sorted(map(canonical, speakers)):
        if spelled.setdefault(as_id(speaker), speaker) != speaker:
            raise FarvoiceError(f"{place}: '{speaker}' and '{spelled[as_id(speaker)]}' would have the same id")
    for pair in differing_in_case(spelled.values()):
        raise FarvoiceError(f"{place}: {pair} differ only in case; spell one person alike, and two people differently")


def _name_all(place: Path, listed: Sequence[_Listed]) -> list[Utterance]:
    """An id is the speaker and the short name. The extension, then the whole path, settles clashes."""
    _check_speakers(place, speakers := {item.speaker for item in listed})
    prefixes = id_prefixes(map(as_id, speakers))
    choices = [
        [
            prefixes[as_id(item.speaker)] + as_id("-".join([*name.parts, *item.part]))
            for name in (item.short_name.with_suffix(""), item.short_name, item.path.relative_to("/"))
        ]
        for item in listed
    ]
    uses = Counter(key for keys in choices for key in set(keys))
    utterances = []
    recordings: dict[tuple[Path, str | None], str] = {}  # segments of one channel of one file share their recording
    for item, keys in zip(listed, choices, strict=True):
        key = next((key for key in keys if uses[key] == 1), None)
        if key is None:
            raise FarvoiceError(f"{place}: {item.path} is listed twice, or another name differs from it only in spaces")
        utterance = file_utterance(key, as_id(item.speaker), item.path).having(item.tables)
        if item.segment:
            utterance.recording = recordings.setdefault((item.path, item.tables.get(USED_CHANNEL)), key)
            utterance.start, utterance.end = item.segment
        utterances.append(utterance)
    return utterances


def _read_folder(directory: Path, notes: list[Note]) -> list[Utterance]:
    files = []
    for path in walk(directory):
        if path.suffix.lower() in EXTENSIONS:
            files.append(path.relative_to(directory))
        else:
            notes.append(("not audio, skipped", str(path)))
    if not files:
        raise FarvoiceError(f"{directory}: holds neither a Kaldi data directory's files nor audio")
    speakers = {path.parts[0] for path in files}
    for name in sorted({entry.name for entry in directory.iterdir() if entry.is_dir()} - speakers):
        if not name.startswith((".", "__")):
            tell(notes, "a folder without audio, skipped", directory / name)
    loose = [path for path in files if len(path.parts) == 1]
    if len(loose) == len(files):  # no subfolders: each file is its own speaker
        stems = Counter(as_id(path.stem) for path in files)
        keys = [as_id(path.stem if stems[as_id(path.stem)] == 1 else path.name) for path in files]
        return [file_utterance(key, key, directory / path) for key, path in zip(keys, files, strict=True)]
    if loose:
        raise FarvoiceError(f"{directory / loose[0]}: is in no speaker's folder")
    common = Path(os.path.commonpath([path.parent for path in files]))
    if len(speakers) == 1 and all(path.parent != common for path in files):
        inner = some(sorted({path.relative_to(common).parts[0] for path in files}))
        advice = f"if its folders ({inner}) are the speakers, give this folder in place of {directory}"
        tell(notes, f"is all taken for one speaker, '{common.parts[0]}'; {advice}", directory / common)
    return _name_all(directory, [_Listed(p.parts[0], (directory / p).absolute(), Path(*p.parts[1:])) for p in files])


def _file_of(row: Row) -> Path:
    beside, here = row.file("path"), find_file(Path(), row.cells["path"])
    found = [file for file in (beside, here) if file.is_file()]
    if not found:
        raise FarvoiceError(f"no such file: {row.cells['path']}")
    if not found[0].samefile(found[-1]):
        raise FarvoiceError(f"could mean {beside} or {here}; write the full path")
    return found[0]


def _channel_of(row: Row) -> int:
    if (side := _SIDES.get(row.cells["channel"].lower())) is not None:
        return side
    number = row.number("channel") or 0
    if number < 0 or number % 1:
        raise FarvoiceError(f"channel: '{row.cells['channel']}' is not a whole number from 0, nor A, B, left or right")
    return int(number)


def _segment_of(row: Row) -> tuple[float, float] | None:
    start, end = row.seconds("start"), row.seconds("end")
    if start is None and end is None:
        return None
    if start is not None and end is None and (duration := row.seconds("duration")) is not None:
        end = start + duration
    check_segment(*(segment := (start or 0.0, -1.0 if end is None else end)))
    return segment


def _read_list(path: Path) -> list[Utterance]:
    listed, table_of = [], {"text": "text", "area": "utt2area"}
    for row in read_table(path, ["speaker", "path"], [*table_of, "channel", "start", "end", "duration"]):
        with naming(row.place):
            file, segment, part = _file_of(row), _segment_of(row), []
            tables = {table_of[c]: " ".join(row.cells[c].split()) for c in table_of if c in row.cells}
            if "channel" in row.cells:
                tables[USED_CHANNEL] = str(channel := _channel_of(row))
                part.append("ab"[channel] if channel < 2 else f"ch{channel}")  # the sides of a call, as NIST has them
            if segment:
                part += [f"{round(1000 * time):08d}" for time in segment if time >= 0]
        listed.append(_Listed(row.cells["speaker"], file, Path(file.name), tuple(part), segment, tables))
    return _name_all(path, listed)


def read_recordings(source: Path, notes: list[Note]) -> list[Utterance]:
    """Utterances whose wav.scp values work from any directory."""
    if not source.is_dir():
        return _read_list(source)
    if not any((source / name).exists() for name in ("utt2spk", "wav.scp")):
        return _read_folder(source, notes)
    utterances = read_data_dir(source)
    if "wav.scp" not in utterances[0].tables:
        raise FarvoiceError(f"{source}: has no wav.scp")
    return [utterance.having({"wav.scp": anchor(utterance.tables["wav.scp"])}) for utterance in utterances]
