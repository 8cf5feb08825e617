"""A user's speech, however it is listed: a Kaldi data directory, a folder for each speaker, or a table."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.jobs.notes import Note
from farvoice.kaldi.datadir import Utterance, read_data_dir
from farvoice.kaldi.wavscp import anchor, name_entry
from farvoice.tables import read_table

AUDIO = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".aif", ".aiff", ".au", ".caf", ".w64", ".rf64"}
_UNREADABLE = {".m4a", ".aac", ".wma", ".amr", ".mp4", ".webm", ".3gp"}


def as_id(name: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", "_", name.strip())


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


def _name_all(place: Path, files: Iterable[tuple[str, Path, Path]]) -> list[Utterance]:
    """Ids for (speaker, short name, file). The extension, then the whole path, settles clashes."""
    files = list(files)
    spelled: dict[str, str] = {}
    for speaker, _, _ in files:
        if spelled.setdefault(as_id(speaker), speaker) != speaker:
            raise FarvoiceError(f"{place}: '{speaker}' and '{spelled[as_id(speaker)]}' would have the same id")
    choices = [
        [as_id("-".join([speaker, *name.parts])) for name in (short.with_suffix(""), short, path.relative_to("/"))]
        for speaker, short, path in files
    ]
    uses = Counter(key for keys in choices for key in set(keys))
    utterances = []
    for (speaker, _, path), keys in zip(files, choices, strict=True):
        key = next((key for key in keys if uses[key] == 1), None)
        if key is None:
            raise FarvoiceError(f"{place}: {path} is listed twice, or another name differs from it only in spaces")
        utterances.append(file_utterance(key, as_id(speaker), path))
    return utterances


def _read_folder(directory: Path, notes: list[Note]) -> list[Utterance]:
    files = []
    for path in walk(directory):
        if path.suffix.lower() in _UNREADABLE:
            raise FarvoiceError(f"{path}: this format cannot be read; convert it, for example with ffmpeg, to FLAC")
        if path.suffix.lower() in AUDIO:
            files.append(path.relative_to(directory))
        else:
            notes.append(("not audio, skipped", str(path)))
    if not files:
        raise FarvoiceError(f"{directory}: holds neither a Kaldi data directory's files nor audio")
    for name in sorted({own.name for own in directory.iterdir() if own.is_dir()} - {path.parts[0] for path in files}):
        if not name.startswith((".", "__")):
            notes.append(("a folder without audio, skipped", name))
            print(f"{directory / name}: holds no audio, and is skipped", file=sys.stderr)
    loose = [path for path in files if len(path.parts) == 1]
    if len(loose) == len(files):  # no subfolders: each file is its own speaker
        stems = Counter(as_id(path.stem) for path in files)
        keys = [as_id(path.stem if stems[as_id(path.stem)] == 1 else path.name) for path in files]
        return [file_utterance(key, key, directory / path) for key, path in zip(keys, files, strict=True)]
    if loose:
        raise FarvoiceError(f"{directory / loose[0]}: is in no speaker's folder")
    return _name_all(directory, ((p.parts[0], Path(*p.parts[1:]), (directory / p).absolute()) for p in files))


def _read_list(path: Path) -> list[Utterance]:
    rows = read_table(path, ["speaker", "path"], ["text", "area"])
    files = []
    for row in rows:
        beside, here = row.file("path"), Path(row.cells["path"]).absolute()
        found = [file for file in (beside, here) if file.is_file()]
        if not found:
            raise FarvoiceError(f"{row.place}: no such file: {row.cells['path']}")
        if not found[0].samefile(found[-1]):
            raise FarvoiceError(f"{row.place}: could mean {beside} or {here}; write the full path")
        files.append((row.cells["speaker"], Path(found[0].name), found[0]))
    tables = {"text": "text", "area": "utt2area"}
    return [
        utterance.having({tables[c]: " ".join(row.cells[c].split()) for c in tables if c in row.cells})
        for row, utterance in zip(rows, _name_all(path, files), strict=True)
    ]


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
