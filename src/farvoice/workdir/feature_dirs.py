"""Reading feature directories: ours, which also record their front end and condition, and Kaldi's."""

import functools
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.signals import Condition
from farvoice.embeddings.base import Embedding
from farvoice.errors import FarvoiceError, naming
from farvoice.jobs.outputs import read_stamp
from farvoice.kaldi.ark import ArkReader, split_location
from farvoice.kaldi.datadir import Utterance, read_data_dir
from farvoice.systems.frontend import FrontEnd, Speech, frame_seconds
from farvoice.workdir.conditions import ASIS, INDEX, read_index

FEATS, XVECTORS = "feats.scp", "xvector.scp"
HMM_FILE = "final.hmm.npz"  # where a directory holds HMMs for its front end


@dataclass(frozen=True)
class FeatureDir:
    path: Path

    @classmethod
    def under(cls, *paths: Path) -> list["FeatureDir"]:
        """Each path is a feature directory, or holds one for each name in its file `conditions`."""
        nested = ([path / name for name in read_index(path)] if (path / INDEX).exists() else [path] for path in paths)
        return [cls(path.absolute()) for group in nested for path in group]

    def utterances(self, script: str = FEATS) -> list[Utterance]:
        """Of a directory that must have the file `script`."""
        utterances = read_data_dir(self.path)
        if not (self.path / script).exists():
            step = "make_features" if script == FEATS else "extract_embeddings"
            raise FarvoiceError(f"{self.path}: has no {script}; make it with steps/{step}.sh")
        return utterances

    def condition(self) -> Condition:
        file = self.path / "condition.npz"
        return records.load(file, Condition) if file.exists() else Condition(ASIS, room=ASIS)

    def front_end(self) -> FrontEnd | None:
        file = self.path / "front_end.npz"
        return records.load(file, FrontEnd) if file.exists() else None

    def required_front_end(self) -> FrontEnd:
        if (front_end := self.front_end()) is None:
            raise FarvoiceError(f"{self.path}: this step needs features from steps/make_features.sh")
        return front_end


@functools.cache  # once for each directory
def _mention_cmvn(directory: Path) -> None:
    if (directory / "cmvn.scp").exists():
        print(
            f"{directory / 'cmvn.scp'} is not applied: statistics by speaker would tell a test who its speaker is. "
            "To normalise the features, run Kaldi's apply-cmvn-sliding on them first.",
            file=sys.stderr,
        )


def inputs_of(directories: Sequence[FeatureDir], *others: Path | None) -> list[Path]:
    """For `Runner.claim`. A stamp vouches for our archives; those of another toolkit are inputs themselves."""
    foreign = (u for d in directories if not read_stamp(d.path) for u in read_data_dir(d.path))
    for directory in directories:
        _mention_cmvn(directory.path)
    archives = {
        split_location(u.tables[name])[0] for u in foreign for name in (FEATS, XVECTORS, "vad.scp") if name in u.tables
    }
    return [*(directory.path for directory in directories), *map(Path, sorted(archives)), *filter(None, others)]


def all_utterances(directories: Iterable[FeatureDir]) -> list[Utterance]:
    return [utterance for directory in directories for utterance in directory.utterances()]


def costs(utterances: Iterable[Utterance]) -> list[float]:
    return [utterance.cost for utterance in utterances]


def channel_tables(heard: Speech | Embedding) -> dict[str, str]:
    """An utterance's table values for where its talker is known to be, and where an array puts them."""
    tables, located = {"utt2area": heard.area} if heard.area else {}, heard.located
    return tables if located is None else tables | {"utt2located": " ".join(f"{weight:.7g}" for weight in located)}


def read_channel(tables: dict[str, str]) -> tuple[str, np.ndarray | None]:
    located = np.array(tables["utt2located"].split(), float) if "utt2located" in tables else None
    return tables.get("utt2area", ""), located


class SpeechReader:
    """Turns an utterance of a feature directory into what the systems see."""

    def __init__(self) -> None:
        self._read = ArkReader()

    def __call__(self, utterance: Utterance) -> Speech:
        tables = utterance.tables
        with naming(f"utterance {utterance.id}"):
            feats = self._read(tables["feats.scp"]).astype(np.float32, copy=False)
            sounding = np.ones(len(feats), bool)
            voiced = self._read(tables["vad.scp"]) > 0.5 if "vad.scp" in tables else sounding
            if feats.ndim != 2 or voiced.shape != feats.shape[:1]:
                raise FarvoiceError(f"the features have the shape {feats.shape} and the VAD {voiced.shape}")
        seconds = float(tables.get("utt2speech_dur") or round(np.count_nonzero(voiced) * frame_seconds(None), 4))
        for stretch in tables.get("utt2silence", "").split():
            sounding[slice(*map(int, stretch.split(":")))] = False
        return Speech(feats, voiced, sounding, seconds, *read_channel(tables))


def stream_columns(directory: FeatureDir, stream: int | None) -> tuple[int, int] | None:
    """Where one stream lies in the directory's features; None stands for all of them."""
    if stream is None:
        return None
    front_end = directory.front_end()
    if front_end is None or not 0 <= stream < len(front_end.streams):
        raise FarvoiceError(f"{directory.path}: its features have no stream {stream}")
    return front_end.columns(stream)
