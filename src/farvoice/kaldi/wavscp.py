"""Values of wav.scp: a file's name, or a shell command that ends in `|` and writes audio."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import BinaryIO

from farvoice.errors import FarvoiceError

_KILLED_BY_SIGPIPE = 141  # an early command of the pipe, because a later one had all it wanted


def name_entry(path: Path) -> str:
    """The value that stands for this file and can never be taken for a command, whatever the file is called."""
    name = str(path.absolute())
    if re.search("[\n\r\ud800-\udfff]", name):
        raise FarvoiceError(f"{name!r}: a name with a line break, or one that is not UTF-8, cannot go in wav.scp")
    return f"cat {shlex.quote(name)} |" if re.search(r"(\||\s|:\d+)$", name) else name


def anchor(entry: str) -> str:
    """The same audio from any working directory."""
    if not entry.endswith("|"):
        return name_entry(Path(entry))
    return entry if entry.startswith(("cd /", "cd '/")) else f"cd {shlex.quote(os.getcwd())} && {entry}"


def files_of(entry: str) -> list[str]:
    """The files that an entry reads, as far as can be told without running it."""
    if not entry.endswith("|"):
        return [entry]
    try:
        lexer = shlex.shlex(entry, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        words = list(lexer)
    except ValueError:
        words = entry.split()
    base = words[1] if words[0] == "cd" and len(words) > 1 else ""
    return [name for word in words if os.path.isfile(name := os.path.join(base, word))]


def open_entry(entry: str) -> BinaryIO:
    """The entry's bytes. A pipe runs to its end first, because only its exit status tells whether they are whole."""
    if not entry.endswith("|"):
        return open(entry, "rb", buffering=0)
    spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    command = ["bash", "-o", "pipefail", "-c", entry[:-1]]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=spool, stderr=subprocess.PIPE, check=False)
    if done.returncode not in (0, _KILLED_BY_SIGPIPE):
        spool.close()
        said = " ".join(done.stderr.decode("utf-8", "replace").split())[-500:]
        raise FarvoiceError(f"the command failed with status {done.returncode}" + (f": {said}" if said else ""))
    spool.seek(0)
    return spool
