"""The errors that users see without a traceback."""

from collections.abc import Iterable


class FarvoiceError(Exception):
    """Bad input or an impossible request. The message names the place and the cause."""


class UnknownSpeakerError(FarvoiceError):
    """Nobody of that name is enrolled."""


class AlreadyEnrolledError(FarvoiceError):
    """Somebody of that name is enrolled already."""


class DamagedModelError(FarvoiceError):
    """A file of a model directory is missing, altered or unreadable."""


class AudioError(FarvoiceError):
    """One piece of audio cannot be used. Other audio may still be fine."""


def explain(error: Exception) -> str:
    """One line for an error that is not a bug: ours, the operating system's, or a lack of memory."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"out of memory: {error}" if isinstance(error, MemoryError) else str(error)


EXPECTED = (FarvoiceError, OSError, MemoryError)


class naming:
    """Put `place` before the message of any expected error in the block. Our own errors keep their class."""

    def __init__(self, place: object) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, EXPECTED):
            kept = type(error) if isinstance(error, FarvoiceError) else FarvoiceError
            raise kept(f"{self._place}: {explain(error)}") from None


def some(items: Iterable[object], shown: int = 5) -> str:
    """The first few items and a count of the rest, for messages."""
    names = [str(item) for item in items]
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
