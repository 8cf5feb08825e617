"""NumPy and SciPy versions of the loops that use our vector code, to show what that code gains.

Each function takes the arguments of the kernel of the same name, and works in blocks that stay in the cache.
"""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import scipy.fft
import scipy.sparse

from farvoice.features import spectra
from farvoice.features.framing import FULL_SCALE, Framing
from farvoice.models import kernels

F = np.float32
BLOCK = 128  # frames


def _frames(samples: np.ndarray, count: int, framing: Framing, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Windowed frames (count, size), padded with zeros, and their energy."""
    length = len(framing.window)
    raw = np.lib.stride_tricks.sliding_window_view(samples, length)[:: framing.hop][:count] * F(FULL_SCALE)
    if framing.remove_dc:
        raw -= (raw @ np.full(length, 1 / length, F))[:, None]
    emphasised = np.empty_like(raw)
    np.multiply(raw.ravel()[:-1], F(-framing.emphasis), out=emphasised.ravel()[1:])
    emphasised[:, 0] = raw[:, 0] * F(-framing.emphasis)
    emphasised += raw
    frames = np.zeros((count, size), F)
    np.multiply(emphasised, framing.window, out=frames[:, :length])
    measured = raw if framing.raw_energy else frames
    return frames, np.vecdot(measured, measured)


def windowed_frames(samples: np.ndarray, count: int, framing: Framing) -> tuple[np.ndarray, np.ndarray]:
    frames, energy = _frames(samples, count, framing, len(framing.window))
    return frames.T, energy


def band_energies(
    samples: np.ndarray, count: int, framing: Framing, twiddles: np.ndarray, _: object, filters: np.ndarray, __: object
) -> tuple[np.ndarray, np.ndarray]:
    bands, energy = np.empty((count, len(filters)), F), np.empty(count, F)
    weights = filters.T.repeat(2, 0)  # for the real and the imaginary part of each bin
    for first in range(0, count, BLOCK):
        block = slice(first, first + BLOCK)
        frames, energy[block] = _frames(samples[first * framing.hop :], len(bands[block]), framing, len(twiddles))
        parts = scipy.fft.rfft(frames).view(F)
        bands[block] = np.square(parts, out=parts)[:, : len(weights)] @ weights
    return bands.T, energy


def moments(x: np.ndarray, origin: np.ndarray, full: bool) -> np.ndarray:
    centred = x - origin
    second = [centred[:, i:] * centred[:, i, None] for i in range(len(origin))] if full else [centred**2]
    return np.hstack([np.ones((len(x), 1), F), centred, *second])


def _blocks(x: np.ndarray, origin: np.ndarray, full: bool, tiles: np.ndarray) -> Iterator[tuple]:
    """Each block's place among the frames, its moments, and its log-likelihoods (frames, Gaussians)."""
    table = np.hstack(list(np.maximum(tiles, -1e30)))
    step = max(BLOCK, (1 << 17) // table.shape[1])
    for first in range(0, len(x), step):
        expanded = moments(x[first : first + step], origin, full)
        yield slice(first, first + step), expanded, expanded @ table


def add_pruned(
    x: np.ndarray, origin: np.ndarray, full: bool, tiles: np.ndarray, beam: float, sums: np.ndarray
) -> float:
    total, kept = 0.0, []
    for block, expanded, logliks in _blocks(x, origin, full, tiles):
        best = logliks.max(1)
        frames, gaussians = np.divmod(np.flatnonzero(logliks >= best[:, None] - F(beam)), logliks.shape[1])
        posteriors = np.exp(logliks[frames, gaussians] - best[frames])
        scales = np.bincount(frames, posteriors)
        kept.append((expanded, posteriors / scales[frames], gaussians, frames + block.start))
        total += best.sum(dtype=float) + np.log(scales).sum()
    expanded, posteriors, gaussians, frames = map(np.concatenate, zip(*kept, strict=True))
    sums[:, : expanded.shape[1]] += (
        scipy.sparse.coo_array((posteriors, (gaussians, frames)), (len(sums), len(x))) @ expanded
    )
    return total


def select_best(
    x: np.ndarray, origin: np.ndarray, full: bool, tiles: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> None:
    """Taking the maximum N times is quicker than `np.argpartition`."""
    for block, _, logliks in _blocks(x, origin, full, tiles):
        frames = np.arange(len(logliks))
        for rank in range(indices.shape[1]):
            best = indices[block, rank] = logliks.argmax(1)
            values[block, rank], logliks[frames, best] = logliks[frames, best], -np.inf


def _log_sum(values: np.ndarray) -> np.ndarray:
    """Over the second axis."""
    best = values.max(1)
    return best + np.log(np.exp(np.maximum(values - best[:, None], -60)).sum(1))


def mix(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For mixtures of equal size, which are NumPy's best case."""
    return _log_sum(values.reshape(len(starts) - 1, -1, values.shape[1]))


def add_adapted(
    expanded: np.ndarray,
    frames: np.ndarray,
    gaussians: np.ndarray,
    logliks: np.ndarray,
    tiles: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
) -> None:
    order = np.argsort(gaussians.ravel().astype(np.int16), kind="stable")
    edges = np.searchsorted(gaussians.ravel()[order], np.arange(tiles.shape[1] + 1)).tolist()
    rows = expanded[frames[order // gaussians.shape[1]], : tiles.shape[2]]
    products = np.empty((len(order), len(tiles), tiles.shape[3]), F)
    for gaussian, (first, last) in enumerate(itertools.pairwise(edges)):
        np.matmul(rows[first:last], tiles[:, gaussian], out=products[first:last].swapaxes(0, 1))
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    products, places = products.reshape(len(order), -1)[:, : sums.shape[1]], places.reshape(gaussians.shape)
    step = (1 << 14) // sums.shape[1]
    blocks = (slice(first, first + step) for first in range(0, len(frames), step))
    mixed = np.vstack([_log_sum(products[places[block]] + logliks[block, :, None]) for block in blocks])
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    sums[groups[firsts]] += np.add.reduceat(mixed, firsts)


def add_occupied(
    logliks: np.ndarray,
    mixed: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    occupancy: np.ndarray,
    expanded: np.ndarray,
    sums: np.ndarray,
) -> None:
    sizes, width = np.diff(starts), min(sums.shape[1], expanded.shape[1])
    posteriors = np.exp(np.maximum(logliks - mixed.repeat(sizes, 0), -60))
    posteriors *= np.where(occupancy > 1e-5, occupancy, 0).astype(F).T.repeat(sizes, 0)
    sums[rows, :width] += posteriors @ expanded[:, :width]


@contextmanager
def in_place_of_vectors() -> Iterator[None]:
    with ExitStack() as stack:
        for function in (moments, add_pruned, select_best, mix, add_adapted, add_occupied):
            stack.enter_context(mock.patch.object(kernels, function.__name__, function))
        for function in (windowed_frames, band_energies):
            stack.enter_context(mock.patch.object(spectra, function.__name__, function))
        yield
