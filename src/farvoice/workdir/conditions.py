"""Directories of conditions: NAME.npz for each, its response as NAME.wav, and their order in the file `conditions`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.decay import measure_rt60
from farvoice.acoustics.images import METHODS
from farvoice.acoustics.rooms import Room, simulate
from farvoice.acoustics.signals import Condition, Position
from farvoice.audio.files import read_audio, write_audio
from farvoice.errors import FarvoiceError, naming
from farvoice.files import read_lines, write_lines
from farvoice.jobs.outputs import Output
from farvoice.jobs.runner import Runner
from farvoice.options import Options, option

INDEX = "conditions"
ASIS = "asis"
_MAX_RESPONSE_SECONDS = 30
_MAX_NOISE_SECONDS = 600


@dataclass(frozen=True)
class SimulationOptions(Options):
    """Simulated rooms."""

    image_method: str = option(METHODS[0], "the modified image method, or one of its forerunners", choices=METHODS)


@dataclass(frozen=True)
class NoiseOptions(Options):
    """Noise, added to test speech as further conditions."""

    snr: tuple[float, ...] = option((), "signal-to-noise ratios in dB, such as '20 10 5'", -30, 100)
    noise: Path | None = option(None, "an audio file of noise; without it, white noise")
    noise_pad: float = option(0.0, "seconds of noise before and after each utterance", 0, 60)

    def add(self, conditions: Sequence[Condition], seed: int) -> list[Condition]:
        """The conditions, and each again at each SNR."""
        noise, rate = None, 0
        if self.noise:
            if not self.snr:
                raise FarvoiceError("--noise needs --snr")
            samples, rate = read_audio(self.noise)
            noise = np.ascontiguousarray(samples[:, 0])
            if not noise.any() or len(noise) > _MAX_NOISE_SECONDS * rate:
                raise FarvoiceError(f"{self.noise}: is silent, or longer than the limit of {_MAX_NOISE_SECONDS} s")
        noisy = list(conditions)
        for snr in dict.fromkeys(self.snr):
            for clean in conditions:
                name, mean = f"{clean.name}-snr{snr:g}", clean.mean and f"{clean.mean}-snr{snr:g}"
                renamed = replace(clean, name=name, mean=mean)
                noisy.append(replace(renamed, snr=snr, noise=noise, noise_rate=rate, pad=self.noise_pad, seed=seed))
        return noisy


def read_response(path: Path, name: str) -> Position:
    response, rate = read_audio(path)
    if not response.any() or len(response) > _MAX_RESPONSE_SECONDS * rate:
        raise FarvoiceError(f"{path}: the response is silent, or longer than the limit of {_MAX_RESPONSE_SECONDS} s")
    return Position(name, response, rate)


def simulate_job(rooms: list[tuple[str, Room]], rate: int, method: str) -> list[Position]:
    positions = []
    for name, room in rooms:
        with naming(f"room {name}"):
            response, coefficient = simulate(room, rate, method)
        size, walls = " x ".join(f"{side:.2f}" for side in room.size), room.materials or f"{coefficient:.3f}"
        print(f"{name}: {size} m, walls {walls}, RT60 {measure_rt60(response[:, 0], rate):.2f} s")
        positions.append(Position(name, response, rate, place=room.source))
    return positions


def simulate_rooms(
    runner: Runner, output: Output, rooms: dict[str, Room], rate: int, method: str
) -> dict[str, Position]:
    if not rooms:
        return {}
    results = runner.map("simulate", simulate_job, runner.split(output, list(rooms.items())), rate=rate, method=method)
    return {position.name: position for result in results for position in result}


def write_index(directory: Path, names: Iterable[str]) -> None:
    write_lines(directory / INDEX, names)


def read_index(directory: Path) -> list[str]:
    return [name for _, name in read_lines(directory / INDEX)]


def write_conditions(directory: Path, conditions: Sequence[Condition]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    write_index(directory, (condition.name for condition in conditions))
    for condition in conditions:
        records.save(directory / f"{condition.name}.npz", condition)
        if len(condition.positions) == 1 and condition.snr is None:
            position = condition.positions[0]
            write_audio(directory / f"{condition.name}.wav", position.response, position.rate, "FLOAT")


def read_conditions(directory: Path) -> list[Condition]:
    return [records.load(directory / f"{name}.npz", Condition) for name in read_index(directory)]
