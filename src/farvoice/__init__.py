"""Speaker identification and verification across a reverberant room."""

import importlib
from typing import TYPE_CHECKING, Any

from farvoice.errors import FarvoiceError

__version__ = "0.2.0"
__all__ = ["Event", "FarvoiceError", "Identification", "Recogniser", "Verification", "listen"]

if TYPE_CHECKING:
    from farvoice.live.answers import Identification, Verification
    from farvoice.live.listener import Event, listen
    from farvoice.live.recogniser import Recogniser


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that commands that do not need it start quickly."""
    if name not in __all__:
        raise AttributeError(name)
    module = "listener" if name in ("Event", "listen") else "recogniser"
    return getattr(importlib.import_module(f"farvoice.live.{module}"), name)
