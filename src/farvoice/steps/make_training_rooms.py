"""Simulate a family of training rooms for each test room, in OUT/ROOM, and a generic family in OUT/asis.

Only a test room's size and RT60 are used, never its response.
"""

from dataclasses import dataclass
from pathlib import Path

from farvoice.acoustics.rooms import Room, training_rooms
from farvoice.acoustics.signals import Condition
from farvoice.corpora.room_table import RoomTableOptions, read_rooms, room_rng
from farvoice.errors import FarvoiceError, naming
from farvoice.jobs.runner import Runner
from farvoice.options import Options, option
from farvoice.settings import STREAM_SETTINGS, SeedOptions, Settings, read_streams
from farvoice.workdir import conditions
from farvoice.workdir.conditions import ASIS, SimulationOptions

SETTINGS = STREAM_SETTINGS  # rooms are simulated at the front end's rate


@dataclass(frozen=True)
class TrainingRoomOptions(Options):
    """Training rooms."""

    num_rooms: int = option(6, "rooms in each family", 1, 100)
    coefficients: tuple[float, ...] = option(
        (0.80, 0.92), "lowest and highest wall coefficient, where RT60 is unknown", 0, 0.99
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.coefficients) != 2:
            raise FarvoiceError("--coefficients takes two numbers")


def run(
    runner: Runner,
    settings: Settings,
    out: Path,
    table: RoomTableOptions,
    training: TrainingRoomOptions,
    simulation: SimulationOptions,
    random: SeedOptions,
) -> None:
    listed = read_rooms(table.test_rooms, random.seed)
    known = {ASIS: (None, None)} | {room.name: (room.size, room.rt60) for room in listed}
    rate = read_streams(settings)[0].cepstra.sample_frequency
    output = runner.claim(out, [], known, rate, training, simulation, random)
    if output is None:
        return
    names = [f"room{number + 1}" for number in range(training.num_rooms)]
    rooms: dict[str, Room] = {}
    for family, (size, rt60) in known.items():
        with naming(f"training rooms for {family}"):
            drawn = training_rooms(
                len(names), size, rt60, training.coefficients, room_rng(random.seed, "train", family)
            )
        rooms |= {f"{family}/{name}": room for name, room in zip(names, drawn, strict=True)}
    positions = conditions.simulate_rooms(runner, output, rooms, rate, simulation.image_method)
    for family in known:
        members = [Condition(name, [positions[f"{family}/{name}"]], room=name) for name in names]
        conditions.write_conditions(output.file(family), members)
    conditions.write_index(output.file(), known)
    output.commit()
