"""Writes models.tar.xz: one small format-1 directory of each kind of system, and what its release said of some clips.

It needs a checkout of commit 3e7289a, and a Python in which that is the farvoice that is imported:

    python tests/format1/make.py CHECKOUT
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import kaldiio
import numpy as np
import soundfile

import farvoice

COMPOSED, DECOMPOSED, ONLY_DECOMPOSED = "Jos\u00e9", "Jose\u0301", "Zoe\u0308"
MODELS = {
    "robust": "robust",
    "robust-calibrated": "robust",
    "baseline": "baseline",
    "room-ubm": "room-ubm",
    "hybrid": "hybrid",
    "combined-pdcmn": "combined-pdcmn",
    "array": "array",
}
SMALL = {
    "robust": "--num-ceps 5 --delta-ceps 2",
    "rooms": "--num-gauss 4 --num-rooms 2 --num-ceps 9 --vad hmm --hmm-states 3 --hmm-gauss 1",
    "hybrid": "--speaker-gauss 4 --hmm-states 3 --hmm-gauss 1",
    "areas": "--num-ceps 4 --speaker-gauss 2 --num-gauss 2 --unit-states 1 --unit-gauss 1 --sessions 1 --grid 2,1"
    " --calibration-seconds 10 --room-rt60 0.08 --group 1 --mics mics.tsv",
}


def run(*words):
    subprocess.run(list(map(str, words)), check=True, cwd=work, stdout=subprocess.DEVNULL)


def recordings(pattern):
    return sorted((work / "toy/wav").glob(f"{pattern}.wav"))


def write_embeddings():
    rng = np.random.default_rng(0)
    for name in ("enroll", "test"):
        (directory := work / "vectors" / name).mkdir(parents=True)
        keys = [line.split()[0] for line in (work / name / "utt2spk").read_text().splitlines()]
        vectors = {key: rng.standard_normal(4, np.float32) for key in keys}
        kaldiio.save_ark(str(directory / "xvector.ark"), vectors, str(directory / "xvector.scp"))
    return vectors


def use(name, recogniser):
    """What people do to a model after the recipe has left it."""
    recogniser.enroll("live", *recordings("talker03-enroll*"))
    if name == "robust":
        for speaker, talker in ((COMPOSED, "04"), (DECOMPOSED, "05"), (ONLY_DECOMPOSED, "06"), ("Unknown", "07")):
            recogniser.enroll(speaker, *recordings(f"talker{talker}-enroll*"))
    if name in ("robust-calibrated", "baseline"):
        assert recogniser.calibrate(*recordings("other*"))
    if name == "combined-pdcmn":
        recogniser.calibrate(*recordings("other01*"), area="door")


checkout, work = Path(sys.argv[1]).absolute(), Path(tempfile.mkdtemp())
assert farvoice.__version__ == "0.1.0"
run(checkout / "local/make_toy.sh", "--nj", 1, "toy")
run(checkout / "utils/subset_data_dir.sh", "--speakers", 2, "toy/enroll", "enroll")
run(checkout / "utils/subset_data_dir.sh", "--first", 1, "toy/test", "test")
(work / "mics.tsv").write_text("channel x y z\n0 1.4 0.1 2\n1 1.6 0.1 2\n")
[test_vector] = write_embeddings().values()
for experiment, options in SMALL.items():
    more = ["--embeddings", "vectors"] * (experiment == "robust")
    more += ["--background", "toy/background"] * (experiment != "rooms")
    shared = ["--enroll", "enroll", "--test", "test", "--lexicon", "toy/lexicon.txt", "--nj", 1, "--stop-stage", 6]
    run(checkout / "run.sh", "--experiment", experiment, *shared, *options.split(), *more)

(out := work / "out").mkdir()
clip = np.concatenate([soundfile.read(file)[0] for file in recordings("talker03-test0[12]")])
soundfile.write(out / "clip.flac", clip, 16000)
clip = soundfile.read(out / "clip.flac")[0]
answers = {}
for name, system in MODELS.items():
    use(name, recogniser := farvoice.Recogniser(shutil.copytree(work / "exp/models" / system, out / name)))
    samples = np.column_stack([clip, np.roll(clip, 2)]) if name == "array" else clip
    found = recogniser.identify((samples, 16000), area="door" if name == "combined-pdcmn" else "")
    answers[name] = {"scores": dict(found.ranking), "area": found.area, "threshold": recogniser.threshold(1, 3.0)}
shutil.copytree(work / "exp/robust/embeddings/speakers", out / "embeddings", ignore=shutil.ignore_patterns("log"))
lines = map(str.split, (work / "exp/scores/embeddings/test/asis/scores").read_text().splitlines())
answers["embeddings"] = {"scores": {speaker: float(score) for speaker, _, score in lines}, "test": test_vector.tolist()}
(out / "answers.json").write_text(json.dumps(answers, indent=1))
for stamp in out.glob("*/stamp.json"):
    stamp.write_text(stamp.read_text().replace(str(work), "/work-directory"))
with tarfile.open(Path(__file__).with_name("models.tar.xz"), "w:xz") as archive:
    for path in sorted(out.iterdir()):
        archive.add(path, path.name)
shutil.rmtree(work)
