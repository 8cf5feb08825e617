"""A list as long as VoxCeleb1's, in which every utterance is both a model and a test, through the recipe."""

import time

import numpy as np
import sherpa_peer
from harness import RATE, ROOT, Bench, row, run

from farvoice.audio.files import write_audio
from farvoice.files import write_lines
from farvoice.store.networks import find_networks

UTTERANCES, TRIALS_EACH, SPEAKERS = 4900, 8, 40
SECONDS = 1  # VoxCeleb's utterances last 8 s. Short ones show more of the work that grows with the lists.
_PEER_SAMPLE = 300


def trial_list(bench: Bench) -> None:
    out, rng = bench.fresh("trial-list"), np.random.default_rng(0)
    names = [f"id{number % SPEAKERS}/video/{number:05d}.wav" for number in range(UTTERANCES)]
    for name, samples in zip(names, bench.speech(SECONDS * UTTERANCES).reshape(UTTERANCES, -1), strict=True):
        (out / "wav" / name).parent.mkdir(parents=True, exist_ok=True)
        write_audio(out / "wav" / name, samples, RATE)
    pairs = ((a, b) for a in range(UTTERANCES) for b in rng.choice(UTTERANCES, TRIALS_EACH, replace=False))
    write_lines(out / "trials", (f"{int((a - b) % SPEAKERS == 0)} {names[a]} {names[b]}" for a, b in pairs))
    run(ROOT / "local/prepare_voxceleb.sh", out / "wav", out / "trials", out / "lists")
    command = [ROOT / "run.sh", "--experiment", "neural", "--nj", 1, "--work", out / "work", "--trials", out / "trials"]
    command += ["--enroll", out / "lists/enroll", "--test", out / "lists/test"]
    used = {stage: run(*command, "--stop-stage", stage) for stage in (3, 5, 6, 7)}

    extractor, start = sherpa_peer.load(find_networks()[0]), time.process_time()
    for name in names[:_PEER_SAMPLE]:
        sherpa_peer.embed(extractor, out / "wav" / name)
    peer = (time.process_time() - start) * UTTERANCES / _PEER_SAMPLE
    note = ", ".join(f"to stage {stage} {each.cpu:.0f} s and {each.megabytes:.0f} MB" for stage, each in used.items())
    work = f"{UTTERANCES * TRIALS_EACH} trials among {UTTERANCES} utterances of {SECONDS} s"
    row(work, sum(each.cpu for each in used.values()), "sherpa-onnx, one embedding each, extrapolated", peer, note)


BENCHMARKS = [trial_list]
