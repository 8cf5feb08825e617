"""The tables of positions and microphones, and the layout that steps/make_areas.sh leaves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.layout import Layout
from farvoice.acoustics.signals import Position
from farvoice.audio.files import MAX_CHANNELS
from farvoice.errors import FarvoiceError, naming
from farvoice.kaldi.datadir import Utterance
from farvoice.options import Options, option
from farvoice.systems.frontend import FrontEnd
from farvoice.tables import read_table, refuse_repeats
from farvoice.workdir.conditions import read_response

LAYOUT_FILE = "layout.npz"
LOCATED_FRONT_END = "array.npz"  # beside the area means: the single-channel front end, with the calibrated array
OFFGRID = "offgrid"


@dataclass(frozen=True)
class AreaOptions(Options):
    """A measured room with areas."""

    positions: Path | None = option(None, "a table of talker positions: position file area role x y z")
    mics: Path | None = option(None, "a table of the array's microphones: channel x y z")
    calibration: Path | None = option(
        None,
        "calibration speech: real recordings labelled by utt2area, or other speech to play in place of the enrolment's",
    )


def check_area_name(area: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]*", area) or "-snr" in area:
        raise FarvoiceError(f"an area cannot be called '{area}': use letters, digits, '.', '_' and '-'")
    return re.sub(r"^(\d+)\.0+$", r"\1", area)  # as a spreadsheet may save a whole number


def read_mics(path: Path) -> np.ndarray:
    """(channels, 3). Channels are counted from 0 or from 1, in any order."""
    rows, places = read_table(path, ["channel", "x", "y", "z"]), {}
    refuse_repeats(rows, "channel")
    for row in rows:
        with naming(row.place):
            places[row.number("channel") or 0] = row.numbers("x", "y", "z")
    if sorted(places) not in (list(range(len(rows))), list(range(1, len(rows) + 1))) or len(rows) > MAX_CHANNELS:
        raise FarvoiceError(f"{path}: the channels must be 0, 1, 2 and so on without gaps, and at most {MAX_CHANNELS}")
    return np.array([places[channel] for channel in sorted(places)])


def read_positions(path: Path, mics: np.ndarray | None) -> tuple[list[Position], list[Position]]:
    """The calibration positions, and the offgrid ones."""
    rows = read_table(path, ["position", "file", "area"], ["role", "x", "y", "z"])
    refuse_repeats(rows, "position")
    roles: dict[str, list[Position]] = {"calibration": [], OFFGRID: []}
    for row in rows:
        with naming(row.place):
            role = row.cells.get("role", "calibration").lower().replace("-", "")
            if role not in roles:
                raise FarvoiceError(f"the role must be calibration or offgrid, not '{row.cells['role']}'")
            position, place = read_response(row.file("file"), row.cells["position"]), row.numbers("x", "y", "z")
            if position.response.shape[1] != (1 if mics is None else len(mics)):
                listed = "there is no --mics" if mics is None else f"--mics lists {len(mics)}"
                raise FarvoiceError(f"{row.cells['file']} has {position.response.shape[1]} channels, and {listed}")
            roles[role].append(
                replace(position, area=check_area_name(row.cells["area"]), place=np.array(place) if place else None)
            )
    for position in roles[OFFGRID]:
        if position.area not in {calibrated.area for calibrated in roles["calibration"]}:
            raise FarvoiceError(f"{path}: area {position.area} has no calibration position, so no calibration speech")
    return roles["calibration"], roles[OFFGRID]


def read_layout(directory: Path) -> Layout:
    return records.load(directory / LAYOUT_FILE, Layout)


def with_layout(front_end: FrontEnd, layout: Layout) -> FrontEnd:
    mics = 0 if layout.mics is None or len(layout.mics) < 2 else len(layout.mics)
    return replace(front_end, mics=mics, reference=layout.reference)


def from_array(utterances: Sequence[Utterance], front_end: FrontEnd) -> bool:
    """Are these the array's own recordings, and so already in the room?"""
    return int(utterances[0].tables.get("reco2channels", 1)) == front_end.mics
