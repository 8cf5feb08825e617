"""Making a model directory from the pretrained networks alone."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from farvoice.acoustics.layout import Layout
from farvoice.embeddings.network import NetworkExtractor
from farvoice.embeddings.network_import import import_network
from farvoice.errors import FarvoiceError, naming
from farvoice.files import TEMPORARY_SUFFIX
from farvoice.store.directory import ModelDir
from farvoice.store.networks import find_networks
from farvoice.systems.neural import ready_model
from farvoice.vad.silero import SileroDetector
from farvoice.vad.silero_import import import_silero

_LARGEST = 1 << 30  # bytes; the largest speaker networks have a quarter of this


def _content(path: Path) -> bytes:
    if path.stat().st_size > _LARGEST:
        raise FarvoiceError(f"is larger than the limit of {_LARGEST >> 30} GB for a network")
    return path.read_bytes()


def read_networks(speaker_file: Path, detector_file: Path) -> tuple[NetworkExtractor, SileroDetector]:
    with naming(speaker_file):
        extractor = import_network(_content(speaker_file))
    with naming(detector_file):
        return extractor, import_silero(_content(detector_file))


def create_neural_model(directory: Path, network: Path | None, mics: np.ndarray | None) -> None:
    """The directory appears whole or not at all. It may exist already if it is empty."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise FarvoiceError(f"{directory}: exists already; choose another name, or remove it first")
    model, thresholds = ready_model(*read_networks(*find_networks(network)))
    model = replace(model, front_end=model.heard_by().with_beam(Layout([], None, mics)))
    if directory.exists():  # it may be a mount point or a shell's directory, so it is filled and not replaced
        ModelDir.create(directory, model, thresholds)
        return
    with naming(directory):
        directory.parent.mkdir(parents=True, exist_ok=True)
        staged = Path(tempfile.mkdtemp(TEMPORARY_SUFFIX, ".", directory.parent))
        try:
            ModelDir.create(staged, model, thresholds)
            staged.rename(directory)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
