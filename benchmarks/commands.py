"""Whole commands: start-up, decoding and disk included."""

import shutil
import sys
from pathlib import Path

import numpy as np
import soundfile
from harness import RATE, ROOT, Bench, has_kaldi, missing, row, run

from farvoice.acoustics.signals import resample
from farvoice.files import write_lines
from farvoice.kaldi.ark import ArkReader
from farvoice.recipe.steps import step_names

# Name: files, seconds each, rate, how wav.scp names a file for us and for Kaldi, and seconds in a segment.
SHAPES = {
    "6 h of 10 s WAVs": (2160, 10, RATE, "{}.wav", "{}.wav", 0),
    "4 h at 8 kHz": (1440, 10, 8000, "{}.wav", "{}.wav", 0),
    "2 h at 48 kHz, resampled": (720, 10, 48000, "{}.wav", "{}.wav", 0),
    "20,000 half-second files": (20000, 0.5, RATE, "{}.wav", "{}.wav", 0),
    "4 hour-long recordings with segments": (4, 3600, RATE, "{}.wav", "{}.wav", 5),
    "2 h of FLAC (Kaldi: through sox)": (720, 10, RATE, "{}.flac", "sox {}.flac -t wav - |", 0),
    "2 h through pipes": (720, 10, RATE, "cat {}.wav |", "cat {}.wav |", 0),
}


def _mfcc(bench: Bench, name: str, count: int, seconds: float, rate: int, ours: str, theirs: str, segment: int) -> None:
    data, distinct = bench.fresh("audio"), min(count, round(3600 / seconds))
    for number, piece in enumerate(np.split(bench.speech(distinct * seconds), distinct)):
        soundfile.write(
            data / f"{number}.{'flac' if 'flac' in ours else 'wav'}", resample(piece, RATE, rate), rate, "PCM_16"
        )
    for file, pattern in (("wav.scp", ours), ("kaldi.scp", theirs)):
        write_lines(data / file, (f"r{n:05d} {pattern.format(data / str(n % distinct))}" for n in range(count)))
    keys, source = [f"r{n:05d}" for n in range(count)], f"scp:{data}/kaldi.scp"
    if segment:
        cuts = [(f"{key}-{at:05d}", key, at, at + segment) for key in keys for at in range(0, int(seconds), segment)]
        write_lines(data / "segments", (" ".join(map(str, cut)) for cut in cuts))
        keys, source = [cut[0] for cut in cuts], f"'ark:extract-segments {source} {data}/segments ark:- |'"
    write_lines(data / "utt2spk", (f"{key} s" for key in keys))
    flags = f"--sample-frequency={min(rate, RATE)}"
    mine = min(run(ROOT / "steps/make_features.sh", "--nj", 1, flags, data, bench.fresh("feats")).cpu for _ in range(2))
    command = f"compute-mfcc-feats --dither=0 --allow-downsample {flags} {source} ark,scp:{data}/a.ark,{data}/a.scp"
    kaldi = min(run(command).cpu for _ in range(2))
    vad = run(f"compute-vad ark:{data}/a.ark ark,scp:{data}/vad.ark,{data}/vad.scp").cpu
    one, other = (
        ArkReader()(path.read_text().split()[1]) for path in (bench.scratch / "feats/feats.scp", data / "a.scp")
    )
    difference = np.linalg.norm(one - other) / np.linalg.norm(other)
    assert difference < (0.2 if rate > RATE else 1e-3), difference  # the two resamplers' filters differ
    note = f"differs by {difference:.0e}; ours also writes a VAD, which would cost Kaldi {vad:.2g} more"
    row(f"MFCC command, {name}", mine, "Kaldi", kaldi, note)


def mfcc(bench: Bench) -> None:
    if has_kaldi():
        for name, shape in SHAPES.items():
            if "FLAC" not in name or shutil.which("sox") or missing("FLAC, which Kaldi reads through sox"):
                _mfcc(bench, name, *shape)


