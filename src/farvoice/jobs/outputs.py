"""Output directories that appear by rename, stamped with what they were made from.

Files are built in `.partial/` and moved into place when all are ready. The stamp lists them, so farvoice knows
which files it wrote; any other file in the directory is left alone.
"""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from farvoice import __version__, records
from farvoice.errors import FarvoiceError
from farvoice.files import TEMPORARY_SUFFIX, write_text

STAMP = "stamp.json"
PARTIAL, LOG = ".partial", "log"
EDITED = ".edited-"  # in the name under which a file is kept that a user changed
_BULK = (".ark", ".npz")  # nobody edits these by hand, and a new one differs throughout
_MANY_FILES = 100  # a directory with more holds the audio too, and is not read
_WHOLE = 1 << 22  # larger files are sampled: hashing every archive would pull the corpus through this host


def digest(value: Any) -> str:
    def hash_array(array: np.ndarray) -> str:
        return hashlib.sha256(array.tobytes()).hexdigest()

    return hashlib.sha256(records.to_json(value, hash_array).encode()).hexdigest()[:24]


def _content(path: Path) -> str:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= (_WHOLE // 16 if path.suffix in _BULK else _WHOLE):
            sample = file.read()
        else:
            sample = b"".join(os.pread(file.fileno(), 1024, offset) for offset in range(0, size, size // 32))
    return f"{size}:{hashlib.sha256(sample).hexdigest()[:24]}"


def _status(path: Path | str) -> str:
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}"


def status_digest(paths: Sequence[str]) -> str:
    """Changes when any of many large files does, without reading them."""
    marks = []
    for path in paths:
        try:
            marks.append(f"{path} {_status(path)}")
        except OSError:
            continue  # reported by the step that opens it
    return digest("\n".join(marks))


def read_stamp(directory: Path) -> dict[str, Any]:
    """Empty where farvoice has not written."""
    try:
        stamp = json.loads((directory / STAMP).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return stamp if isinstance(stamp, dict) and "farvoice" in stamp else {}


def _altered(directory: Path, stamp: dict[str, Any]) -> list[str]:
    """The stamped files that are gone, or no longer hold what was written."""
    return [
        name
        for name, (status, content) in stamp.get("files", {}).items()
        if not (directory / name).is_file()
        or (_status(directory / name) != status and _content(directory / name) != content)
    ]


def fingerprint(path: Path) -> str:
    """Changes when the file or directory does."""
    if not path.is_dir():
        return _content(path) if path.stat().st_size <= _WHOLE else _status(path)
    stamp = read_stamp(path)
    if stamp.get("key") and not _altered(path, stamp):
        return digest([stamp["key"], [content for _, content in stamp["files"].values()]])
    names = sorted(entry.name for entry in os.scandir(path) if entry.is_file())
    if len(names) > _MANY_FILES:
        return status_digest([os.path.join(path, name) for name in names])
    return digest({name: fingerprint(path / name) for name in names})


def _written_files(stamp: dict[str, Any]) -> set[str]:
    """With those that a commit was moving into place when it was interrupted."""
    return {*stamp.get("files", ()), *stamp.get("moving", ())}


def _close_to_others(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)


def make_private(directory: Path) -> None:
    """Keep all that farvoice has written in an output from other users. The directory itself may be the user's."""
    names = [*_written_files(read_stamp(directory)), PARTIAL, LOG]
    _close_to_others([*(directory / name for name in names), *directory.glob(f"*{EDITED}*")])


def _keep_edited(directory: Path, stamp: dict[str, Any]) -> None:
    for path in (directory / name for name in _altered(directory, stamp)):
        if path.exists():
            kept = path.rename(path.with_name(f"{path.name}{EDITED}{time.time_ns()}"))
            print(f"{path} was changed after farvoice wrote it; kept as {kept.name}", file=sys.stderr)


def _remove_logs(directory: Path) -> None:
    for log in directory.glob(f"{LOG}/*.[0-9]*.log"):
        log.unlink()


def remove_output(directory: Path) -> None:
    """Delete what farvoice has written there, and the directories that this leaves empty."""
    stamp = read_stamp(directory)
    _keep_edited(directory, stamp)
    _remove_logs(directory)
    shutil.rmtree(directory / PARTIAL, ignore_errors=True)
    files = [directory / name for name in (*_written_files(stamp), STAMP)]
    for file in files:
        file.unlink(missing_ok=True)
    for folder in {directory / LOG, *(file.parent for file in files)}:
        with contextlib.suppress(OSError):  # it holds something else
            os.removedirs(folder)


class Output:
    """A directory that one step owns. Write through `file`, then `commit`."""

    def __init__(self, path: Path, inputs: Sequence[Path], settings: Any, nj: int) -> None:
        self.path = path.absolute()
        self._recipe = {
            "farvoice": __version__,
            "path": str(self.path.resolve()),  # script files hold absolute paths, so a moved output is out of date
            "options": json.loads(records.to_json(settings, digest)),
            "inputs": {str(source.resolve()): fingerprint(source) for source in inputs},
        }
        self.key = digest(self._recipe)
        self._partial = self.path / PARTIAL
        self._attempt = self._partial / f"{self.key}-{nj}"  # jobs of another split are of no use
        self.scratch = self._attempt / "jobs"
        self.cuts = itertools.count()  # numbers the lists that are split for jobs
        self._staged = self._attempt
        self.labels: dict[str, Any] = {}  # kept in the stamp, without deciding whether the output is up to date
        self.private = False  # keep the files from other users; set it before `commit`
        self._stamp = read_stamp(self.path)
        self._started = time.time()

    @property
    def made_alike(self) -> bool:
        """Was it finished once from the same options and inputs, whatever happened to it since?"""
        return self._stamp.get("key") == self.key

    def why_stale(self) -> str | None:
        if not self._stamp.get("key"):
            return "has not been made"
        if self._stamp["farvoice"] != __version__:
            return f"was made by farvoice {self._stamp['farvoice']}, and this is {__version__}"
        if self.made_alike:
            altered = _altered(self.path, self._stamp)
            return f"has lost or changed {altered[0]}" if altered else None
        changed = [name for name, mark in self._recipe["inputs"].items() if self._stamp["inputs"].get(name) != mark]
        return f"was made before {changed[0]} changed" if changed else "was made with other options or audio"

    def begin(self, keep_jobs: bool) -> None:
        """Take the directory. Jobs that an interrupted attempt at the same work finished are kept on request."""
        if not self._stamp:
            self._refuse_foreign([STAMP, LOG, PARTIAL])
            self.path.mkdir(parents=True, exist_ok=True)
            self._write_stamp({"files": {}})
        if not (keep_jobs and self._attempt.exists()):
            _remove_logs(self.path)  # they may name speakers who are no longer in the data
        for attempt in self._partial.glob("*"):
            if attempt != self._attempt or not keep_jobs:
                self._discard(attempt)
        self.scratch.mkdir(parents=True, exist_ok=True)
        if self.private:  # jobs write only under these two, so the umask of another machine does not matter
            (self.path / LOG).mkdir(exist_ok=True)
            _close_to_others([self._partial, self.path / LOG])
        # A new name for a new attempt: a job of another output that wrote here is then not taken as finished.
        self._staged = next(self._attempt.glob("files-*"), self._attempt / f"files-{time.time_ns()}")
        self._staged.mkdir(exist_ok=True)

    def file(self, name: str = "") -> Path:
        """Where to write the file `name` for now."""
        (self._staged / name).parent.mkdir(parents=True, exist_ok=True)
        return self._staged / name

    def commit(self) -> None:
        staged = (path for path in self._staged.rglob("*") if path.is_file() and path.suffix != TEMPORARY_SUFFIX)
        names = sorted(str(path.relative_to(self._staged)) for path in staged)
        ours = _written_files(self._stamp)
        self._refuse_foreign([name for name in names if name not in ours])
        _keep_edited(self.path, self._stamp)
        if self.private:
            _close_to_others(self._staged / name for name in names)
        # After this rename no job counts as finished, so a kill cannot leave a job marked whose files have moved.
        moving = self._attempt.rename(self._partial / "moving") / self._staged.name
        self._write_stamp({"files": {}, "moving": sorted(ours.union(names))})
        for name in ours.difference(names):
            (self.path / name).unlink(missing_ok=True)
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (moving / name).replace(self.path / name)
        files = {name: (_status(self.path / name), _content(self.path / name)) for name in names}
        self._write_stamp({"key": self.key, "times": (self._started, time.time()), "files": files})
        with contextlib.suppress(OSError):
            (self.path / LOG).rmdir()  # if no job was needed
        shutil.rmtree(self._partial, ignore_errors=True)

    def _write_stamp(self, stamp: dict[str, Any]) -> None:
        self._stamp = {**self._recipe, **self.labels, **stamp}
        write_text(self.path / STAMP, json.dumps(self._stamp, indent=1))

    def _discard(self, attempt: Path) -> None:
        shutil.rmtree(attempt.rename(self._partial / f"discarded-{time.time_ns()}"), ignore_errors=True)

    def _refuse_foreign(self, names: Sequence[str]) -> None:
        for name in names:
            if os.path.lexists(self.path / name):
                raise FarvoiceError(f"{self.path / name} is in the way, and farvoice did not write it; move it")
