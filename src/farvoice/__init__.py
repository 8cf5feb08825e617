"""Speaker identification and verification across a reverberant room."""

import importlib
from typing import TYPE_CHECKING, Any

from farvoice.errors import AlreadyEnrolledError, AudioError, DamagedModelError, FarvoiceError, UnknownSpeakerError

__version__ = "0.2.0"
__all__ = [
    "AlreadyEnrolledError",
    "AudioError",
    "DamagedModelError",
    "Enrolment",
    "Event",
    "FarvoiceError",
    "Identification",
    "Listener",
    "Recogniser",
    "SiteCalibration",
    "UnknownSpeakerError",
    "Verification",
    "listen",
]

if TYPE_CHECKING:
    from farvoice.live.answers import Enrolment, Identification, SiteCalibration, Verification
    from farvoice.live.listener import Event, Listener, listen
    from farvoice.live.recogniser import Recogniser


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that commands that do not need it start quickly."""
    for module in ("answers", "recogniser", "listener") if name in __all__ else ():
        if found := getattr(importlib.import_module(f"farvoice.live.{module}"), name, None):
            return found
    raise AttributeError(name)