def evaluation(bench: Bench) -> None:
    out, rng = bench.fresh("trials"), np.random.default_rng(0)
    pairs = [(f"s{model} t{test}", model == test % 1000) for test in range(4000) for model in range(1000)]
    scores = rng.standard_normal(len(pairs)).tolist()
    write_lines(out / "scores", (f"{pair} {s + 3 * same:.6f}" for (pair, same), s in zip(pairs, scores, strict=True)))
    write_lines(out / "key", (f"{pair} {'target' if same else 'nontarget'}" for pair, same in reversed(pairs)))
    mine = run(ROOT / "steps/evaluate.sh", "--key", out / "key", out / "scores")
    join = f"awk 'NR == FNR {{ label[$1, $2] = $3; next }} {{ print $3, label[$1, $2] }}' {out}/key {out}/scores"
    theirs = run(f"{join} | compute-eer -").cpu if has_kaldi() else None
    row(
        "Four million trials",
        mine.cpu,
        "awk and compute-eer",
        theirs,
        f"the peer has no intervals; {mine.megabytes:.0f} MB",
    )


def _step_scripts() -> list[Path]:
    return [path for name in step_names() for path in ROOT.glob(f"*/{name}.sh")]


def steps_alone(bench: Bench) -> None:
    """On the toy corpus, where start-up is most of the time."""
    out, toy = bench.fresh("steps"), bench.toy
    commands: list[tuple[str | Path, ...]] = [
        ("utils/validate_data_dir.sh", toy / "enroll"),
        ("utils/subset_data_dir.sh", "--per-spk", "2", toy / "enroll", out / "some"),
        ("steps/prepare_data.sh", "--nj", "1", out / "data", out / "some"),
        ("steps/make_features.sh", "--nj", "1", out / "data", out / "feats"),
        ("steps/train_ubm.sh", "--nj", "1", out / "ubm", out / "feats"),
        ("steps/train_background_hmm.sh", "--nj=1", "--flat-passes=1", "--split-passes=1", out / "feats", out / "hmm"),
        ("steps/segment.sh", "--nj=1", out / "hmm", out / "feats", out / "segmented"),
        ("steps/make_test_rooms.sh", "--nj=1", "--test-rooms", ROOT / "conf/toy-rooms.tsv", out / "rooms"),
        ("steps/make_training_rooms.sh", "--nj=1", out / "training-rooms"),
        ("steps/make_ubm_system.sh", "mine", out / "ubm/final.dubm", out / "feats", out / "system"),
        ("steps/enroll.sh", "--nj", "1", out / "system", out / "feats", out / "speakers"),
        ("steps/score.sh", "--nj", "1", out / "speakers", out / "feats", "some", out / "scores"),
        ("steps/evaluate.sh", "--utt2spk", out / "some/utt2spk", out / "scores/mine/some/asis/scores"),
        ("run.sh", "--help"),
    ]
    for name, *words in commands:
        row(f"{name}, tiny input", run(ROOT / name, *words).cpu)
    starts = {path.stem: run(path, "--help").cpu for path in _step_scripts()}
    row(f"The slowest start-up of all {len(starts)} steps", max(starts.values()), note=max(starts, key=starts.get))
    row("farvoice --version", run(sys.executable, "-m", "farvoice", "--version").cpu)


def numba_start_up(bench: Bench) -> None:
    """What it costs to load cached kernels by numba's public interface alone, as with an untested release of it."""
    data = bench.fresh("one-file")
    soundfile.write(data / "a.wav", bench.speech(6), RATE, "PCM_16")
    write_lines(data / "wav.scp", [f"a {data}/a.wav"])
    write_lines(data / "utt2spk", ["a a"])

    def seconds(change: str) -> float:
        program = f"from farvoice import cli; from farvoice.native import compiled; {change}; cli.main()"
        command = sys.executable, "-c", program, "step", "make_features", "--nj=1", data
        return min(run(*command, bench.fresh("feats")).cpu for _ in range(4))

    public = seconds("compiled._load_without_compiler = lambda dispatcher: None")
    row("MFCC command, one 6 s file", seconds("pass"), "by numba's public interface", public)


BENCHMARKS = [mfcc, evaluation, steps_alone, numba_start_up]
