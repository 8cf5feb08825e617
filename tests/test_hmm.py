import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM

from farvoice.errors import FarvoiceError
from farvoice.kaldi.lexicon import count_syllables, read_lexicon
from farvoice.models.estimate import ml_update, split
from farvoice.models.gmm import Gmm
from farvoice.models.grammar import ANY, PAUSE, SIL, SP, flat_start, free_network, transcript_network
from farvoice.models.hmm import Edge, HmmSet, Unit, chain
from farvoice.models.lattice import forward_backward, viterbi
from farvoice.steps.train_background_hmm import CHARACTER, tokens
from farvoice.vad.hmm import Segmenter


def every_path(graph, logliks, node=0, t=0):
    """(log-likelihood, arcs, emitting nodes) of each way from `node` to the end."""
    if node == len(graph.pdfs) - 1 and t == len(logliks):
        yield 0.0, [], []
    targets = np.repeat(np.arange(len(graph.pdfs)), np.diff(graph.first_arc))
    for arc in np.flatnonzero(graph.sources == node):
        target = targets[arc]
        emits = int(graph.pdfs[target] >= 0)
        if t + emits <= len(logliks):
            step = np.log(graph.probabilities[arc]) + (logliks[t, graph.pdfs[target]] if emits else 0)
            for score, arcs, nodes in every_path(graph, logliks, target, t + emits):
                yield step + score, [arc, *arcs], [target] * emits + nodes


@pytest.mark.parametrize("topology", ["R1", "R2", "R2L1", "ergodic"])
@pytest.mark.parametrize("text", [["a", PAUSE, "b"], [ANY], None])
def test_lattices_match_brute_force(topology, text, rng):
    hmm = flat_start(["a", "b"], 2, topology, Gmm.unit(1))
    network = transcript_network(hmm, text) if text else free_network(hmm)
    graph, logliks = network.graph, rng.normal(0, 2, (8 if text and len(text) > 1 else 6, len(network.mixtures)))
    paths = list(every_path(graph, logliks))
    total = np.logaddexp.reduce([score for score, _, _ in paths])
    occupancy, counts = np.zeros(logliks.shape), np.zeros(len(graph.sources))
    for score, arcs, nodes in paths:
        occupancy[np.arange(len(nodes)), graph.pdfs[nodes]] += np.exp(score - total)
        np.add.at(counts, arcs, np.exp(score - total))
    for ours, expected in zip(forward_backward(graph, logliks), (total, occupancy, counts), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-9)
    path, scores = viterbi(graph, logliks)
    best = max(score for score, _, _ in paths)
    assert scores.sum() == pytest.approx(best)
    assert list(path) in [nodes for score, _, nodes in paths if score > best - 1e-9]


def test_a_pass_matches_hmmlearn(rng):
    states, mixes, dim = 4, 2, 3
    reference = GMMHMM(states, mixes, covariance_type="diag", init_params="", params="stmw", n_iter=1)
    reference.startprob_, reference.transmat_ = rng.dirichlet(np.ones(states)), rng.dirichlet(np.ones(states), states)
    reference.weights_, reference.means_ = rng.dirichlet(np.ones(mixes), states), rng.normal(0, 2, (states, mixes, dim))
    reference.covars_ = rng.uniform(0.5, 2, (states, mixes, dim))
    x = rng.normal(0, 2, (400, dim)).astype(np.float32)
    transitions = np.zeros((states + 2, states + 2))
    transitions[0, 1:-1], transitions[1:-1, 1:-1], transitions[1:-1, -1] = reference.startprob_, reference.transmat_, 1
    gmm = Gmm(
        reference.weights_.ravel(),
        reference.means_.reshape(-1, dim),
        reference.covars_.reshape(-1, dim),
        np.arange(5) * 2,
    )
    hmm = HmmSet({"all": Unit(np.arange(states), transitions)}, gmm)
    network = hmm.compile([Edge(0, 1, "all")])

    loglik, occupancy, _ = forward_backward(network.graph, gmm.logliks(x))
    assert loglik == pytest.approx(reference.score(x), abs=1e-2)
    np.testing.assert_allclose(occupancy, reference.predict_proba(x), atol=1e-4)
    path, scores = viterbi(network.graph, gmm.logliks(x))
    assert scores.sum() == pytest.approx(reference.decode(x)[0], abs=1e-2)
    np.testing.assert_array_equal(network.graph.pdfs[path], reference.decode(x)[1])

    stats, _ = hmm.accumulate([(network, x)])
    reference.fit(x.astype(float))
    inner = hmm.with_transitions(stats.transitions).units["all"].transitions[1:-1, 1:-1]
    np.testing.assert_allclose(inner / inner.sum(1, keepdims=True), reference.transmat_, atol=1e-4)
    np.testing.assert_allclose(
        ml_update(gmm, stats.emissions, 1e-3).means, reference.means_.reshape(-1, dim), atol=1e-3
    )


