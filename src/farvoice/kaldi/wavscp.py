"""Values of wav.scp: a file's name, or a shell command that ends in `|` and writes audio."""

import contextlib
import functools
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import BinaryIO, cast

from farvoice.audio.files import open_file
from farvoice.errors import FarvoiceError

_KILLED_BY_SIGPIPE = 141  # an early command of the pipe, because a later one had all it wanted
_PLAIN = re.compile(r"(?:cd (/[\w./+-]*) && )?([\w./+-]+ [\w./+=:,@% -]*)\|")
_BUFFER = 4096  # holds a header; a stated size spares a system call


def name_entry(path: Path) -> str:
    """The value that stands for this file and can never be taken for a command, whatever the file is called."""
    name = str(path.absolute())
    if re.search("[\n\r\ud800-\udfff]", name):
        raise FarvoiceError(f"{name!r}: a name with a line break, or one that is not UTF-8, cannot go in wav.scp")
    return f"cat {shlex.quote(name)} |" if re.search(r"(\||\s|:\d+)$", name) else name


def anchor(entry: str) -> str:
    """The same audio from any working directory."""
    if re.search(r"\.ark:\d+$", entry) and not os.path.exists(entry):
        raise FarvoiceError(f"{entry}: audio is not read from archives; in wav.scp use: ID wav-copy {entry} - |")
    if not entry.endswith("|"):
        return name_entry(Path(entry))
    return entry if entry.startswith(("cd /", "cd '/")) else f"cd {shlex.quote(os.getcwd())} && {entry}"


def _plain_command(entry: str) -> tuple[str | None, list[str]]:
    """The directory and words of a command that needs no shell; no words for any other."""
    match = _PLAIN.fullmatch(entry)
    return (match[1], match[2].split()) if match else (None, [])


def files_of(entry: str) -> list[str]:
    """The files that an entry reads, as far as can be told without running it."""
    if not entry.endswith("|"):
        return [entry]
    base, words = _plain_command(entry)
    if not words:
        try:
            lexer = shlex.shlex(entry, posix=True, punctuation_chars=True)
            lexer.whitespace_split, lexer.commenters = True, ""
            words = list(lexer)
        except ValueError:
            words = entry.split()
        base = words[1] if words[0] == "cd" and len(words) > 1 else None
    return [name for word in words if os.path.isfile(name := os.path.join(base or "", word))]


def _run(entry: str, out: BinaryIO) -> subprocess.CompletedProcess:
    """Starting bash costs as much as a short command itself, so it is left out where it can be, as make does."""
    run = functools.partial(subprocess.run, stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.PIPE, check=False)
    directory, words = _plain_command(entry)
    if words:
        with contextlib.suppress(OSError):  # not a program: bash knows what else it is, or says what is wrong
            return run(words, cwd=directory)
    return run(["bash", "-o", "pipefail", "-c", entry[:-1]])


def open_entry(entry: str) -> BinaryIO:
    """The entry's bytes. A pipe runs to its end first, because only its exit status tells whether they are whole."""
    if not entry.endswith("|"):
        return open_file(entry, _BUFFER)
    spool = cast(BinaryIO, tempfile.TemporaryFile(buffering=_BUFFER))  # noqa: SIM115
    done = _run(entry, spool)
    if done.returncode not in (0, _KILLED_BY_SIGPIPE):
        spool.close()
        said = " ".join(done.stderr.decode("utf-8", "replace").split())[-500:]
        raise FarvoiceError(f"the command failed with status {done.returncode}" + (f": {said}" if said else ""))
    spool.seek(0)
    return spool
