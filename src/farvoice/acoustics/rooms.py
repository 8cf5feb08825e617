"""Simulated rooms: describing one, drawing one at random, and computing its response."""

from __future__ import annotations  # or naming np.random would load it

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from farvoice.acoustics.decay import measure_rt60
from farvoice.acoustics.images import SPEED_OF_SOUND, count_images, image_response
from farvoice.errors import FarvoiceError

MAX_RT60 = 10.0
MAX_SIDE = 200.0
MAX_IMAGES = 5e9  # for one microphone: some seconds of work
_MAX_PYROOM_IMAGES = 3e6  # pyroomacoustics keeps every image in memory
GENERIC_SIZES = (3.0, 3.0, 2.4), (10.0, 10.0, 3.5)


@dataclass(frozen=True)
class Room:
    """Lengths are metres from one corner. The walls are given by one of coefficient, rt60 and materials."""

    size: np.ndarray  # width, depth, height
    source: np.ndarray
    mics: np.ndarray  # (microphones, 3)
    coefficient: float | None = None
    rt60: float | None = None
    materials: list[str] = field(default_factory=list)  # pyroomacoustics' names: walls, floor, ceiling; or one for all
    corners: np.ndarray | None = None  # (corners, 2): a floor plan other than the rectangle

    def __post_init__(self) -> None:
        check_acoustics(self.size, self.rt60)
        if (self.coefficient is not None) + (self.rt60 is not None) + bool(self.materials) != 1:
            raise FarvoiceError("a simulated room needs exactly one of rt60, coefficient and materials")
        if self.coefficient is not None and not 0 <= self.coefficient < 1:
            raise FarvoiceError(f"the wall coefficient must be from 0 to below 1, not {self.coefficient:g}")
        if len(self.materials) not in (0, 1, 3):
            raise FarvoiceError("give one material, or three: walls, floor and ceiling")
        if self.corners is not None and _walls_cross(self.corners):
            raise FarvoiceError("two walls of the floor plan cross or touch; list the corners in order around the room")
        for name, point in [("source", self.source), *(("microphone", mic) for mic in self.mics)]:
            if not _inside(point, self.size, self.corners):
                raise FarvoiceError(f"the {name} at ({', '.join(f'{x:g}' for x in point)}) is outside the room")
        if np.linalg.norm(self.mics - self.source, axis=1).min() < 0.01:
            raise FarvoiceError("the source is within 1 cm of a microphone")
        if not self.materials and (self.seconds > 2 * MAX_RT60 or count_images(self.size, self.seconds) > MAX_IMAGES):
            raise FarvoiceError(f"a response of {self.seconds:.1f} s in so small a room is past the limit of images")

    @property
    def seconds(self) -> float:
        """The length of the response. A shoebox's images decay more slowly than Eyring's formula says."""
        decay = self.rt60 or (1.5 * _eyring(self.size) / -math.log(self.coefficient) if self.coefficient else 0.0)
        return decay + float(np.linalg.norm(self.mics - self.source, axis=1).max()) / SPEED_OF_SOUND + 0.01


def check_acoustics(size: np.ndarray | None, rt60: float | None) -> None:
    if size is not None and not (size.min() >= 1 and size.max() <= MAX_SIDE):
        raise FarvoiceError(f"each side of a room must be from 1 to {MAX_SIDE:g} m, not {' x '.join(map(str, size))}")
    if rt60 is not None and not 0.05 <= rt60 <= MAX_RT60:
        raise FarvoiceError(f"RT60 must be from 0.05 to {MAX_RT60:g} seconds, not {rt60:g}")


def _inside(point: np.ndarray, size: np.ndarray, corners: np.ndarray | None) -> bool:
    if not ((point >= 0) & (point <= size)).all():
        return False
    if corners is None:
        return True
    from matplotlib.path import Path

    return bool(Path(corners).contains_point((point[0], point[1])))


def _walls_cross(corners: np.ndarray) -> bool:
    from matplotlib.path import Path

    walls = [Path(np.roll(corners, -at, 0)[:2]) for at in range(len(corners))]
    apart = ((a, b) for a, b in itertools.combinations(range(len(walls)), 2) if 1 < b - a < len(walls) - 1)
    return any(walls[a].intersects_path(walls[b], filled=False) for a, b in apart)


def _eyring(size: np.ndarray) -> float:
    """RT60 times -ln(coefficient)."""
    return float(0.161 / (4 * (1 / size).sum()))


