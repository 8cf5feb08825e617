"""Kaldi's diagonal GMM files, binary or text."""

import io
from pathlib import Path

import numpy as np

from farvoice.errors import FarvoiceError, naming
from farvoice.files import replacing
from farvoice.kaldi.ark import read_array, write_array
from farvoice.models.gmm import Gmm

_BINARY = b"\0B"  # marks the whole file here, but each array in an archive


def write_dubm(path: Path, gmm: Gmm) -> None:
    precisions = 1 / gmm.covariances
    spread = np.log(2 * np.pi * gmm.covariances) + gmm.means**2 * precisions
    fields = {
        b"<GCONSTS> ": np.log(gmm.weights) - spread.sum(1) / 2,
        b"<WEIGHTS> ": gmm.weights,
        b"<MEANS_INVVARS> ": gmm.means * precisions,
        b"<INV_VARS> ": precisions,
    }
    with replacing(path) as file:
        file.write(_BINARY + b"<DiagGMM> ")
        for token, array in fields.items():
            write_array(buffer := io.BytesIO(), array.astype(np.float32))
            file.write(token + buffer.getvalue().removeprefix(_BINARY))
        file.write(b"</DiagGMM> ")


def read_dubm(path: Path) -> Gmm:
    data = path.read_bytes()
    mark = _BINARY if data.startswith(_BINARY) else b""
    arrays = []
    with naming(path):
        if not data.removeprefix(mark).lstrip().startswith(b"<DiagGMM"):
            raise FarvoiceError("not a Kaldi diagonal GMM")
        for token in (b"<WEIGHTS> ", b"<MEANS_INVVARS> ", b"<INV_VARS> "):
            if token not in data:
                raise FarvoiceError(f"truncated: it has no {token.decode().strip()}")
            data = data.partition(token)[2]
            stream = io.BytesIO(mark + data)
            arrays.append(read_array(stream, len(mark + data)).astype(float))
            data = stream.read()
        weights, scaled_means, precisions = arrays
        shapes_agree = precisions.ndim == 2 and scaled_means.shape == precisions.shape
        if not (shapes_agree and weights.shape == precisions.shape[:1] and precisions.size):
            raise FarvoiceError("the sizes of its weights, means and variances disagree")
        if (precisions <= 0).any() or (weights < 0).any() or abs(weights.sum() - 1) > 0.01:
            raise FarvoiceError("its variances or weights are not those of a probability density")
    return Gmm.single(np.maximum(weights, 1e-20), scaled_means / precisions, 1 / precisions)
