"""The errors of `neural` through an array's beam, beside those on its centre microphone. Not a timing.

Tests of 3 s are played from the off-grid positions of a measured room in turn. Noise comes from another off-grid
position, or from all the calibration positions at once, which makes it diffuse. The SNR is the centre microphone's.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from scenes import RATE, heading, percentages, read_mono

from farvoice import Recogniser
from farvoice.acoustics.layout import Layout
from farvoice.acoustics.signals import Position, Reverberator, Source, resample
from farvoice.corpora.recordings import read_recordings
from farvoice.kaldi.datadir import by_speaker
from farvoice.kaldi.utterances import read_utterances
from farvoice.workdir.area_layout import read_mics, read_positions

LENGTH = 3 * RATE
SNRS = (10, 0)


def _speech(utterances: list) -> list[tuple[str, np.ndarray]]:
    return [(u.speaker, resample(samples[:, 0], rate, RATE)) for u, samples, rate in read_utterances(utterances)]


def _room(position: Position) -> Reverberator:
    return Reverberator(resample(position.response, position.rate, RATE))


def _noise_from(rooms: list[Reverberator], noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each position plays another stretch, which has begun a second earlier."""
    stretches = (noise.take(np.arange(LENGTH + RATE) + rng.integers(len(noise)), mode="wrap") for _ in rooms)
    return sum(room(Source(stretch))[RATE:] for room, stretch in zip(rooms, stretches, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("enroll", "test", "positions", "mics"):
        parser.add_argument(f"--{name}", type=Path, required=True, help="as for run.sh")
    parser.add_argument("--noise", type=Path, nargs="+", required=True, help="audio files, which tests take in turn")
    parser.add_argument("--every", type=int, default=1, help="use only one test in so many")
    given = parser.parse_args()
    mics, rng = read_mics(given.mics), np.random.default_rng(0)
    centre = Layout([], None, mics).reference
    on_grid, off_grid = (list(map(_room, positions)) for positions in read_positions(given.positions, mics))
    noises = list(map(read_mono, given.noise))
    wrong = defaultdict(list)
    with tempfile.TemporaryDirectory() as model:
        recogniser = Recogniser.new(model, mics=mics)
        for speaker, utterances in by_speaker(read_recordings(given.enroll, [])).items():
            recogniser.enroll(speaker, *((samples, RATE) for _, samples in _speech(utterances)))
        for n, (speaker, samples) in enumerate(_speech(read_recordings(given.test, [])[:: given.every])):
            talker, other = n % len(off_grid), (n + rng.integers(1, len(off_grid))) % len(off_grid)
            heard = off_grid[talker](Source(np.resize(samples, LENGTH)))
            for kind, rooms in (("one position", [off_grid[other]]), ("diffuse", on_grid)):
                noise = _noise_from(rooms, noises[n % len(noises)], rng)
                for snr in SNRS:
                    mixed = heard / heard[:, centre].std() + noise / noise[:, centre].std() * 10 ** (-snr / 20)
                    audio = 0.02 * mixed, RATE
                    answers = (recogniser.identify(audio, false_alarm=None, channel=c) for c in (centre, None))
                    wrong[kind, snr].append([not found.ranking or found.ranking[0][0] != speaker for found in answers])
    heading("Noise", "Error on the centre microphone, %", "Error on the beam, %")
    for (kind, snr), outcomes in wrong.items():
        percentages(f"{kind}, {snr} dB SNR", np.mean(outcomes, 0))


if __name__ == "__main__":
    main()
