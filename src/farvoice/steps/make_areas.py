"""Write the test conditions of a room with areas: asis, one for each area, offgrid, and each again at each --snr.

The room is that of --positions, or else paper 1's, simulated. Real recordings as --calibration need neither.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.layout import GridOptions, Layout, condition_name
from farvoice.acoustics.rooms import Room
from farvoice.acoustics.signals import Condition, Position
from farvoice.corpora.recordings import read_recordings
from farvoice.errors import FarvoiceError, naming
from farvoice.jobs.outputs import digest
from farvoice.jobs.runner import Runner
from farvoice.settings import STREAM_SETTINGS, SeedOptions, Settings, read_streams
from farvoice.workdir import conditions
from farvoice.workdir.area_layout import (
    LAYOUT_FILE,
    OFFGRID,
    AreaOptions,
    check_area_name,
    read_mics,
    read_positions,
)
from farvoice.workdir.conditions import ASIS, NoiseOptions, SimulationOptions

SETTINGS = STREAM_SETTINGS  # rooms are simulated at the front end's rate


def _in_order(areas: set[str]) -> list[str]:
    return sorted(areas, key=lambda area: (0, int(area)) if area.isdecimal() else (1, area))


def _recorded_areas(calibration: Path | None) -> list[str]:
    utterances = read_recordings(calibration, []) if calibration else []
    with naming(calibration):
        unlabelled = [utterance.id for utterance in utterances if "utt2area" not in utterance.tables]
        if 0 < len(unlabelled) < len(utterances):
            raise FarvoiceError(f"the utterance {unlabelled[0]} has no area")
        areas = {utterance.tables["utt2area"] for utterance in utterances if not unlabelled}
        for area in areas:
            check_area_name(area)
    return _in_order(areas)


def _measured_layout(positions: list[Position], mics: np.ndarray | None) -> Layout:
    areas = _in_order({position.area for position in positions})
    places = [[p.place for p in positions if p.area == area and p.place is not None] for area in areas]
    return Layout(areas, np.array([np.mean(points, 0) for points in places]) if all(places) else None, mics)


def _conditions(layout: Layout, on_grid: list[Position], off_grid: list[Position]) -> list[Condition]:
    played = []
    for area in layout.areas:
        if positions := [position for position in on_grid if position.area == area]:
            name = condition_name(area)
            played.append(Condition(name, positions, layout.reference, room=name, mean="mean"))
    if off_grid:
        played.append(Condition(OFFGRID, off_grid, layout.reference, room=OFFGRID))
    return [Condition(ASIS, room=ASIS), *played]


def _grid_rooms(grid: GridOptions, layout: Layout, rng: np.random.Generator) -> dict[str, Room]:
    """A talker at the centre of each area, and another a step away."""
    rooms: dict[str, Room] = {}
    assert layout.places is not None
    for area, place in zip(layout.areas, layout.places, strict=True):
        with naming(f"area {area} of the simulated room"):
            step = np.r_[rng.uniform(-0.25, 0.25, 2) * grid.area_size, 0]
            rooms |= {area: grid.room(layout, place), OFFGRID + area: grid.room(layout, place + step)}
    return rooms


def run(
    runner: Runner,
    settings: Settings,
    out: Path,
    measured: AreaOptions,
    grid: GridOptions,
    simulation: SimulationOptions,
    noise: NoiseOptions,
    random: SeedOptions,
) -> None:
    mics = read_mics(measured.mics) if measured.mics else None
    recorded = _recorded_areas(measured.calibration)
    on_grid, off_grid = read_positions(measured.positions, mics) if measured.positions else ([], [])
    rate = read_streams(settings)[0].cepstra.sample_frequency
    described = digest([on_grid, off_grid, mics, recorded, rate])
    output = runner.claim(out, [noise.noise] if noise.noise else [], described, grid, simulation, noise, random)
    if output is None:
        return
    if on_grid:
        layout = _measured_layout(on_grid, mics)
        if recorded and recorded != layout.areas:
            area = _in_order(set(recorded) ^ set(layout.areas))[0]
            lack = "no calibration position" if area in recorded else f"no calibration speech in {measured.calibration}"
            raise FarvoiceError(f"{measured.positions}: area {area} has {lack}")
    elif recorded:
        layout = Layout(recorded, None, mics)
    else:
        layout = grid.layout(mics)
        rooms = _grid_rooms(grid, layout, np.random.default_rng(random.seed))
        found = conditions.simulate_rooms(runner, output, rooms, rate, simulation.image_method)
        on_grid = [replace(found[area], area=area) for area in layout.areas]
        off_grid = [replace(found[OFFGRID + area], area=area) for area in layout.areas]
    conditions.write_conditions(output.file(), noise.add(_conditions(layout, on_grid, off_grid), random.seed))
    records.save(output.file(LAYOUT_FILE), layout)
    output.commit()
