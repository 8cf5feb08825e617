"""A list as long as VoxCeleb1's, in which every utterance is both a model and a test, through the recipe."""

import time

import numpy as np
import sherpa_peer
from harness import RATE, ROOT, Bench, row, run

from farvoice.audio.files import write_audio
from farvoice.files import write_lines
from farvoice.store.networks import find_networks

UTTERANCES, SECONDS, TRIALS_EACH, SPEAKERS = 4900, 8, 8, 40
_PEER_SAMPLE = 200


def _experiment(bench: Bench, name: str, count: int) -> None:
    out, rng = bench.fresh("trial-list"), np.random.default_rng(0)
    names = [f"id{number % SPEAKERS}/video/{number:05d}.wav" for number in range(count)]
    speech = bench.speech(3600)
    for file in (out / "wav" / each for each in names):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_audio(file, speech[rng.integers(len(speech) - SECONDS * RATE) :][: SECONDS * RATE], RATE)
    pairs = ((a, b) for a in range(count) for b in rng.choice(count, TRIALS_EACH, replace=False))
    write_lines(out / "trials", (f"{int((a - b) % SPEAKERS == 0)} {names[a]} {names[b]}" for a, b in pairs))
    run(ROOT / "local/prepare_voxceleb.sh", out / "wav", out / "trials", out / "lists")
    data = ["--enroll", out / "lists/enroll", "--test", out / "lists/test", "--trials", out / "trials"]
    used = run(ROOT / "run.sh", "--experiment", name, *data, "--nj", 1, "--work", out / "work")

    extractor, start = sherpa_peer.load(find_networks()[0]), time.process_time()
    for each in names[:_PEER_SAMPLE]:
        sherpa_peer.embed(extractor, out / "wav" / each)
    peer = (time.process_time() - start) * count / _PEER_SAMPLE
    work = f"{name}: {count * TRIALS_EACH} trials among {count} utterances of {SECONDS} s"
    row(work, used.cpu, "sherpa-onnx, one embedding each, extrapolated", peer, f"{used.megabytes:.0f} MB")


def trial_list(bench: Bench) -> None:
    _experiment(bench, "trials", UTTERANCES)
    _experiment(bench, "neural", UTTERANCES // 20)


BENCHMARKS = [trial_list]
