"""A room divided into areas, and the microphones in it."""

import itertools
from dataclasses import dataclass

import numpy as np

from farvoice.acoustics.rooms import Room
from farvoice.errors import FarvoiceError
from farvoice.options import Options, option


@dataclass(frozen=True)
class Layout:
    areas: list[str]
    places: np.ndarray | None  # (areas, 3), where known
    mics: np.ndarray | None  # (channels, 3), where there is an array

    @property
    def reference(self) -> int:
        """The microphone nearest the array's centre."""
        return 0 if self.mics is None else int(np.linalg.norm(self.mics - self.mics.mean(0), axis=1).argmin())


def condition_name(area: str) -> str:
    return f"area{area}" if area.isdigit() else f"area-{area}"


@dataclass(frozen=True)
class GridOptions(Options):
    """Paper 1's room, simulated when there is no --positions."""

    grid: tuple[int, ...] = option((3, 4), "areas across the room and away from the array", 1, 30)
    area_size: float = option(0.6, "the side of an area, m", 0.05, 20)
    room_size: tuple[float, ...] = option((3.0, 3.45, 2.6), "width, depth and height, m")
    room_rt60: float = option(0.15, "reverberation time, s")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.grid) != 2 or len(self.room_size) != 3:
            raise FarvoiceError("--grid takes two numbers, and --room-size three")

    def layout(self, mics: np.ndarray | None) -> Layout:
        """The grid is centred, at a seated talker's height.

        The default array is a T of 20 cm arms high on the near wall: looking down, it tells near areas from far.
        """
        size = np.array(self.room_size)
        height = min(1.2, size[2] / 2)
        x, y = ((np.arange(n) - (n - 1) / 2) * self.area_size + size[axis] / 2 for axis, n in enumerate(self.grid))
        places = np.array([(across, away, height) for away, across in itertools.product(y, x)])
        if mics is None:
            arms = 0.2 * np.array([[0, 0, 0], [-1, 0, 0], [1, 0, 0], [0, 0, 1]])
            mics = np.array([size[0] / 2, 0.1, size[2] - 0.4]) + arms
        return Layout([str(number + 1) for number in range(len(places))], places, mics)

    def room(self, layout: Layout, source: np.ndarray) -> Room:
        assert layout.mics is not None
        return Room(np.array(self.room_size), source, layout.mics, rt60=self.room_rt60)
