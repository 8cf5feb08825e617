"""A running copy of run.sh, and the pipes that carry its requests and our replies. Its end is utils/session.sh."""

import contextlib
import fcntl
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from farvoice.options import show

_SCRIPT_DESCRIPTORS = 10  # scripts may use descriptors 0 to 9 as they please


def assignments(values: Mapping[str, Any]) -> str:
    """Shell code that sets a variable for each value, and an array for each tuple."""

    def word(item: Any) -> str:
        return shlex.quote(show(item.absolute() if isinstance(item, Path) and item.exists() else item))

    return "\n".join(
        f"{name}=({' '.join(map(word, value))})" if isinstance(value, tuple) else f"{name}={word(value)}"
        for name, value in values.items()
    )


def how_it_ended(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"


def _for_the_shell(descriptor: int) -> int:
    """Move a descriptor to a free number that the shell inherits, and that no script's redirection will replace."""
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD, _SCRIPT_DESCRIPTORS)
    os.close(descriptor)
    return moved


class Shell:
    def __init__(self, script: Path) -> None:
        (self._requests, shell_writes), (shell_reads, self._replies) = os.pipe(), os.pipe()
        ends = {"FARVOICE_REQUESTS": _for_the_shell(shell_writes), "FARVOICE_REPLIES": _for_the_shell(shell_reads)}
        environment = os.environ | {name: str(descriptor) for name, descriptor in ends.items()}
        self._process = subprocess.Popen(["bash", "--", script], env=environment, close_fds=False)
        for descriptor in ends.values():
            os.close(descriptor)

    def requests(self) -> Iterator[list[str]]:
        """Until the script ends. A request is the number of its words and then the words, each ended by a NUL."""
        words: list[str] = []
        pending = b""
        while chunk := os.read(self._requests, 1 << 16):
            *whole, pending = (pending + chunk).split(b"\0")
            words += map(os.fsdecode, whole)
            while words and len(words) > (count := int(words[0])):
                yield words[1 : count + 1]
                words = words[count + 1 :]

    def reply(self, code: str) -> None:
        # If the shell has died, `wait` tells how.
        with contextlib.suppress(BrokenPipeError), open(self._replies, "wb", closefd=False) as pipe:
            pipe.write(os.fsencode(code) + b"\0")

    def wait(self) -> int:
        return self._process.wait()

    def close(self) -> None:
        """A shell that waits for a reply ends when it gets none. One that is busy with a command is killed."""
        os.close(self._replies)
        try:
            self._process.wait(timeout=1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        os.close(self._requests)
