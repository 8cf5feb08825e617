"""Embedding directories: feature directories that have xvector.scp in place of feats.scp.

An utterance without speech is listed in utt2spk but, as in Kaldi, not in xvector.scp.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.signals import Condition
from farvoice.embeddings.base import Embedding
from farvoice.errors import FarvoiceError, naming
from farvoice.jobs.outputs import Output, digest
from farvoice.kaldi.ark import ArkReader, ArkWriter
from farvoice.kaldi.datadir import Utterance, write_data_dir
from farvoice.systems.embedding import AnyExtractor
from farvoice.systems.frontend import FrontEnd
from farvoice.workdir.feature_dirs import XVECTORS, channel_tables, read_channel

BACK_END_FILE, BACK_END_CALIBRATION = "back_end.npz", "back_end_calibration.npz"
_EXTRACTOR_FILE = "extractor.npz"
_ORIGIN_FILE = "origin.npz"


@dataclass(frozen=True)
class Origin:
    """Which extractor a directory holds, or was made with."""

    extractor: str  # its digest
    blocks: list[int]
    kind: str  # its TAG

    @classmethod
    def of(cls, extractor: AnyExtractor) -> "Origin":
        return cls(digest(extractor), list(extractor.blocks), extractor.TAG)

    def write(self, directory: Path) -> None:
        records.save(directory / _ORIGIN_FILE, self)

    @classmethod
    def read(cls, directory: Path) -> "Origin | None":
        """None for another toolkit's embeddings."""
        return records.load(directory / _ORIGIN_FILE, cls) if (directory / _ORIGIN_FILE).exists() else None

    @classmethod
    def needed(cls, directory: Path) -> "Origin":
        if (origin := cls.read(directory)) is None:
            raise FarvoiceError(f"{directory}: does not say which extractor it belongs to")
        return origin


def commit_extractor(output: Output, extractor: AnyExtractor, front_end: FrontEnd) -> None:
    records.save(output.file(_EXTRACTOR_FILE), extractor)
    records.save(output.file("front_end.npz"), front_end)
    Origin.of(extractor).write(output.file())
    output.commit()


def read_extractor(directory: Path) -> AnyExtractor:
    return records.load(directory / _EXTRACTOR_FILE, AnyExtractor)


def check_extractor(extractor: AnyExtractor | None, path: Path, directories: Iterable[Path]) -> None:
    """Refuse directories that were made with another extractor than the one from `path`."""
    expected = extractor and Origin.of(extractor)
    for directory in directories:
        if expected and Origin.read(directory) not in (None, expected):
            raise FarvoiceError(f"{directory} was made with another extractor than the one in {path}")


def embedding_entry(write: ArkWriter, key: str, speaker: str, embedding: Embedding) -> Utterance:
    """Write an embedding to an archive, and return its entry for the directory's lists."""
    tables = {"utt2num_speech": str(embedding.frames), "utt2speech_dur": str(embedding.seconds)}
    if embedding.frames:
        tables[XVECTORS] = write(key, embedding.vector)
    return Utterance(key, speaker, key, tables=tables | channel_tables(embedding))


def commit_embeddings(
    output: Output,
    entries: Iterable[Utterance],
    condition: Condition,
    front_end: FrontEnd | None,
    origin: Origin | None,
) -> None:
    output.file(XVECTORS).touch()  # stays empty if nothing holds speech
    write_data_dir(output.file(), entries)
    records.save(output.file("condition.npz"), condition)
    if front_end:
        records.save(output.file("front_end.npz"), front_end)
    if origin:
        origin.write(output.file())
    output.commit()


class EmbeddingReader:
    """Turns an utterance of an embedding directory into what the embedding system sees."""

    def __init__(self) -> None:
        self._read = ArkReader()

    def __call__(self, utterance: Utterance) -> Embedding:
        tables = utterance.tables
        if XVECTORS not in tables:
            return Embedding(np.empty(0, np.float32), 0, 0.0, *read_channel(tables))
        with naming(f"utterance {utterance.id}"):
            vector = self._read(tables[XVECTORS]).astype(np.float32, copy=False)
            if vector.size != vector.shape[-1] or not vector.size:
                raise FarvoiceError(f"its embedding has the shape {vector.shape}, and is no vector")
        # Kaldi's own directories do not say how much speech is behind an embedding, so it is taken to be enough.
        frames, seconds = int(tables.get("utt2num_speech", 1)), float(tables.get("utt2speech_dur", 5.0))
        return Embedding(vector.ravel(), frames, seconds, *read_channel(tables))
