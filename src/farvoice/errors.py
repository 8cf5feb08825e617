"""The one kind of error that users see without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FarvoiceError(Exception):
    """Bad input or an impossible request. The message names the place and the cause."""


def explain(error: Exception) -> str:
    """One line for an error that is not a bug: ours, the operating system's, or a lack of memory."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"out of memory: {error}" if isinstance(error, MemoryError) else str(error)


EXPECTED = (FarvoiceError, OSError, MemoryError)


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put `place` before the message of any expected error in the block."""
    try:
        yield
    except EXPECTED as error:
        raise FarvoiceError(f"{place}: {explain(error)}") from None


def some(items: Iterable[object], shown: int = 5) -> str:
    """The first few items and a count of the rest, for messages."""
    names = [str(item) for item in items]
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
