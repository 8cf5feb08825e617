"""Write the test conditions: asis, each room of --test-rooms, and each of those again at each --snr."""

from pathlib import Path

from farvoice.acoustics.signals import Condition
from farvoice.corpora.room_table import RoomTableOptions, read_rooms
from farvoice.jobs.runner import Runner
from farvoice.settings import STREAM_SETTINGS, SeedOptions, Settings, read_streams
from farvoice.workdir import conditions
from farvoice.workdir.conditions import ASIS, NoiseOptions, SimulationOptions

SETTINGS = STREAM_SETTINGS  # rooms are simulated at the front end's rate


def run(
    runner: Runner,
    settings: Settings,
    out: Path,
    table: RoomTableOptions,
    simulation: SimulationOptions,
    noise: NoiseOptions,
    random: SeedOptions,
) -> None:
    rooms, rate = read_rooms(table.test_rooms, random.seed), read_streams(settings)[0].cepstra.sample_frequency
    files = [file for file in (*(room.file for room in rooms), noise.noise) if file]
    output = runner.claim(out, files, rooms, rate, simulation, noise, random)
    if output is None:
        return
    simulated = {room.name: room.simulated for room in rooms if room.simulated}
    positions = conditions.simulate_rooms(runner, output, simulated, rate, simulation.image_method)
    positions |= {room.name: conditions.read_response(room.file, room.name) for room in rooms if room.file}
    clean = [Condition(room.name, [positions[room.name]], room=room.name, mean="mean") for room in rooms]
    conditions.write_conditions(output.file(), noise.add([Condition(ASIS, room=ASIS), *clean], random.seed))
    output.commit()
