"""Forward-backward and Viterbi over a sparse graph. They see only a frames x pdfs matrix of log-likelihoods."""

from typing import NamedTuple

import numpy as np

from farvoice.native.compiled import inlined, kernel

BEAM = 1e-100  # a forward probability below this share of the frame's total is dropped
MAX_ACTIVE = 4096  # nodes kept for one frame, so that memory is linear in time however long the transcript is
_FLOOR = -300.0  # on a log-likelihood less the frame's best, so that its exponential does not underflow


class Graph(NamedTuple):
    """Nodes with a pdf emit one frame; junctions (pdf -1) emit none. Paths run from node 0 to the last node.

    Arcs are sorted by their target, and an arc between two junctions leads to a higher number.
    """

    pdfs: np.ndarray  # (nodes,)
    first_arc: np.ndarray  # (nodes + 1,): the arcs into node j are those from first_arc[j] to first_arc[j + 1]
    sources: np.ndarray  # (arcs,)
    probabilities: np.ndarray  # (arcs,)


@kernel
def frames_needed(graph: Graph) -> np.ndarray:
    """For each node, the fewest frames that lead from it to the end."""
    needed = np.full(len(graph.pdfs), 1 << 40)
    needed[-1], changed = 0, True
    while changed:
        changed = False
        for node in range(len(needed) - 1, -1, -1):
            through = needed[node] + (graph.pdfs[node] >= 0)
            for arc in range(graph.first_arc[node], graph.first_arc[node + 1]):
                if graph.probabilities[arc] > 0 and through < needed[graph.sources[arc]]:
                    needed[graph.sources[arc]], changed = through, True
    return needed


