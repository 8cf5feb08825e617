"""What the benchmarks of errors share: speech, rooms, noise, the plain network and their tables."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.signal

from farvoice.acoustics.signals import resample, trim_lead_in
from farvoice.audio.files import read_audio
from farvoice.corpora.recordings import read_recordings
from farvoice.corpora.room_table import read_rooms
from farvoice.features.cepstra import cepstra
from farvoice.kaldi.datadir import by_speaker
from farvoice.kaldi.utterances import read_utterances
from farvoice.scoring.nuisance import unit_length
from farvoice.systems.model import Model

RATE = 16000
PLAIN_THRESHOLD = 0.35  # the cosine that about 1% of impostors reach with CAM++, on close speech by adults
Channel = Callable[[np.ndarray], np.ndarray]


def read_mono(path: Path) -> np.ndarray:
    return resample(*read_audio(path), RATE)[:, 0]


def speech_by_speaker(source: Path, speakers: slice = slice(None), most: int | None = None) -> dict[str, list]:
    """The samples of up to `most` utterances of each speaker."""
    return {
        speaker: [resample(samples[:, 0], rate, RATE) for _, samples, rate in read_utterances(utterances[:most])]
        for speaker, utterances in list(by_speaker(read_recordings(source, [])).items())[speakers]
    }


def _through_room(response: np.ndarray, samples: np.ndarray) -> np.ndarray:
    heard = scipy.signal.oaconvolve(samples, response)[: len(samples)]
    return heard * np.float32(samples.std() / heard.std())


def measured_rooms(table: Path) -> dict[str, Channel]:
    responses = {room.name: read_mono(room.file) for room in read_rooms(table, 0) if room.file}
    return {name: partial(_through_room, trim_lead_in(x[:, None], RATE)[:, 0]) for name, x in responses.items()}


def with_noise(noise: np.ndarray, snr: float, rng: np.random.Generator, samples: np.ndarray) -> np.ndarray:
    stretch = noise.take(rng.integers(len(noise)) + np.arange(len(samples)), mode="wrap")
    return samples + stretch * samples.std() / stretch.std() * 10 ** (-snr / 20)


def telephone_band(samples: np.ndarray) -> np.ndarray:
    return scipy.signal.sosfilt(scipy.signal.butter(6, (300, 3400), "bandpass", fs=RATE, output="sos"), samples)


def as_recorded(samples: np.ndarray) -> np.ndarray:
    """With 16 bits, and a peak 6 dB below full scale."""
    return np.float32(np.round(samples / np.abs(samples).max() * 16000) / 32768)


class PlainNetwork:
    """A neural model's network as its makers use it: a unit vector of a whole recording, for a plain cosine."""

    def __init__(self, model: Model) -> None:
        self._extractor = model.system.extractor

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        return unit_length(self._extractor.embed(cepstra(as_recorded(samples), self._extractor.features)[0]))


def heading(*columns: str) -> None:
    print(f"| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


def percentages(label: str, shares: Iterable[float]) -> None:
    print(f"| {label} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |", flush=True)
