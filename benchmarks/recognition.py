"""Identifying and enrolling with `neural` and `robust`, beside sherpa-onnx on `neural`'s network."""

import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np
import sherpa_peer
from harness import RATE, Bench, best_of, missing, row, run
from live import FARVOICE, robust_model

from farvoice import Recogniser
from farvoice.acoustics.signals import resample
from farvoice.audio.files import write_audio
from farvoice.embeddings.network import cosine
from farvoice.embeddings.network_import import as_exported
from farvoice.store.directory import ModelDir
from farvoice.store.networks import NetworksUnavailableError, find_networks

ROUNDS = 5  # in which the sides take turns, so that a busy moment costs them all the same
_COMPARED = 50  # clips on which the 8-bit network is compared with the original
# By the number of speakers: the seconds, rate and format of the clips that are identified.
CLIPS = {
    1: [(6, RATE, "wav")],
    60: [(1, RATE, "wav"), (6, RATE, "wav"), (6, 48000, "wav"), (6, 48000, "m4a")],
    10_000: [(6, RATE, "wav")],
}


def _write(path: Path, samples: np.ndarray, rate: int) -> Path:
    samples = resample(samples, RATE, rate)
    if path.suffix == ".wav":
        write_audio(path, samples, rate)
        return path
    with av.open(path, "w") as container:
        track, frame = container.add_stream("aac", rate, layout="mono"), av.AudioFrame("fltp", "mono", len(samples))
        frame.planes[0].update(samples)
        frame.sample_rate = rate
        container.mux([*track.encode(frame), *track.encode(None)])
    return path


def _with_speakers(bench: Bench, model: Path, count: int) -> Path:
    store = ModelDir(shutil.copytree(model, bench.fresh(f"{model.name}-copy"), dirs_exist_ok=True))
    voices = store.voices()[0]
    shutil.rmtree(store.path / "speakers")
    for number in range(count):
        store.speakers.write(replace(voices[number % len(voices)], speaker=f"s{number}"))
    return store.path


def _check_agreement(bench: Bench, model: Path, network: Path) -> None:
    recogniser, original = Recogniser(model), as_exported(network.read_bytes())
    cosines = []
    for clip in np.split(bench.speech(6 * _COMPARED), _COMPARED):
        speech = recogniser.front_end(clip)
        cosines.append(cosine(recogniser.embed((clip, RATE)), original.embed(speech.feats[speech.voiced])))
    assert min(cosines) > 0.98
    row("Not a time: the mean cosine between 8-bit and original embeddings", np.mean(cosines))


def _in_turns(work: str, sides: dict[str, Callable[[Path], float]], peer: Callable[[Path], float], files: list) -> None:
    *ours, theirs = np.median([[timed(file) for timed in (*sides.values(), peer)] for file in files], 0)
    for name, seconds in zip(sides, ours, strict=True):
        row(f"{name}: {work}", seconds, "sherpa-onnx", theirs)


def _warm(function: Callable[[Path], object]) -> Callable[[Path], float]:
    return lambda file: best_of(partial(function, file), 1)


def _command(*words: object) -> Callable[[Path], float]:
    return lambda file: run(*words, file).cpu


def _among(bench: Bench, trained: dict[str, Path], network: Path, count: int) -> None:
    out, models = bench.fresh("clips"), {name: _with_speakers(bench, path, count) for name, path in trained.items()}
    voices = np.random.default_rng(0).standard_normal((count, 192), np.float32)
    np.save(out / "voices.npy", voices)
    extractor, manager = sherpa_peer.load(network), sherpa_peer.manager(voices)
    time.sleep(6)  # until the speakers' files are old enough to be indexed
    row(f"neural: list, command, before any index, {count} speakers", run(*FARVOICE, "list", models["neural"]).cpu)
    recognisers = {name: Recogniser(model) for name, model in models.items()}

    def files(seconds: int, rate: int, kind: str) -> list[Path]:
        clips = np.split(bench.speech(seconds * ROUNDS), ROUNDS)
        return [_write(out / f"{number}.{kind}", clip, rate) for number, clip in enumerate(clips)]

    def script(command: str) -> Callable[[Path], float]:
        return _command(sys.executable, sherpa_peer.__file__, command, network, out / "voices.npy")

    for seconds, rate, kind in CLIPS[count]:
        work, clips = f"{seconds} s, {rate // 1000} kHz {kind}, {count} speakers", files(seconds, rate, kind)
        ours = {name: _warm(recogniser.identify) for name, recogniser in recognisers.items()}
        search = _warm(lambda file: manager.search(sherpa_peer.embed(extractor, file), 0.5))
        _in_turns(f"identify, API, {work}", ours, search, clips)
        ours = {name: _command(*FARVOICE, "identify", model) for name, model in models.items()}
        _in_turns(f"identify, command, {work}", ours, script("identify"), clips)
    if count == 60:
        clips, embed = files(6, RATE, "wav"), _warm(partial(sherpa_peer.embed, extractor))
        ours = {name: _warm(partial(recogniser.verify, "s0")) for name, recogniser in recognisers.items()}
        _in_turns("verify, API, 6 s", ours, embed, clips)
        _in_turns("embed, API, 6 s", {name: _warm(each.embed) for name, each in recognisers.items()}, embed, clips)
        ours = {name: _command(*FARVOICE, "embed", model) for name, model in models.items()}
        _in_turns("embed, command, 6 s", ours, script("enroll"), clips)
    if count > 1:
        work, clips = f"24 s, {count} speakers", files(24, RATE, "wav")[:3]
        ours = {name: _warm(partial(each.enroll, "new", replace=True)) for name, each in recognisers.items()}
        _in_turns(f"enroll, API, {work}", ours, _warm(partial(sherpa_peer.embed, extractor)), clips)
        ours = {name: _command(*FARVOICE, "enroll", "--replace", model, "new") for name, model in models.items()}
        _in_turns(f"enroll, command, {work}", ours, script("enroll"), clips)


def recognition(bench: Bench) -> None:
    try:
        network = find_networks()[0]
    except NetworksUnavailableError as error:
        missing(f"recognition: {error}")
        return
    neural = bench.fresh("neural")
    row("farvoice new, with the networks at hand", run(*FARVOICE, "new", neural).cpu)
    Recogniser(neural).enroll("somebody", (bench.speech(24), RATE))
    _check_agreement(bench, neural, network)
    used = run(*FARVOICE, "identify", neural, _write(bench.scratch / "hour.wav", bench.speech(3600), RATE))
    row("neural: identify, command, one hour", used.cpu, note=f"{used.megabytes:.0f} MB")
    trained = {"neural": neural, "robust": robust_model(bench)}
    for count in CLIPS:
        _among(bench, trained, network, count)


BENCHMARKS = [recognition]
