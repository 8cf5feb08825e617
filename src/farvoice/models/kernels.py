"""The compiled loops around the one matrix product that gives every Gaussian's log-likelihood."""

import numpy as np

from farvoice.compiled import inlined, kernel

F = np.float32
NEVER = -1e30  # the log-likelihood of padding


@kernel
def fast_exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, to float32's precision. Unlike libm's, it vectorises."""
    y = (x if x > F(-60) else F(-60)) * F(1.442695041)
    whole = np.floor(y + F(0.5))
    f = y - whole
    series = F(0.05550410866) + f * (F(0.009618129108) + f * (F(0.001339527) + f * F(0.0001546)))
    series = F(1) + f * (F(0.6931471806) + f * (F(0.2402265070) + f * series))
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@kernel
def _fast_log(x: np.float32) -> np.float32:
    """log(x) for a positive normal number: split off a power of two, then the series of atanh."""
    bits = F(x).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    mantissa = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)
    z = (mantissa - F(1)) / (mantissa + F(1))
    w = z * z
    return F(exponent) * F(0.6931471806) + z * (F(2) + w * (F(2 / 3) + w * (F(2 / 5) + w * F(2 / 7))))


@kernel
def mix(values: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(groups, columns): for each group g, log-sum-exp down the rows rows[starts[g]:starts[g + 1]] of `values`."""
    width = values.shape[1]
    out, total = np.empty((len(starts) - 1, width), F), np.empty(width, F)
    for group in range(len(out)):
        best = out[group]
        for column in range(width):
            best[column], total[column] = NEVER, 0
        for at in range(starts[group], starts[group + 1]):
            row = values[rows[at]]
            for column in range(width):
                best[column] = row[column] if row[column] > best[column] else best[column]
        for at in range(starts[group], starts[group + 1]):
            row = values[rows[at]]
            for column in range(width):
                total[column] += fast_exp(row[column] - best[column])
        for column in range(width):
            best[column] += _fast_log(total[column])
    return out


@inlined
def _lane_maxima(row: np.ndarray, lanes: np.ndarray) -> np.float32:
    """Fold `row` into `lanes` by maximum, which vectorises, and return the largest. Most lanes then need no search."""
    for lane in range(len(lanes)):
        lanes[lane] = row[lane]
    for first in range(len(lanes), len(row), len(lanes)):
        part = row[first : first + len(lanes)]
        for lane in range(len(lanes)):
            lanes[lane] = part[lane] if part[lane] > lanes[lane] else lanes[lane]
    a, b, c, d = lanes[0], lanes[1], lanes[2], lanes[3]
    for lane in range(4, len(lanes), 4):
        a, b, c, d = max(a, lanes[lane]), max(b, lanes[lane + 1]), max(c, lanes[lane + 2]), max(d, lanes[lane + 3])
    return max(a, b, c, d)


@inlined
def _gather(row: np.ndarray, lanes: np.ndarray, threshold: np.float32, hits: np.ndarray, found: np.ndarray) -> int:
    """Put in `found` the indices at which `row` reaches `threshold`, and count them. Branches would mispredict."""
    lanes_hit, count, width = np.uint64(0), np.uint64(0), np.uint64(len(lanes))
    for lane in range(width):
        hits[lanes_hit] = lane
        lanes_hit += np.uint64(lanes[lane] >= threshold)
    for at in range(lanes_hit):
        index = np.uint64(hits[at])
        while index < np.uint64(len(row)):
            found[count] = index
            count += np.uint64(row[index] >= threshold)
            index += width
    return int(np.int64(count))


@kernel
def add_pruned(logliks: np.ndarray, width: int, beam: float, moments: np.ndarray, sums: np.ndarray) -> float:
    """The E step of one mixture, over the Gaussians within `beam` of each frame's best.

    Adds posterior x `moments` (frames, P) to `sums` (Gaussians, P). Returns the frames' summed log-likelihood.
    """
    lanes, hits = np.empty(width, F), np.empty(width + 1, np.uint32)
    found, posteriors = np.empty(logliks.shape[1] + 1, np.uint32), np.empty(logliks.shape[1], F)
    loglik = 0.0
    for t in range(len(logliks)):
        row, moment = logliks[t], moments[t]
        best = _lane_maxima(row, lanes)
        count = _gather(row, lanes, best - F(beam), hits, found)
        total = F(0)
        for at in range(count):
            posteriors[at] = fast_exp(row[found[at]] - best)
            total += posteriors[at]
        loglik += np.float64(best) + _fast_log(total)
        for at in range(count):
            target, weight = sums[found[at]], posteriors[at] / total
            for p in range(len(moment)):
                target[p] += weight * moment[p]
    return loglik


