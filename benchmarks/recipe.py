"""Whole experiments through run.sh."""

import os
from pathlib import Path

import numpy as np
from harness import ROOT, Bench, best_of, has_kaldi, missing, row, run
from kernels import pyroom_response

from farvoice.audio.files import write_audio
from farvoice.files import write_lines
from farvoice.kaldi.datadir import read_data_dir
from farvoice.kaldi.dubm import read_dubm
from farvoice.kaldi.utterances import read_utterances


def _frames(directories: list[Path], table: str) -> int:
    return sum(
        int(line.split()[1]) for directory in directories for line in (directory / table).read_text().splitlines()
    )


def _kaldi_rooms(bench: Bench, work: Path) -> dict[str, float]:
    """Kaldi's CPU seconds for the run in `work`: each binary is timed on part of the data, and scaled by frames.

    In its favour: audio is already WAV, wall coefficients need no search, MAP updates (which it lacks for these
    models) and the report cost nothing, and UBMs get our schedule in place of its slower default.
    """
    out, feats, conf = bench.fresh("kaldi"), work / "data/rooms/feats", ROOT / "conf/mfcc.conf"
    clean, rooms = [feats / "enroll"], sorted(feats.glob("enroll-rooms/*/room*"))
    tests = [path.parent for path in feats.glob("test/*/*/feats.scp")]
    keys = []
    for utterance, samples, rate in read_utterances(read_data_dir(work / "data/rooms/enroll")):
        write_audio(out / f"{len(keys)}.wav", samples, rate)
        keys.append(utterance.id)
    response = np.array([6, 5, 3.0]), 0.87, 0.6
    write_audio(out / "room.wav", pyroom_response(*response), 16000)
    played = f"wav-reverberate --impulse-response={out}/room.wav {out}/{{}}.wav - |"
    per_frame = {}
    for name, pattern in (("clean", f"{out}/{{}}.wav"), ("played", played)):
        write_lines(out / "wav.scp", (f"{key} {pattern.format(number)}" for number, key in enumerate(keys)))
        command = f"cd {out}; compute-mfcc-feats --config={conf} scp:wav.scp ark:mfcc && compute-vad ark:mfcc ark:vad"
        per_frame[name] = run(command).cpu / _frames(clean, "utt2num_frames")
    unreverberated = [*clean, *(test for test in tests if test.name == "asis")]
    reverberated = [directory for directory in (*rooms, *tests) if directory not in unreverberated]

    ubm, speech, some = work / "exp/rooms/ubm/final.dubm", f"ark:{out}/speech.ark", _frames(clean, "utt2num_speech")
    run(f"select-voiced-frames scp:{clean[0]}/feats.scp scp:{clean[0]}/vad.scp {speech}")
    growth = f"--num-gauss={len(read_dubm(ubm))} --num-gauss-init=4 --num-iters=6"
    start = run(f"gmm-global-init-from-feats {growth} {speech} {out}/start").cpu
    select = run(f"gmm-gselect --n=30 {ubm} {speech} ark:{out}/select").cpu / some
    accumulate = run(f"gmm-global-acc-stats --gselect=ark:{out}/select {ubm} {speech} {out}/stats").cpu / some
    best = run(f"gmm-gselect --n=5 {ubm} {speech} ark:{out}/select").cpu / some
    each = (
        min(
            run(f"gmm-global-get-frame-likes --average --gselect=ark:{out}/select {ubm} {speech} ark:/dev/null").cpu
            for _ in range(3)
        )
        / some
    )
    in_rooms, speakers = _frames(rooms, "utt2num_speech"), len((clean[0] / "spk2utt").read_text().splitlines())
    return {
        "responses": len(rooms) * best_of(lambda: pyroom_response(*response), 1),
        "features": per_frame["clean"] * _frames(unreverberated, "utt2num_frames")
        + per_frame["played"] * _frames(reverberated, "utt2num_frames"),
        "UBMs": start * (1 + len(rooms) // 6) + (some + in_rooms) * (select + 3 * accumulate),
        "statistics for MAP": (some + 3 * in_rooms) * accumulate,
        "scores": _frames(tests, "utt2num_speech") * (4 * best + (6 + speakers * (1 + 6 + 2)) * each),
    }


def _data(bench: Bench) -> list[object]:
    tests = (word for test in bench.tests for word in ("--test", test))
    return ["--enroll", bench.enroll, *tests, "--test-rooms", bench.rooms]


def rooms(bench: Bench) -> None:
    command = [ROOT / "run.sh", "--config", "conf/rooms.conf", *_data(bench), "--nj", 1]
    one = run(*command, "--work", bench.fresh("rooms"))
    row("Rooms experiment", one.cpu, note=f"{one.megabytes:.0f} MB")
    row("The finished run again", run(*command, "--work", bench.scratch / "rooms").cpu)
    if has_kaldi():
        parts = _kaldi_rooms(bench, bench.scratch / "rooms")
        note = "extrapolated: " + ", ".join(f"{name} {seconds:.0f}" for name, seconds in parts.items())
        row("Rooms experiment, beside Kaldi", one.cpu, "Kaldi and pyroomacoustics", sum(parts.values()), note)


def others(bench: Bench) -> None:
    """These have no peer. The areas experiment needs isolated words, so it is timed on the toy corpus alone."""
    background = [word for directory in bench.background for word in ("--background", directory)]
    for name in ("hybrid", "robust"):
        command = [ROOT / "run.sh", "--experiment", name, *_data(bench), *background, "--nj", 1]
        work = bench.fresh("other")
        training, rest = run(*command, "--stop-stage", 4, "--work", work), run(*command, "--work", work)
        note = f"{training.cpu:.0f} of it to the end of training; {max(training.megabytes, rest.megabytes):.0f} MB"
        row(f"{name.capitalize()} experiment", training.cpu + rest.cpu, note=note)


def toy(bench: Bench) -> None:
    used = run(ROOT / "run.sh", "--nj", 1, "--work", bench.fresh("toy-run"))
    row("./run.sh on the toy corpus, already compiled", used.cpu, note=f"{used.megabytes:.0f} MB")
    row(
        "./run.sh on the toy corpus with two jobs, wall",
        run(ROOT / "run.sh", "--nj", 2, "--work", bench.fresh("toy-run")).wall,
    )


def slurm(bench: Bench) -> None:
    if os.environ.get("SLURM_CONF") or missing("Slurm: set SLURM_CONF to the cluster that may be used"):
        used = run(ROOT / "run.sh", "--cmd", "slurm", "--nj", 2, "--work", bench.fresh("slurm"))
        row("./run.sh on the toy corpus on Slurm, wall", used.wall)


BENCHMARKS = [rooms, others, toy, slurm]
