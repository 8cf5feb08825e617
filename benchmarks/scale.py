"""Ten times the audio, and ten times the speakers, through the baseline's steps. The audio repeats."""

from harness import RATE, ROOT, Bench, row, run

from farvoice.audio.files import write_audio
from farvoice.files import write_lines

_FILES = 200


def _run(bench: Bench, hours: int, speakers: int) -> None:
    """Nine tenths of the audio enrols and trains the UBM; a tenth is tested against every speaker."""
    out, audio = bench.fresh("scale"), bench.scratch / "scale-audio"
    for name, count in (("enroll", hours * 324), ("test", hours * 36)):
        (out / name).mkdir()
        keys = [f"s{number % speakers:04d}-{name}{number}" for number in range(count)]
        write_lines(out / name / "wav.scp", (f"{key} {audio}/{n % _FILES}.wav" for n, key in enumerate(keys)))
        write_lines(out / name / "utt2spk", (f"{key} {key[:5]}" for key in keys))
    enroll, test, ubm = out / "enroll-feats", out / "test-feats", out / "ubm"
    features = ("make_features", "--config", ROOT / "conf/rooms.conf")
    steps = {
        "features": [(*features, out / "enroll", enroll), (*features, out / "test", test)],
        "UBM": [("train_ubm", "--num-gauss", 512, ubm, enroll)],
        "enrol": [
            ("make_ubm_system", "baseline", ubm / "final.dubm", enroll, out / "system"),
            ("enroll", out / "system", enroll, out / "speakers"),
        ],
        "score": [("score", out / "speakers", test, "test", out / "scores")],
    }
    used = {
        name: [run(ROOT / f"steps/{step}.sh", "--nj", 1, *words) for step, *words in commands]
        for name, commands in steps.items()
    }
    note = "; ".join(
        f"{name} {sum(u.cpu for u in usages):.0f} s, {max(u.megabytes for u in usages):.0f} MB"
        for name, usages in used.items()
    )
    disk = sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e9
    work = f"{hours} h, {speakers} speakers"
    row(work, sum(usage.cpu for usages in used.values() for usage in usages), note=f"{note}; {disk:.1f} GB on disk")


def scale(bench: Bench) -> None:
    audio = bench.fresh("scale-audio")
    for number, piece in enumerate(bench.speech(10 * _FILES).reshape(_FILES, -1)):
        write_audio(audio / f"{number}.wav", piece, RATE)
    for shape in ((10, 100), (100, 1000)):
        _run(bench, *shape)


BENCHMARKS = [scale]
