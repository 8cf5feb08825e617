"""Viterbi for many models that share one graph.

A cell is one pdf at one frame. Paths may pass only through the cells that the background model found plausible.
"""

import numpy as np

from farvoice.models.lattice import Graph
from farvoice.native.compiled import kernel

_IMPOSSIBLE = np.float32(-1e30)


@kernel
def best_scores(graph: Graph, cells: np.ndarray, logliks: np.ndarray) -> np.ndarray:
    """(models,): each model's best path's log-likelihood.

    `cells` (frames, pdfs) gives the row of `logliks` (cells, models) for each plausible cell, and -1 for the others.
    """
    count, models = len(graph.pdfs), logliks.shape[1]
    weights = np.log(graph.probabilities).astype(np.float32)
    order = np.concatenate((np.flatnonzero(graph.pdfs >= 0), np.flatnonzero(graph.pdfs < 0)))
    scores, active = np.zeros((2, count, models), np.float32), np.zeros((2, count), np.bool_)
    total = np.zeros(models)  # each frame's best score is moved here, so that the float32 scores stay small
    for t in range(len(cells) + 1):
        now, peak = t % 2, np.full(models, _IMPOSSIBLE)
        for node in order:
            pdf = graph.pdfs[node]
            active[now, node] = t == 0 and node == 0
            if pdf >= 0 and (t == 0 or cells[t - 1, pdf] < 0):
                continue
            source_frame, best = 1 - now if pdf >= 0 else now, scores[now, node]  # a junction takes no frame
            for arc in range(graph.first_arc[node], graph.first_arc[node + 1]):
                if active[source_frame, graph.sources[arc]]:
                    source, first = scores[source_frame, graph.sources[arc]], not active[now, node]
                    for model in range(models):
                        score = source[model] + weights[arc]
                        best[model] = score if first or score > best[model] else best[model]
                    active[now, node] = True
            if pdf >= 0 and active[now, node]:
                emission = logliks[cells[t - 1, pdf]]
                for model in range(models):
                    best[model] += emission[model]
                    peak[model] = best[model] if best[model] > peak[model] else peak[model]
        if t:
            total += peak
            for node in np.flatnonzero(active[now]):
                for model in range(models):
                    scores[now, node, model] -= peak[model]
    last = len(cells) % 2
    return total + scores[last, -1] if active[last, -1] else np.full(models, -np.inf)
