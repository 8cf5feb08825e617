"""Adapt a room-independent UBM to all speakers' speech in each room under DATA, into OUT/ROOM/final.dubm."""

from pathlib import Path

from farvoice.jobs.runner import Runner
from farvoice.kaldi.dubm import read_dubm, write_dubm
from farvoice.models.gmm import BEAM
from farvoice.systems.multiroom import MapOptions
from farvoice.training.statistics import View, accumulate_job, split_for_em, total
from farvoice.workdir.conditions import write_index
from farvoice.workdir.feature_dirs import FeatureDir, inputs_of


def run(runner: Runner, ubm: Path, data: Path, out: Path, adaptation: MapOptions) -> None:
    rooms = FeatureDir.under(data)
    output = runner.claim(out, inputs_of(rooms, ubm), adaptation)
    if output is None:
        return
    gmm = read_dubm(ubm)
    for room in rooms:
        name, utterances = room.path.name, room.utterances()
        parts = split_for_em(runner, output, utterances)
        stats = total(runner.map(f"acc.{name}", accumulate_job, parts, gmm=gmm, beam=BEAM, stride=1, view=View()))
        write_dubm(output.file(f"{name}/final.dubm"), adaptation.apply(gmm, stats))
    write_index(output.file(), (room.path.name for room in rooms))
    output.commit()
