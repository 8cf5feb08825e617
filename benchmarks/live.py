"""Listening to a stream."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import RATE, ROOT, Bench, row, run

import farvoice
from farvoice import Recogniser
from farvoice.acoustics.images import image_response
from farvoice.acoustics.signals import Reverberator, Source, resample
from farvoice.audio.files import write_audio
from farvoice.corpora.recordings import read_recordings
from farvoice.files import write_lines
from farvoice.kaldi.utterances import read_utterances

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


def listening_error(bench: Bench) -> None:
    """Not a timing: the first test set as one stream, in a random order, with a second of quiet between utterances."""
    recogniser, rng = Recogniser(robust_model(bench)), np.random.default_rng(0)
    utterances = [
        (u.speaker, resample(x[:, 0], rate, RATE))
        for u, x, rate in read_utterances(read_recordings(bench.tests[0], []))
    ]
    speakers, clips = zip(*(utterances[at] for at in rng.permutation(len(utterances))), strict=True)
    ends = np.cumsum([len(clip) + RATE for clip in clips])
    dry = np.concatenate([np.pad(clip, (RATE // 2, RATE // 2)) for clip in clips])
    response = image_response(
        np.array([6, 5, 3.0]), np.array([1.5, 2, 1.5]), np.array([[4, 3, 1.2]]), 0.85, 0.6, RATE, "lehmann"
    )
    for name, signal in (
        ("as given", dry),
        ("in a room", Reverberator(response / np.linalg.norm(response))(Source(dry))[:, 0]),
    ):
        signal = signal + rng.standard_normal(len(signal), np.float32) * np.float32(1e-4)
        parts = np.split(signal, ends[:-1])
        offline = [
            recogniser.identify((part[RATE // 2 : -RATE // 2], RATE), false_alarm=None).speaker for part in parts
        ]
        events = [
            (np.searchsorted(ends, (e.start + e.end) / 2 * RATE), e)
            for e in farvoice.listen(recogniser, parts, RATE)
            if e.final
        ]
        last = {at: event.best for at, event in events}
        errors = [
            100 * np.mean([found[at] != speaker for at, speaker in enumerate(speakers)])
            for found in (offline, defaultdict(str, last))
        ]
        every = 100 * np.mean([event.best != speakers[at] for at, event in events])
        delay = max(event.decided - event.end for _, event in events)
        note = f"offline {errors[0]:.1f}; all {len(events)} final lines {every:.1f}; delay {delay:.2f} s"
        row(f"Error in percent of listen's last line for each utterance, {name}", errors[1], note=note)


BENCHMARKS = [listen, listening_error]
