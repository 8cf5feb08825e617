"""Viterbi for many models that share one graph, inside the cells that a common model found plausible."""

import numpy as np

from farvoice.models.lattice import Graph
from farvoice.native.compiled import kernel

_DEAD = np.float32(-1e30)


@kernel
def best_scores(graph: Graph, cells: np.ndarray, logliks: np.ndarray) -> np.ndarray:
    """(models,): each model's best path's log-likelihood.

    `cells` (frames, pdfs) gives the row of `logliks` (cells, models) for each plausible cell, and -1 for the others.
    """
    count, models = len(graph.pdfs), logliks.shape[1]
    weights = np.log(graph.probabilities).astype(np.float32)
    order = np.concatenate((np.flatnonzero(graph.pdfs >= 0), np.flatnonzero(graph.pdfs < 0)))
    scores, alive = np.zeros((2, count, models), np.float32), np.zeros((2, count), np.bool_)
    total = np.zeros(models)  # taken out of the scores at each frame, so that float32 stays exact enough
    for t in range(len(cells) + 1):
        now, peak = t % 2, np.full(models, _DEAD)
        for node in order:
            pdf = graph.pdfs[node]
            alive[now, node] = t == 0 and node == 0
            if pdf >= 0 and (t == 0 or cells[t - 1, pdf] < 0):
                continue
            side, own = 1 - now if pdf >= 0 else now, scores[now, node]
            for arc in range(graph.first_arc[node], graph.first_arc[node + 1]):
                if alive[side, graph.sources[arc]]:
                    source, first = scores[side, graph.sources[arc]], not alive[now, node]
                    for model in range(models):
                        score = source[model] + weights[arc]
                        own[model] = score if first or score > own[model] else own[model]
                    alive[now, node] = True
            if pdf >= 0 and alive[now, node]:
                emission = logliks[cells[t - 1, pdf]]
                for model in range(models):
                    own[model] += emission[model]
                    peak[model] = own[model] if own[model] > peak[model] else peak[model]
        if t:
            total += peak
            for node in np.flatnonzero(alive[now]):
                for model in range(models):
                    scores[now, node, model] -= peak[model]
    last = len(cells) % 2
    return total + scores[last, -1] if alive[last, -1] else np.full(models, -np.inf)