@kernel
def select_best(logliks: np.ndarray, width: int, indices: np.ndarray, values: np.ndarray) -> None:
    """Fill `indices` and `values` (frames, N) with each frame's N best Gaussians, best first."""
    lanes, hits = np.empty(width, F), np.empty(width + 1, np.uint32)
    found, n = np.empty(logliks.shape[1] + 1, np.uint32), indices.shape[1]
    for t in range(len(logliks)):
        row, index, value = logliks[t], indices[t], values[t]
        best, margin = _lane_maxima(row, lanes), F(2)
        while True:  # widen until N lanes are within the margin: they hold at least N candidates
            within = 0
            for lane in range(width):
                within += lanes[lane] >= best - margin
            if within >= n or margin > -NEVER:
                break
            margin *= F(1.5)
        count = _gather(row, lanes, best - margin, hits, found)
        for at in range(count):
            candidate, place = row[found[at]], min(at, n)
            while place and value[place - 1] < candidate:
                if place < n:
                    value[place], index[place] = value[place - 1], index[place - 1]
                place -= 1
            if place < n:
                value[place], index[place] = candidate, found[at]


@kernel
def add_occupied(
    logliks: np.ndarray,
    mixed: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    occupancy: np.ndarray,
    moments: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The E step of many mixtures, given how much each occupies each frame.

    `logliks` is (Gaussians, frames), `mixed` (mixtures, frames) and `occupancy` (frames, mixtures).
    Gaussian g adds to sums[rows[g]].
    """
    for t in range(len(occupancy)):
        moment = moments[t]
        for mixture in range(len(mixed)):
            if occupancy[t, mixture] > 1e-5:
                for gaussian in range(starts[mixture], starts[mixture + 1]):
                    weight = F(occupancy[t, mixture]) * fast_exp(logliks[gaussian, t] - mixed[mixture, t])
                    target = sums[rows[gaussian]]
                    for p in range(len(target)):
                        target[p] += weight * moment[p]


@kernel
def multiply_pairs(
    moments: np.ndarray, frames: np.ndarray, gaussians: np.ndarray, logliks: np.ndarray, tables: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's [first moments of its frame, log-likelihood] times its Gaussian's table, as one product a Gaussian.

    Returns the products in order of Gaussian, and each pair's row among them.
    """
    edges = np.zeros(len(tables) + 2, np.int64)
    for gaussian in gaussians:
        edges[gaussian + 2] += 1
    edges, width = np.cumsum(edges), tables.shape[1] - 1
    rows, places = np.empty((len(frames), width + 1), F), np.empty(len(frames), np.int64)
    for pair in range(len(frames)):
        places[pair] = edges[gaussians[pair] + 1]
        edges[gaussians[pair] + 1] += 1
        row, moment = rows[places[pair]], moments[frames[pair]]
        for p in range(width):
            row[p] = moment[p]
        row[width] = logliks[pair]
    values = np.empty((len(frames), tables.shape[2]), F)
    for k in range(len(tables)):
        if edges[k + 1] > edges[k]:
            np.dot(rows[edges[k] : edges[k + 1]], tables[k], values[edges[k] : edges[k + 1]])
    return values, places


@kernel
def expand(x: np.ndarray, full: bool) -> np.ndarray:
    """[1, x, x^2] of each frame; if `full`, the upper triangle of x x' in place of x^2."""
    dim = x.shape[1]
    out = np.empty((len(x), 1 + dim + (dim * (dim + 1) // 2 if full else dim)), F)
    for t in range(len(x)):
        frame, first, rest = x[t], out[t, 1:], out[t, 1 + dim :]
        out[t, 0] = 1
        for i in range(dim):
            first[i], rest[i] = frame[i], frame[i] * frame[i]
        for i in range(dim if full else 0):
            later = frame[i:]
            for j in range(len(later)):
                rest[j] = later[0] * later[j]
            rest = rest[len(later) :]
    return out


@kernel
def move_to_centroids(x: np.ndarray, nearest: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Put each codeword at the mean of its frames, if it has any, and return their numbers."""
    counts = np.zeros(len(codebook))
    for t in range(len(x)):
        counts[nearest[t]] += 1
        codeword, frame, step = codebook[nearest[t]], x[t], F(1 / counts[nearest[t]])
        for i in range(len(frame)):
            codeword[i] += step * (frame[i] - codeword[i])
    return counts


@kernel
def add_rows(sums: np.ndarray, owners: np.ndarray, rows: np.ndarray) -> None:
    """sums[owners[i]] += rows[i]"""
    for i in range(len(rows)):
        target, row = sums[owners[i]], rows[i]
        for column in range(len(row)):
            target[column] += row[column]
