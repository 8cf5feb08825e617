"""Sparing a short command the time that numba takes to load.

MFCC can be computed by a compiled loop or, several times more slowly, by NumPy. The two agree within rounding. A
command that expects only a little audio lets NumPy do as much as it can in the time that loading numba would take.
"""

from dataclasses import dataclass

_BREAK_EVEN_FRAMES = 60_000


@dataclass
class QuickStart:
    frames_left: int = 0

    def allow(self) -> None:
        """Only commands call this. In the recipe and the API, no result depends on what was computed before it."""
        self.frames_left = _BREAK_EVEN_FRAMES

    def covers(self, frames: int) -> bool:
        """Whether NumPy should compute these frames. After one refusal, numba is loaded and does all the rest."""
        self.frames_left = max(self.frames_left - frames, -1)
        return self.frames_left >= 0


QUICK_START = QuickStart()