def syllables(rng, count):
    """Quiet frames around rising sweeps, and which frames are speech."""
    parts = [np.zeros(20)]
    for _ in range(count):
        parts += [np.linspace(4, 9, rng.integers(8, 16)), np.zeros(rng.choice([0, 0, 6]))]
    level = np.concatenate([*parts, np.zeros(20)])
    return (level[:, None] + rng.normal(0, 0.5, (len(level), 2))).astype(np.float32), level > 0


def trained(rng, topology, full=False):
    data = [(count, syllables(rng, count)[0]) for count in rng.integers(2, 30, 12)]
    pooled = ml_update(Gmm.unit(2, full), Gmm.unit(2, full).accumulate(x for _, x in data), 1e-3)
    hmm, history = flat_start(["a", "unused"], 5, topology, pooled), []
    for gaussians in (1, 2):
        hmm, history = replace(hmm, gmm=split(hmm.gmm, gaussians)), [*history, []]
        for _ in range(8):
            stats, _ = hmm.accumulate((transcript_network(hmm, ["a", PAUSE] * count), x) for count, x in data)
            hmm = replace(hmm.with_transitions(stats.transitions), gmm=ml_update(hmm.gmm, stats.emissions, 0.01))
            history[-1].append(stats.emissions.loglik / stats.emissions.frames)
    return hmm, history


@pytest.mark.parametrize(("topology", "full"), [("R1", False), ("R2", True), ("R3L1", False), ("ergodic", False)])
def test_likelihood_never_falls_and_unvisited_states_stay_finite(topology, full, rng):
    hmm, history = trained(rng, topology, full)
    assert all(later > earlier - 1e-6 for passes in history for earlier, later in itertools.pairwise(passes))
    assert history[-1][-1] > history[0][0] + 1
    assert np.isfinite(hmm.gmm.means).all() and np.isfinite(hmm.gmm.covariances).all()
    for unit in hmm.units.values():
        np.testing.assert_allclose(unit.transitions[:-1].sum(1), 1)


def test_an_hour_is_segmented_in_linear_memory(rng):
    hmm = trained(rng, "R2")[0]
    del hmm.units["unused"]
    x, truth = syllables(rng, 27_000)
    segmenter = Segmenter(replace(hmm))
    segmenter(x[:100], np.ones(100, bool))
    tracemalloc.start()
    speech, _ = segmenter(x, np.ones(len(x), bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(x) > 360_000
    assert (speech == truth).mean() > 0.9
    assert peak < 400 * len(x)


def test_a_long_transcript_is_aligned_from_a_flat_start():
    hmm = flat_start(["a"], 15, "R2", Gmm.unit(1))
    loglik, occupancy, _ = forward_backward(transcript_network(hmm, ["a", PAUSE] * 600).graph, np.zeros((6000, 18)))
    assert np.isfinite(loglik)
    np.testing.assert_allclose(occupancy.sum(1), 1, atol=1e-6)


def test_an_utterance_too_short_for_its_text_is_reported(rng):
    hmm = flat_start(["a"], 15, "R1", Gmm.unit(2))
    network, x = transcript_network(hmm, ["a"]), rng.standard_normal((19, 2), np.float32)
    stats, failed = hmm.accumulate([(network, x[:18]), (network, x), (network, x[:0])])
    assert failed == [0, 2]
    assert stats.emissions.frames == 19
    assert not len(viterbi(network.graph, np.zeros((18, 18)))[0])


def test_topologies_and_silence_models():
    assert np.flatnonzero(chain(range(9), "R3L2").transitions[5]).tolist() == [3, 4, 5, 6, 7, 8]
    assert (chain(range(4), "ergodic").transitions[1:-1, 1:] > 0).all()
    with pytest.raises(FarvoiceError, match="R2L1"):
        chain(range(4), "R0")
    units = flat_start([], 1, "R1", Gmm.unit(1)).units
    assert units[SP].pdfs[0] == units[SIL].pdfs[1] and units[SP].transitions[0, -1] > 0
    assert units[SIL].transitions[1, 3] > 0 and units[SIL].transitions[3, 1] > 0


def test_text_becomes_general_characters(tmp_path):
    (tmp_path / "lexicon").write_text("HELLO HH AH0 L OW1\nHELLO HH EH0\ndon't\td o n t\n")
    lexicon = read_lexicon(tmp_path / "lexicon")
    assert count_syllables("你好，世界！", {}) == count_syllables("你好 世 界", {}) == [1] * 4
    assert count_syllables("第３个“APP”…𠮷", {}) == [1, None, 1, None, 1]
    assert count_syllables("Hello, -- DON’T zzz", lexicon) == [2, 1, None]
    assert tokens("zzz yyy don't", lexicon) == [ANY, PAUSE, CHARACTER]
    assert tokens("", lexicon) == tokens("。", lexicon) == [ANY]
