"""Who spoke when: the speed of diarize and listen, and the memory for four hours."""

import subprocess
from pathlib import Path

import numpy as np
import soundfile
from harness import RATE, Bench, best_of, missing, row, run
from live import FARVOICE

import farvoice
from farvoice.acoustics.signals import resample
from farvoice.audio.files import write_audio
from farvoice.audio.samples import load


def _prepare(bench: Bench) -> tuple[Path, np.ndarray]:
    """A model in which four people are enrolled, and the meeting: that of --meeting, or ten minutes of test speech."""
    samples, rate = load(bench.meeting) if bench.meeting else (bench.speech(600)[:, None], RATE)
    meeting, model = resample(samples[:, 0], rate, RATE), bench.fresh("meetings") / "model"
    recogniser = farvoice.Recogniser.new(model)
    turns = farvoice.diarize(recogniser, (meeting, RATE))
    for number, label in enumerate(list(turns.talking_time)[:4]):
        speech = farvoice.speech_of((meeting, RATE), turns.turns, label)[0]
        recogniser.enroll(f"talker{number}", (speech[: 20 * RATE], RATE))
    return model, meeting


def meetings(bench: Bench) -> None:
    model, meeting = _prepare(bench)
    file, short, seconds = model.with_name("meeting.wav"), model.with_name("short.wav"), len(meeting) / RATE
    write_audio(file, meeting, RATE)
    write_audio(short, meeting[-60 * RATE :], RATE)
    recogniser, work = farvoice.Recogniser(model), f"diarize, {seconds / 60:.0f} minutes"
    warm = best_of(lambda: farvoice.diarize(recogniser, file), 1)
    row(f"{work}, through the API, warm", warm, "real time", seconds)
    if bench.senko or missing("senko; give its Python as --senko"):
        peer = [bench.senko, Path(__file__).with_name("senko_peer.py"), file, short]
        done = subprocess.run(peer, stdout=subprocess.PIPE, check=False)
        if not done.returncode or missing(f"senko, which failed with status {done.returncode}"):
            row(f"{work}, beside senko", warm, "senko, warm", float(done.stdout.split()[-1]))
    for command, used in (
        (work, run(*FARVOICE, "diarize", model, file)),
        (f"listen, {seconds / 60:.0f} minutes", run(*FARVOICE, "listen", model, stdin=file)),
    ):
        row(f"farvoice {command}", used.cpu, "real time", seconds, f"{used.megabytes:.0f} MB")


def four_hours(bench: Bench) -> None:
    model, meeting = _prepare(bench)
    file, repeats = model.with_name("long.wav"), 4 * 3600 * RATE // len(meeting)
    with soundfile.SoundFile(file, "w", RATE, 1) as sound:
        for repeat in range(repeats):
            sound.write(meeting[137 * repeat :])  # shifted, so that no two pieces are the same
    used = run(*FARVOICE, "diarize", model, file)
    seconds = repeats * len(meeting) / RATE
    row("farvoice diarize, four hours", used.cpu, "real time", seconds, f"{used.megabytes:.0f} MB")


BENCHMARKS = [meetings, four_hours]