def place_at_random(size: np.ndarray, rng: np.random.Generator, corners: np.ndarray | None = None) -> list[np.ndarray]:
    """A talker and one microphone away from the walls, 1 to 4 m apart where the room allows."""
    margin, found = np.minimum(0.5, size / 4), None
    for _ in range(1000):
        source, mic = rng.uniform(margin, np.minimum(size - margin, [np.inf, np.inf, 1.8]), (2, 3))
        if size[0] > 12 or size[1] > 12:
            mic[:2] = source[:2] + rng.uniform(-3, 3, 2)
        if _inside(source, size, corners) and _inside(mic, size, corners):
            found = [source, mic[None]]
            if 1 <= np.linalg.norm(source - mic) <= 4:
                break
    if found is None:
        raise FarvoiceError("the floor plan encloses no space for a talker")
    return found


def training_rooms(
    count: int, size: np.ndarray | None, rt60: float | None, coefficients: tuple[float, ...], rng: np.random.Generator
) -> list[Room]:
    """Rooms within 15% of `size`, with RT60 from 30% below `rt60` to 30% above; generic where those are None."""
    rooms = []
    for step in np.linspace(0, 1, count) if count > 1 else [0.5]:
        sides = rng.uniform(*GENERIC_SIZES) if size is None else np.clip(size * rng.uniform(0.85, 1.15, 3), 1, MAX_SIDE)
        source, mics = place_at_random(sides, rng)
        if rt60 is None:
            rooms.append(Room(sides, source, mics, coefficient=float(np.interp(step, (0, 1), coefficients))))
        else:
            rooms.append(Room(sides, source, mics, rt60=float(np.clip(rt60 * (0.7 + 0.6 * step), 0.05, MAX_RT60))))
    return rooms


def _pyroom_response(room: Room, coefficient: float | None, rate: int) -> np.ndarray:
    import pyroomacoustics as pra

    pra.constants.set("num_threads", 1)
    try:
        surfaces = [pra.Material(name) for name in room.materials] or [pra.Material(1.0 - (coefficient or 0) ** 2)]
    except KeyError as error:
        raise FarvoiceError(f"pyroomacoustics knows no material {error}") from None
    walls, floor, ceiling = surfaces * (3 // len(surfaces))
    ends = {"floor": floor, "ceiling": ceiling}
    if room.corners is None:
        absorption = min(min(surface.absorption_coeffs) for surface in surfaces)  # the least sets the decay
        seconds = 1.5 * _eyring(room.size) / (-math.log(max(1 - absorption, 1e-6)) / 2)
        order = math.ceil(SPEED_OF_SOUND * seconds * math.sqrt((room.size**-2.0).sum()))
        sides = dict.fromkeys(("east", "west", "north", "south"), walls)
        hybrid = 4 / 3 * order**3 > _MAX_PYROOM_IMAGES
        model = pra.ShoeBox(room.size, fs=rate, materials=sides | ends, max_order=3 if hybrid else order)
    else:
        hybrid = True  # a polygon's images multiply exponentially, so ray tracing gives the late echo
        model = pra.Room.from_corners(room.corners.T, fs=rate, materials=walls, max_order=3)
        model.extrude(room.size[2], materials=ends)
    if hybrid:
        pra.random.seed(0)
        model.set_ray_tracing()
    model.add_source(room.source)
    model.add_microphone_array(room.mics.T)
    model.compute_rir()
    channels = [rirs[0][pra.constants.get("frac_delay_length") // 2 :] for rirs in model.rir]
    response = np.zeros((max(map(len, channels)), len(channels)), np.float32)
    for index, channel in enumerate(channels):
        response[: len(channel), index] = channel / (4 * np.pi)
    return response


def _response(room: Room, coefficient: float | None, rate: int, method: str) -> np.ndarray:
    if coefficient is None or room.corners is not None:
        return _pyroom_response(room, coefficient, rate)
    return image_response(room.size, room.source, room.mics, coefficient, room.seconds, rate, method)


def simulate(room: Room, rate: int, method: str = "lehmann") -> tuple[np.ndarray, float | None]:
    """The response (samples, microphones) and the wall coefficient.

    For a requested RT60 the coefficient is searched against the measured T30, because formulas are up to 50% off.
    """
    if room.rt60 is None:
        return _response(room, room.coefficient, rate, method), room.coefficient
    one_mic = replace(room, mics=room.mics[:1])
    loss, tried = 1.3 * _eyring(room.size) / room.rt60, []  # -ln(coefficient), to which the decay rate is proportional
    for _ in range(10):
        ratio = measure_rt60(_response(one_mic, math.exp(-loss), rate, method)[:, 0], rate) / room.rt60
        tried.append((abs(ratio - 1), math.exp(-loss)))
        if abs(ratio - 1) < 0.01:
            break
        loss *= max(ratio, 0.5)
    _, coefficient = min(tried)
    return _response(room, coefficient, rate, method), coefficient
