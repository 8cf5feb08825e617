"""Measure the ranges of CAM++'s activations on the speech in each DATA, into the file OUT.

8-bit arithmetic needs them, and the package carries them for the default network as embeddings/campplus_ranges.npz.
They are the least, mean and greatest value of each channel over many people, as recorded and through random rooms,
microphones and noise.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.degrade import Degradation
from farvoice.acoustics.signals import resample
from farvoice.embeddings.network import NetworkExtractor
from farvoice.errors import naming
from farvoice.features.cepstra import cepstra
from farvoice.kaldi.utterances import read_utterances
from farvoice.settings import NetworkOptions, SeedOptions
from farvoice.store.networks import find_networks
from farvoice.workdir.audio_dirs import read_audio_dir, sample_speech

_SECONDS = 600  # of each DATA are read
_CLIP_SECONDS = 1.5, 3.5  # are taken from the start of each utterance
_DEGRADATION = Degradation(room=0.5, noise=0.4, colour=3.0)
_TELEPHONE_RATE, _TELEPHONE_SHARE = 7000, 0.25


def _inputs(data: tuple[Path, ...], extractor: NetworkExtractor, rng: np.random.Generator) -> Iterator[np.ndarray]:
    rate = extractor.features.sample_frequency
    for directory in data:
        for _, samples, file_rate in read_utterances(sample_speech(read_audio_dir(directory), _SECONDS)):
            clip = samples[: round(rng.uniform(*_CLIP_SECONDS) * file_rate), 0]
            heard = _DEGRADATION(resample(clip, file_rate, rate), rate, rng)
            if rng.random() < _TELEPHONE_SHARE:
                heard = resample(resample(heard, rate, _TELEPHONE_RATE), _TELEPHONE_RATE, rate)
            yield extractor.network_input(cepstra(heard, extractor.features)[0])


def run(out: Path, chosen: NetworkOptions, random: SeedOptions, *data: Path) -> None:
    from farvoice.embeddings.campplus import measure_ranges  # these load onnx, which few steps need
    from farvoice.embeddings.network_import import ActivationRanges, as_exported

    with naming(file := find_networks(chosen.network)[0]):
        extractor = as_exported(file.read_bytes())
    ranges = measure_ranges(extractor.graph, _inputs(data, extractor, np.random.default_rng(random.seed)))
    records.save(out, ActivationRanges(extractor.fingerprint, ranges))
