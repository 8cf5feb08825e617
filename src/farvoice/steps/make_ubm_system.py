"""Put a GMM-UBM system called NAME together, for the enrolment features in DATA: one directory, or one for each room.

--room-ubms DIR   room-dependent UBMs, which make it paper 2's configuration 2
"""

from pathlib import Path

from farvoice.jobs.runner import Runner
from farvoice.kaldi.dubm import read_dubm
from farvoice.systems.multiroom import MapOptions, MultiRoom, UbmScoreOptions
from farvoice.workdir.feature_dirs import FeatureDir
from farvoice.workdir.model_dirs import commit_model, enrolment_digest


def run(
    runner: Runner,
    name: str,
    ubm: Path,
    data: Path,
    out: Path,
    adaptation: MapOptions,
    scoring: UbmScoreOptions,
    *,
    room_ubms: Path | None = None,
) -> None:
    rooms = FeatureDir.under(data)
    files = [room_ubms / room.path.name / "final.dubm" for room in rooms] if room_ubms else []
    if output := runner.claim(out, [ubm, *files], name, enrolment_digest(rooms), adaptation, scoring):
        commit_model(output, MultiRoom(name, read_dubm(ubm), list(map(read_dubm, files)), adaptation, scoring), rooms)
