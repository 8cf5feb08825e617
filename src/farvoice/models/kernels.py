"""The compiled loops behind every Gaussian's log-likelihood.

A log-likelihood is a Gaussian's P coefficients times a frame's P moments (see gmm.py), so many at once are a matrix
product. A tile is TILE columns of the coefficient matrix, stored as (P, TILE). For a UBM each column is a Gaussian. For
speakers adapted from a UBM, each Gaussian has tiles in which a column is a speaker.

The product is computed here, a few frames at a time, so that the search for the best Gaussians finds the results
still in the processor's cache. Where every result is wanted, `Gmm.evaluate` uses BLAS.
"""

import math
from collections.abc import Sequence

import numpy as np

from farvoice.native import simd
from farvoice.native.compiled import helper, inlined, kernel
from farvoice.native.simd import LANES, TILE, Vector, load, load_some, splat, store

F = np.float32
_ROWS = 6  # frames that are multiplied by a tile at once
_BLOCK = 4 * _ROWS  # frames that are multiplied by one tile before the next tile is read


def gaussian_tiles(table: np.ndarray) -> np.ndarray:
    """(tiles, P, TILE) from coefficients (Gaussians, P). The last tile is filled with Gaussians that no frame fits."""
    rows = np.zeros((simd.round_up(len(table), TILE), table.shape[1]), F)
    rows[: len(table)], rows[len(table) :, 0] = table, -np.inf
    tiles = simd.empty((len(rows) // TILE, rows.shape[1], TILE))
    tiles[:] = rows.reshape(len(tiles), TILE, -1).mT
    return tiles


def model_tiles(models: Sequence[np.ndarray]) -> np.ndarray:
    """(tiles, Gaussians, Q, TILE) from each model's coefficients (Gaussians, Q). The last tile is filled with zeros."""
    tiles = simd.empty((math.ceil(len(models) / TILE), *models[0].shape, TILE))
    tiles[-1] = 0
    for tile, first in zip(tiles, range(0, len(models), TILE), strict=True):
        flat = [model.ravel() for model in models[first : first + TILE]]
        columns = tile.reshape(-1, TILE)[:, : len(flat)]
        for at in range(0, len(columns), 2048):  # in pieces that fit the cache
            columns[at : at + 2048] = np.array([model[at : at + 2048] for model in flat]).T
    return tiles


def zero_sums(gaussians: int, width: int) -> np.ndarray:
    """Float64 zeros (gaussians, width) for the loops below to add to, with both sizes rounded up to whole vectors."""
    sums = simd.empty((simd.round_up(gaussians, TILE), 2 * simd.round_up(width, LANES))).view(float)
    sums[:] = 0
    return sums


@inlined
def _write_moments(x: np.ndarray, origin: np.ndarray, full: bool, out: np.ndarray) -> None:
    """Write each frame's moments [1, x, x^2], taken about `origin`, at the start of its row of `out`.

    If `full`, the upper triangle of the outer product of x with itself stands in place of x^2.
    A row's last vector runs over into the next row, so `out` must come from `simd.empty`.
    """
    dim = len(origin)
    for t in range(len(x)):
        row, at = out[t], 1 + dim
        row[0] = 1
        for i in range(0, dim, LANES):
            store(row, 1 + i, load_some(x[t], i, dim - i) - load_some(origin, i, dim - i))
        for first in range(dim if full else 1):
            for i in range(first, dim, LANES):
                centred = load_some(x[t], i, dim - i) - load_some(origin, i, dim - i)
                store(row, at + i - first, centred * (x[t, first] - origin[first]) if full else centred * centred)
            at += dim - first


@kernel
def moments(x: np.ndarray, origin: np.ndarray, full: bool) -> np.ndarray:
    """The moments (frames, P) of frames (frames, dim)."""
    dim = len(origin)
    width = 1 + dim + (dim * (dim + 1) // 2 if full else dim)
    out = simd.empty((len(x), width))
    _write_moments(x, origin, full, out)
    return out


@inlined
def _multiply(
    x: np.ndarray, rows: np.ndarray, bases: np.ndarray, tile: np.ndarray, out: np.ndarray, places: np.ndarray
) -> None:
    """For each i, store bases[i] + x[rows[i], :P] @ tile at places[i] in `out`."""
    last, ahead = len(rows) - 1, tile.size
    for a in range(0, len(rows), _ROWS):
        b, c, d, e, f = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last), min(a + 5, last)
        xa, xb, xc, xd, xe, xf = x[rows[a]], x[rows[b]], x[rows[c]], x[rows[d]], x[rows[e]], x[rows[f]]
        sa, sb, sc = splat(bases[a], TILE), splat(bases[b], TILE), splat(bases[c], TILE)
        sd, se, sf = splat(bases[d], TILE), splat(bases[e], TILE), splat(bases[f], TILE)
        for p in range(len(tile)):
            weights, ahead = load(tile, p * TILE, TILE), ahead + LANES
            simd.prefetch(tile, ahead)  # starts to fetch the next tiles from memory
            sa, sb, sc = sa + weights * xa[p], sb + weights * xb[p], sc + weights * xc[p]
            sd, se, sf = sd + weights * xd[p], se + weights * xe[p], sf + weights * xf[p]
        store(out, places[a], sa)
        store(out, places[b], sb)
        store(out, places[c], sc)
        store(out, places[d], sd)
        store(out, places[e], se)
        store(out, places[f], sf)


@helper
def _block_logliks(moment: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (frames, Gaussians) from `moment` (frames, P or more) and a table (tiles, P, TILE)."""
    frames = len(moment)
    rows, places, zeros = np.empty(frames, np.int64), np.empty(frames, np.int64), np.empty(frames, F)
    for t in range(frames):
        rows[t], places[t], zeros[t] = t, t * out.shape[1], 0
    for tile in range(len(table)):
        _multiply(moment, rows, zeros, table[tile], out[0, tile * TILE :], places)


@inlined
def _lane_maxima(row: np.ndarray) -> Vector:
    """Lane i holds the largest of row[i], row[i + TILE], row[i + 2 TILE] and so on."""
    best = load(row, 0, TILE)
    for at in range(TILE, len(row), TILE):
        best = simd.maximum(load(row, at, TILE), best)
    return best


@inlined
def _gather(row: np.ndarray, threshold: np.float32, marks: np.ndarray, found: np.ndarray) -> int:
    """Put in `found` the indices at which `row` is at least `threshold`, and return their number.

    `marks` is scratch space for the bit mask and the start of each tile that has any. The loops have no `if`, because
    the processor could not predict it.
    """
    tiles = count = tile = 0
    for at in range(0, len(row), TILE):
        marks[tiles, 0], marks[tiles, 1] = simd.at_least(load(row, at, TILE), threshold), at
        tiles += marks[tiles, 0] != 0
    while tile < tiles:
        bits = marks[tile, 0]
        found[count], rest = marks[tile, 1] + simd.lowest_bit(bits), bits & (bits - 1)
        marks[tile, 0], count, tile = rest, count + 1, tile + (rest == 0)
    return count


@kernel
def add_pruned(
    x: np.ndarray, origin: np.ndarray, full: bool, table: np.ndarray, beam: float, sums: np.ndarray
) -> float:
    """The E step of one mixture, over the Gaussians within `beam` of each frame's best.

    Adds posterior x moments to `sums`, which comes from `zero_sums`. Returns the summed log-likelihood.
    """
    size, width = sums.shape
    moment, logliks = simd.empty((_BLOCK, width)), simd.empty((_BLOCK, size))
    marks, ends = np.empty((len(table), 2), np.int64), np.empty(_BLOCK + 1, np.int64)
    found, posteriors = np.empty(_BLOCK * size, np.uint32), simd.empty((_BLOCK, size)).ravel()
    moment[:], ends[0], loglik = 0, 0, 0.0
    for first in range(0, len(x), _BLOCK):
        frames, product = min(_BLOCK, len(x) - first), 1.0
        _write_moments(x[first : first + frames], origin, full, moment)
        _block_logliks(moment[:frames], table, logliks)
        for t in range(frames):
            best = simd.largest(_lane_maxima(logliks[t]))
            ends[t + 1] = ends[t] + _gather(logliks[t], best - F(beam), marks, found[ends[t] :])
            for at in range(ends[t], ends[t + 1]):
                posteriors[at] = logliks[t, found[at]] - best
            loglik += best
        for at in range(0, ends[frames], LANES):
            store(posteriors, at, simd.exp(load(posteriors, at, LANES)))
        for t in range(frames):
            total = F(0)
            for at in range(ends[t], ends[t + 1]):
                total += posteriors[at]
            for p in range(0, width, LANES):
                share = load(moment[t], p, LANES) * (F(1) / total)
                for at in range(ends[t], ends[t + 1]):
                    simd.add_to(sums[found[at]], p, share * posteriors[at])
            product *= np.float64(total)
        loglik += np.log(product)
    return loglik


@kernel
def select_best(
    x: np.ndarray, origin: np.ndarray, full: bool, table: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> None:
    """Fill `indices` and `values` (frames, N) with each frame's N best Gaussians, best first."""
    size, width, n = len(table) * TILE, table.shape[1], indices.shape[1]
    moment, logliks = simd.empty((_BLOCK, width)), simd.empty((_BLOCK, size))
    marks, found, thresholds = np.empty((len(table), 2), np.int64), np.empty(size, np.uint32), np.empty(_BLOCK, F)
    for first in range(0, len(x), _BLOCK):
        frames = min(_BLOCK, len(x) - first)
        _write_moments(x[first : first + frames], origin, full, moment)
        _block_logliks(moment[:frames], table, logliks)
        # The Nth largest lane maximum is a threshold that at least N Gaussians pass, and seldom many more.
        for t in range(frames):
            lanes = _lane_maxima(logliks[t])
            for _ in range(min(n - 1, TILE)):
                lanes = simd.choose(simd.largest(lanes), lanes, lanes, -np.inf)
            thresholds[t] = simd.largest(lanes)
        for t in range(frames):  # an insertion sort of those that pass
            index, value = indices[first + t], values[first + t]
            for at in range(_gather(logliks[t], thresholds[t], marks, found)):
                candidate, place = logliks[t, found[at]], min(at, n)
                while place and value[place - 1] < candidate:
                    if place < n:
                        value[place], index[place] = value[place - 1], index[place - 1]
                    place -= 1
                if place < n:
                    value[place], index[place] = candidate, found[at]


@inlined
def _log_sum(values: np.ndarray, first: int, count: int, step: int) -> Vector:
    """Log-sum-exp of `count` vectors of `values`, which start at `first` and lie `step` apart."""
    best, total = load(values, first, TILE), splat(0.0, TILE)
    for row in range(1, count):
        best = simd.maximum(load(values, first + row * step, TILE), best)
    for row in range(count):
        total += simd.exp(load(values, first + row * step, TILE) - best)
    return best + simd.log(total)


@kernel
def mix(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(groups, columns): for each group g, log-sum-exp down the rows from starts[g] to starts[g + 1].

    `values` must come from `simd.empty`.
    """
    groups, width = len(starts) - 1, values.shape[1]
    out = simd.empty((groups, width))
    for group in range(groups):
        first, count = starts[group] * width, starts[group + 1] - starts[group]
        for column in range(0, width, TILE):
            store(out[group], column, _log_sum(values, first + column, count, width))
    return out


@kernel
def add_adapted(
    moment: np.ndarray,
    frames: np.ndarray,
    gaussians: np.ndarray,
    logliks: np.ndarray,
    table: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to sums[groups[m]] every model's log-likelihood of the frame frames[m] under the Gaussians gaussians[m].

    `logliks` holds the UBM's log-likelihoods, and `table` (tiles, Gaussians, Q, TILE) the coefficients of what each
    model adds to them. The pairs of frame and Gaussian are first sorted by Gaussian, with a counting sort, so that each
    Gaussian's coefficients are read from memory only once.
    """
    count, n = gaussians.shape
    edges = np.empty(table.shape[1] + 2, np.int64)
    edges[:] = 0
    for gaussian in gaussians.ravel():
        edges[gaussian + 2] += 1
    for at in range(1, len(edges)):
        edges[at] += edges[at - 1]
    rows, places, bases = np.empty(count * n, np.int64), np.empty(count * n, np.int64), np.empty(count * n, F)
    for m in range(count):
        for k in range(n):
            at = edges[gaussians[m, k] + 1]
            rows[at], places[at], bases[at] = frames[m], (m * n + k) * TILE, logliks[m, k]
            edges[gaussians[m, k] + 1] += 1
    values, mixed = simd.empty((count * n, TILE)), simd.empty((1, TILE))
    for tile in range(len(table)):
        for gaussian in range(table.shape[1]):
            pairs = slice(edges[gaussian], edges[gaussian + 1])
            _multiply(moment, rows[pairs], bases[pairs], table[tile, gaussian], values, places[pairs])
        partial = splat(0.0, TILE)
        for m in range(count):
            partial += _log_sum(values, m * n * TILE, n, TILE)
            if m % 8 == 7 or m == count - 1 or groups[m + 1] != groups[m]:  # a longer float32 sum would drift
                store(mixed, 0, partial)
                for column in range(0, min(TILE, sums.shape[1] - tile * TILE), LANES):
                    simd.add_to(sums[groups[m]], tile * TILE + column, load(mixed, column, LANES))
                partial = splat(0.0, TILE)


@kernel
def add_occupied(
    logliks: np.ndarray,
    mixed: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    occupancy: np.ndarray,
    moment: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The E step of many mixtures, given how much each occupies each frame.

    `logliks` is (Gaussians, frames), `mixed` (mixtures, frames) and `occupancy` (frames, mixtures).
    Gaussian g adds to sums[rows[g]], and `sums` comes from `zero_sums`.
    """
    width = sums.shape[1]
    for t in range(len(occupancy)):
        for mixture in range(len(mixed)):
            if occupancy[t, mixture] > 1e-5:
                for gaussian in range(starts[mixture], starts[mixture + 1]):
                    weight = simd.exp(splat(logliks[gaussian, t] - mixed[mixture, t], LANES)) * occupancy[t, mixture]
                    for p in range(0, width, LANES):
                        simd.add_to(sums[rows[gaussian]], p, load_some(moment[t], p, moment.shape[1] - p) * weight)
