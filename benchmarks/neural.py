"""A recogniser from `farvoice new`, beside sherpa-onnx on the same network."""

import sys
from pathlib import Path

import numpy as np
import sherpa_peer
from harness import RATE, Bench, best_of, missing, row, run
from live import FARVOICE, with_speakers

from farvoice import Recogniser
from farvoice.audio.files import write_audio
from farvoice.embeddings.network import cosine
from farvoice.embeddings.network_import import as_exported
from farvoice.store.directory import ModelDir
from farvoice.store.networks import NetworksUnavailableError, find_networks

ROUNDS = 7  # in which the two sides take turns, so that a busy moment costs both the same


def _decisions(bench: Bench, model: Path, network: Path) -> None:
    clips = np.split(bench.speech(6 * ROUNDS), ROUNDS)
    recogniser, peer, stored = Recogniser(model), sherpa_peer.load(network), ModelDir(model).model
    heard = [speech.feats[speech.voiced] for speech in map(stored.heard_by(), clips)]
    original = as_exported(network.read_bytes())
    agreement = [cosine(recogniser.embed((x, RATE)), original.embed(f)) for x, f in zip(clips, heard, strict=True)]
    assert min(agreement) > 0.98, agreement
    ours, theirs = np.mean(
        [
            (best_of(lambda x=x: recogniser.identify((x, RATE))), best_of(lambda x=x: sherpa_peer.embed(peer, x, RATE)))
            for x in clips
        ],
        0,
    )
    share = sum(map(len, heard)) / (6 * ROUNDS)
    note = f"{share:.0f}% of the frames are speech; cosine with the original network {np.mean(agreement):.4f}"
    row("neural, from 6 s of audio to a decision among 60", ours, "sherpa-onnx, the embedding alone", theirs, note)


def _commands(bench: Bench, model: Path, network: Path) -> None:
    write_audio(six := bench.scratch / "six.wav", bench.speech(6), RATE)
    commands = (*FARVOICE, "identify", model, six), (sys.executable, sherpa_peer.__file__, network, six)
    ours, theirs = np.min([[run(*command).cpu for command in commands] for _ in range(ROUNDS)], 0)
    row("neural, farvoice identify, 6 s, start-up included", ours, "a minimal sherpa-onnx script", theirs)


def _an_hour(bench: Bench, model: Path) -> None:
    write_audio(hour := bench.scratch / "hour.wav", bench.speech(3600), RATE)
    used = run(*FARVOICE, "identify", model, hour)
    row("neural, farvoice identify, one hour", used.cpu, note=f"{used.megabytes:.0f} MB")


def neural(bench: Bench) -> None:
    try:
        network = find_networks()[0]
    except NetworksUnavailableError as error:
        missing(f"neural: {error}")
        return
    model = bench.fresh("neural")
    row("farvoice new, with the networks at hand", run(*FARVOICE, "new", model).cpu)
    write_audio(speech := bench.scratch / "new.wav", bench.speech(24), RATE)
    row("neural, farvoice enroll, 24 s", run(*FARVOICE, "enroll", model, "somebody", speech).cpu)
    model = with_speakers(bench, model, 60)
    _decisions(bench, model, network)
    _commands(bench, model, network)
    _an_hour(bench, model)


BENCHMARKS = [neural]