@kernel
def _next_node_bounds(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """A path that is in one of the nodes a to b will, a frame later, be in range(lowest[a], highest[b])."""
    count = len(graph.pdfs)
    near, far = np.arange(count), np.arange(count) + 1  # the same bounds through junctions alone
    lowest, highest = near.copy(), far.copy()
    for node in range(count - 1, -1, -1):
        if graph.pdfs[node] < 0:
            for source in graph.sources[graph.first_arc[node] : graph.first_arc[node + 1]]:
                near[source], far[source] = min(near[source], near[node]), max(far[source], far[node])
    for node in range(count):
        for source in graph.sources[graph.first_arc[node] : graph.first_arc[node + 1]]:
            lowest[source], highest[source] = min(lowest[source], near[node]), max(highest[source], far[node])
    for node in range(1, count):
        highest[node] = max(highest[node], highest[node - 1])
        lowest[count - 1 - node] = min(lowest[count - 1 - node], lowest[count - node])
    return lowest, highest


@inlined
def _incoming_sum(graph: Graph, node: int, alpha: np.ndarray) -> float:
    total = 0.0
    for arc in range(graph.first_arc[node], graph.first_arc[node + 1]):
        total += alpha[graph.sources[arc]] * graph.probabilities[arc]
    return total


@kernel
def _forward(graph: Graph, likelihoods: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The log-likelihood, and the scaled forward probabilities of the nodes that are active after each frame.

    Row t (0 is before the first frame) starts at node firsts[t] and is kept[offsets[t]:offsets[t + 1]].
    """
    frames, count = likelihoods.shape[1], len(graph.pdfs)
    needed, (lowest, highest) = frames_needed(graph), _next_node_bounds(graph)
    kept = np.empty((frames + 1) * min(count, MAX_ACTIVE))  # the system commits only the pages that get written
    offsets, firsts = np.zeros(frames + 2, np.int64), np.zeros(frames + 1, np.int64)
    before, now, loglik, low, high = np.zeros(count), np.zeros(count), 0.0, 0, 1
    if needed[0] > frames:
        return -np.inf, kept, offsets, firsts
    for t in range(frames + 1):
        start, stop, total = lowest[low], highest[high - 1], 0.0
        if t == 0:
            now[0] = total = 1.0
        else:
            for node in range(start, stop):
                if graph.pdfs[node] >= 0 and needed[node] <= frames - t:
                    now[node] = _incoming_sum(graph, node, before) * likelihoods[graph.pdfs[node], t - 1]
                    total += now[node]
        if total == 0:
            return -np.inf, kept, offsets, firsts
        loglik += np.log(total)
        for node in range(start, stop):
            now[node] = now[node] * (1 / total) if now[node] > BEAM * total else 0.0
        for node in range(max(start, 1), stop):
            if graph.pdfs[node] < 0:
                now[node] = _incoming_sum(graph, node, now)
        before[low:high], low, high = 0.0, start, stop
        while now[low] == 0 or now[high - 1] == 0 or high - low > MAX_ACTIVE:
            if now[low] <= now[high - 1]:
                now[low], low = 0.0, low + 1
            else:
                now[high - 1], high = 0.0, high - 1
        firsts[t], offsets[t + 1] = low, offsets[t] + high - low
        for node in range(low, high):
            kept[offsets[t] + node - low] = now[node]
        before, now = now, before
    return loglik + np.log(before[-1]), kept, offsets, firsts


@inlined
def _pass_back(
    graph: Graph, node: int, posterior: float, alpha: np.ndarray, into: np.ndarray, counts: np.ndarray
) -> None:
    """Divide a node's posterior among its incoming arcs, in proportion to the forward probability that each brought.

    Passing posteriors back, in place of backward probabilities, needs no scaling.
    """
    share = posterior / _incoming_sum(graph, node, alpha)
    for arc in range(graph.first_arc[node], graph.first_arc[node + 1]):
        count = share * alpha[graph.sources[arc]] * graph.probabilities[arc]
        into[graph.sources[arc]] += count
        counts[arc] += count


@kernel
def _backward(
    graph: Graph, kept: np.ndarray, offsets: np.ndarray, firsts: np.ndarray, occupancy: np.ndarray
) -> np.ndarray:
    count, counts = len(graph.pdfs), np.zeros(len(graph.sources))
    alpha, later, now = np.zeros(count), np.zeros(count), np.zeros(count)
    now[-1], later_low, later_high = 1.0, 0, 0
    for t in range(len(occupancy), -1, -1):
        low, high = firsts[t], firsts[t] + offsets[t + 1] - offsets[t]
        for node in range(low, high):
            alpha[node] = kept[offsets[t] + node - low]
        for node in range(later_low, later_high):
            if later[node] > 1e-14 and graph.pdfs[node] >= 0:
                occupancy[t, graph.pdfs[node]] += later[node]
                _pass_back(graph, node, later[node], alpha, now, counts)
            later[node] = 0.0
        for node in range(high - 1, max(low, 1) - 1, -1):
            if now[node] > 1e-14 and graph.pdfs[node] < 0:
                _pass_back(graph, node, now[node], alpha, now, counts)
        alpha[low:high] = 0.0
        later, now, later_low, later_high = now, later, low, high
    return counts


def forward_backward(graph: Graph, logliks: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood, each pdf's occupancy (frames, pdfs), and each arc's expected count.

    If no path fits the frames, the log-likelihood is -inf and the rest is zero.
    """
    by_pdf = np.array(logliks.T, float, order="C")  # NumPy is slow along a short last axis
    best = by_pdf.max(0)
    by_pdf -= best
    loglik, kept, offsets, firsts = _forward(graph, np.exp(np.maximum(by_pdf, _FLOOR, out=by_pdf), out=by_pdf))
    occupancy = np.zeros(logliks.shape)
    if loglik == -np.inf:
        return loglik, occupancy, np.zeros(len(graph.sources))
    return loglik + float(best.sum()), occupancy, _backward(graph, kept, offsets, firsts, occupancy)


@kernel
def viterbi(graph: Graph, logliks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best path's node for each frame, and what each frame adds to its log-likelihood, transitions included.

    Both are empty if no path fits the frames.
    """
    frames, count, weights = len(logliks), len(graph.pdfs), np.log(graph.probabilities)
    order = np.concatenate((np.flatnonzero(graph.pdfs >= 0), np.flatnonzero(graph.pdfs < 0)))
    backpointers = np.empty((frames + 1, count), np.int32)
    before, now = np.full(count, -np.inf), np.full(count, -np.inf)
    for t in range(frames + 1):
        for node in order:
            emits, best, best_arc = graph.pdfs[node] >= 0, 0.0 if t == 0 and node == 0 else -np.inf, 0
            for arc in range(graph.first_arc[node], graph.first_arc[node + 1]):
                score = (before[graph.sources[arc]] if emits else now[graph.sources[arc]]) + weights[arc]
                best_arc = int(np.int64(arc)) if score > best else best_arc
                best = score if score > best else best
            now[node], backpointers[t, node] = (
                best + (logliks[t - 1, graph.pdfs[node]] if emits and t else 0.0),
                best_arc,
            )
        before, now = now, before
    if before[-1] == -np.inf or not frames:
        return np.empty(0, np.int64), np.empty(0)
    path, scores, node, t = np.empty(frames, np.int64), np.zeros(frames), count - 1, frames
    while t or node:
        arc = backpointers[t, node]
        scores[max(t - 1, 0)] += weights[arc]
        if graph.pdfs[node] >= 0:
            t -= 1
            path[t] = node
            scores[t] += logliks[t, graph.pdfs[node]]
        node = np.int64(graph.sources[arc])
    return path, scores
