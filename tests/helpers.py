"""Running the product as a user does, and Kaldi as a reference."""

import csv
import io
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

ROOT = Path(__file__).parents[1]
ENV = os.environ | {"FARVOICE_PYTHON": sys.executable}
NO_NETWORKS = {"FARVOICE_MODELS": str(ROOT / "tests")}  # a run then has no `neural`, and downloads nothing
KALDI_PATH = f"{ROOT}/.kaldi/bin:{os.environ['PATH']}"
needs_kaldi = pytest.mark.skipif(
    not shutil.which("compute-mfcc-feats", path=KALDI_PATH),
    reason="Kaldi's binaries are neither on PATH nor in .kaldi/bin",
)


def call(*words, status=0, env=None, **more):
    """Runs a command, checks its exit status, and checks that it shows no traceback."""
    done = subprocess.run(
        [str(word) for word in words], env=ENV | (env or {}), capture_output=True, check=False, **more
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def script(name, *words, env=NO_NETWORKS, **more):
    return call(ROOT / name, *words, env=NO_NETWORKS | env, **more)


def farvoice(*words, **more):
    return call(sys.executable, "-m", "farvoice", *words, **more)


def refusal(name, *words, **more):
    """The one line of error that a script gives."""
    errors = [line for line in script(name, *words, status=2, **more).stderr.splitlines() if "error" in line]
    assert len(errors) == 1, errors
    return errors[0]


def kaldi(command):
    return call("bash", "-o", "pipefail", "-c", command, env={"PATH": KALDI_PATH})


def rooms_arguments(corpus, work, *more):
    """A small rooms experiment."""
    data = ["--enroll", corpus / "enroll", "--test", corpus / "test", "--test-rooms", corpus / "rooms.tsv"]
    return ["--config", "conf/rooms.conf", "--num-rooms", 2, "--nj", 1, *data, "--work", work, *more]


def read_results(work):
    with (work / "exp/report/results.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {(r["system"], r["test"], r["condition"], r["metric"]): float(r["value"]) for r in rows}


def read_scores(path):
    return {(s, u): float(value) for s, u, value in map(str.split, path.read_text("utf-8").splitlines())}


def all_scores(work):
    root = work / "exp/scores"
    files = (path for path in root.glob("*/*/*/scores"))
    return {(str(path.relative_to(root)), *pair): value for path in files for pair, value in read_scores(path).items()}


def assert_same_scores(one, other, tolerance=1e-4):
    assert one and one.keys() == other.keys()
    np.testing.assert_allclose([one[key] for key in one], [other[key] for key in one], atol=tolerance, rtol=0)


def made_at(work):
    """When each output under a work directory was last made."""
    return {str(path.parent.relative_to(work)): path.stat().st_mtime_ns for path in work.rglob("stamp.json")}


def remade(work, before):
    return {name for name, time in made_at(work).items() if before.get(name) != time}


def encoded(samples, kind="WAV", subtype="PCM_16", rate=16000):
    """The bytes of a file, as libsndfile writes it."""
    soundfile.write(buffer := io.BytesIO(), samples, rate, subtype, format=kind)
    return buffer.getvalue()


def compressed(samples, container, codec, rate, video=False, **options):
    """The bytes of a file, as FFmpeg writes it from mono samples at 16 kHz. Video lasts a second longer than sound."""
    import av

    with tempfile.NamedTemporaryFile() as file:
        with av.open(file.name, "w", container, options=options) as output:
            pictures = output.add_stream("mpeg4", 5, width=16, height=16) if video else None
            packets = []
            if codec:
                sound = output.add_stream(codec, rate, layout="mono", bit_rate=12200 if rate == 8000 else 48000)
                resampled = soxr.resample(samples.astype(np.float32), 16000, rate)
                frame = av.AudioFrame.from_ndarray(resampled[None], "flt", "mono")
                frame.sample_rate, frame.pts = rate, 0
                packets += sound.encode(frame) + sound.encode(None)
            if pictures:
                for _ in range(5 + len(samples) // 3200):
                    packets += pictures.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8)))
                packets += pictures.encode(None)
            output.mux(packets)
        return Path(file.name).read_bytes()


def write_files(directory, **files):
    """`wav_scp=` writes wav.scp."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / name.replace("_scp", ".scp")).write_bytes(text.encode())
    return directory


def replace_array(file, member, change):
    """Edit one array of a stored record, as someone with NumPy and a zip tool could."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    np.save(edited := io.BytesIO(), change(np.load(io.BytesIO(members[member]))))
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in (members | {member: edited.getvalue()}).items():
            archive.writestr(name, data)
