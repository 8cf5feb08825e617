"""Saved recognisers, through the commands and the API."""

import shutil
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import RATE, ROOT, Bench, best_of, row, run

import farvoice
from farvoice import Recogniser
from farvoice.acoustics.images import image_response
from farvoice.acoustics.signals import Reverberator, Source, resample
from farvoice.audio.files import write_audio
from farvoice.corpora.recordings import read_recordings
from farvoice.files import write_lines
from farvoice.kaldi.utterances import read_utterances
from farvoice.store.directory import ModelDir

FARVOICE = (sys.executable, "-m", "farvoice")


def _robust(bench: Bench, *more: object) -> Path:
    background = (word for path in bench.background for word in ("--background", path))
    run(ROOT / "run.sh", "--enroll", bench.enroll, *background, "--work", bench.scratch / "robust", *more)
    return bench.scratch / "robust"


def with_speakers(bench: Bench, model: Path, count: int) -> Path:
    store = ModelDir(shutil.copytree(model, bench.fresh("model"), dirs_exist_ok=True))
    voices = store.voices()[0]
    shutil.rmtree(store.path / "speakers")
    for number in range(count):
        store.speakers.write(replace(voices[number % len(voices)], speaker=f"s{number}"))
    return store.path


def _identify(bench: Bench, trained: Path, count: int) -> None:
    model, file = with_speakers(bench, trained, count), bench.scratch / "six.wav"
    write_audio(file, bench.speech(6), RATE)
    recogniser = Recogniser(model)
    row(f"farvoice identify, 6 s, {count} speakers", min(run(*FARVOICE, "identify", model, file).cpu for _ in range(3)))
    row("The same through the API, warm", best_of(lambda: recogniser.identify(file), 10))
    if count == 1000:
        write_audio(bench.scratch / "new.wav", bench.speech(24), RATE)
        for words in (("enroll", "new", bench.scratch / "new.wav"), ("list",), ("remove", "new")):
            row(f"farvoice {words[0]}, {count} speakers", run(*FARVOICE, words[0], model, *words[1:]).cpu)


def identify(bench: Bench) -> None:
    trained = _robust(bench) / "exp/models/robust"
    for count in (5, 60, 1000):
        _identify(bench, trained, count)


def listen(bench: Bench) -> None:
    out, centre = bench.scratch / "listen", np.array([1.5, 0.3, 1.2])
    mics = centre + np.vstack([0.048 * np.eye(3), -0.048 * np.eye(3), np.zeros(3)])
    write_lines(
        bench.scratch / "mics.tsv", ["channel x y z", *(f"{n} {x} {y} {z}" for n, (x, y, z) in enumerate(mics))]
    )
    run(
        ROOT / "run.sh", "--experiment", "areas", "--mics", bench.scratch / "mics.tsv", "--stop-stage", 5, "--work", out
    )
    room = Reverberator(
        image_response(np.array([3, 3.45, 2.6]), np.array([2.1, 2, 1.2]), mics, 0.7, 0.2, RATE, "lehmann")
    )
    models = {"array": out / "exp/models/array", "robust": _robust(bench) / "exp/models/robust"}
    write_audio(out / "stream.wav", 5 * room(Source(bench.speech(600))), RATE)
    for name, model in models.items():
        used = run(*FARVOICE, "listen", model, stdin=out / "stream.wav")
        row(f"farvoice listen, 10 min, 7 channels, {name}", used.cpu, "real time", 600, f"{used.megabytes:.0f} MB")


def listening_error(bench: Bench) -> None:
    """Not a timing: the first test set as one stream, in a random order, with a second of quiet between utterances."""
    recogniser, rng = Recogniser(_robust(bench) / "exp/models/robust"), np.random.default_rng(0)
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


BENCHMARKS = [identify, listen, listening_error]
