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
    "Timeline",
    "Turn",
    "UnknownSpeakerError",
    "Verification",
    "diarize",
    "listen",
    "read_rttm",
    "speech_of",
]

if TYPE_CHECKING:
    from farvoice.diarization.timeline import Timeline
    from farvoice.kaldi.rttm import Turn, read_rttm
    from farvoice.live.answers import Enrolment, Identification, SiteCalibration, Verification
    from farvoice.live.diarize import diarize, speech_of
    from farvoice.live.listener import Event, Listener, listen
    from farvoice.live.recogniser import Recogniser


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that commands that do not need it start quickly."""
    modules = ("live.answers", "live.recogniser", "live.listener", "live.diarize", "kaldi.rttm")
    for module in modules if name in __all__ else ():
        if found := getattr(importlib.import_module(f"farvoice.{module}"), name, None):
            return found
    raise AttributeError(name)
