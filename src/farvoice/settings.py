"""Options that several steps share, and the front end that a run's settings describe."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farvoice.audio.files import MAX_CHANNELS
from farvoice.errors import naming
from farvoice.features.cepstra import CepstraOptions
from farvoice.features.stream import Stream, StreamOptions
from farvoice.options import Catalogue, Options, build, option
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM

Settings = dict[str, Any]  # only the options that were set, on the command line or in a config file


@dataclass(frozen=True)
class SeedOptions(Options):
    """Randomness."""

    seed: int = option(0, "seeds every random choice: toy voices, rooms, noise, splitting and the bootstrap", 0)


@dataclass(frozen=True)
class FrontEndOptions(Options):
    """The front end."""

    front_end: tuple[Path, ...] = option((), "a file of cepstra options for each stream, in place of the preset's")
    add_front_end: tuple[Path, ...] = option((), "a file of cepstra options for one more stream; may repeat")
    channel: int = option(0, "the channel used from recordings with several", 0, MAX_CHANNELS - 1)


@dataclass(frozen=True)
class NetworkOptions(Options):
    """The pretrained network of `neural`."""

    network: Path | None = option(None, "an ONNX export of WeSpeaker or 3D-Speaker, in place of the default CAM++")


@dataclass(frozen=True)
class LexiconOptions(Options):
    """Text."""

    lexicon: Path | None = option(None, "'word unit unit ...' a line")


@dataclass(frozen=True)
class DecisionOptions(Options):
    """Decisions."""

    group: int = option(1, "utterances of a speaker that make one decision", 1, 1000)


@dataclass(frozen=True)
class ThresholdOptions(Options):
    """Operating point."""

    false_accept: float = option(
        FALSE_ACCEPT, "also measure the threshold and misses at this rate, in percent", 0.001, 50
    )


@dataclass(frozen=True)
class OpenSetOptions(Options):
    """Open-set identification."""

    false_alarm: float = option(
        FALSE_ALARM, "strangers who may be given a name in the decisions, in percent", 0.001, 50
    )


STREAM_SETTINGS = (FrontEndOptions, CepstraOptions, StreamOptions)


def read_stream(file: Path | None, overrides: Settings) -> Stream:
    values = (Catalogue([CepstraOptions, StreamOptions]).read(file) if file else {}) | overrides
    with naming(file or "the front end"):
        return Stream(build(CepstraOptions, values), build(StreamOptions, values))


def read_stream_beside(file: Path, other: Stream) -> Stream:
    """The stream in `file` alone, but at the rate and frame shift of `other`."""
    return read_stream(file, {name: getattr(other.cepstra, name) for name in ("sample_frequency", "frame_shift")})


def read_streams(settings: Settings) -> list[Stream]:
    options = build(FrontEndOptions, settings)
    return [read_stream(file, settings) for file in (*(options.front_end or [None]), *options.add_front_end)]
