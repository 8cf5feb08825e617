"""Listening to a stream."""

import sys
from pathlib import Path

import numpy as np
from harness import RATE, ROOT, Bench, row, run

from farvoice.acoustics.images import image_response
from farvoice.acoustics.signals import Reverberator, Source
from farvoice.audio.files import write_audio
from farvoice.files import write_lines

FARVOICE = (sys.executable, "-m", "farvoice")


def robust_model(bench: Bench) -> Path:
    background = (word for path in bench.background for word in ("--background", path))
    work = bench.scratch / "robust"
    run(ROOT / "run.sh", "--experiment", "robust", "--nj", 1, "--enroll", bench.enroll, *background, "--work", work)
    return work / "exp/models/robust"


def listen(bench: Bench) -> None:
    out, centre = bench.scratch / "listen", np.array([1.5, 0.3, 1.2])
    mics = centre + np.vstack([0.048 * np.eye(3), -0.048 * np.eye(3), np.zeros(3)])
    write_lines(
        bench.scratch / "mics.tsv", ["channel x y z", *(f"{n} {x} {y} {z}" for n, (x, y, z) in enumerate(mics))]
    )
    run(
        ROOT / "run.sh",
        "--experiment",
        "areas",
        "--mics",
        bench.scratch / "mics.tsv",
        "--stop-stage",
        5,
        "--nj",
        1,
        "--work",
        out,
    )
    room = Reverberator(
        image_response(np.array([3, 3.45, 2.6]), np.array([2.1, 2, 1.2]), mics, 0.7, 0.2, RATE, "lehmann")
    )
    models = {"array": out / "exp/models/array", "robust": robust_model(bench)}
    write_audio(out / "stream.wav", 5 * room(Source(bench.speech(600))), RATE)
    for name, model in models.items():
        used = run(*FARVOICE, "listen", model, stdin=out / "stream.wav")
        row(f"farvoice listen, 10 min, 7 channels, {name}", used.cpu, "real time", 600, f"{used.megabytes:.0f} MB")


BENCHMARKS = [listen]
