"""Unit HMMs, the graphs that join them, and embedded Baum-Welch."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.models.gmm import Gmm, Stats
from farvoice.models.lattice import Graph, forward_backward

_MIN_TRANSITION = 1e-6  # so that training never removes an arc of the topology


@dataclass(frozen=True)
class Unit:
    """States 1 to n emit; 0 is the entry and n + 1 the exit. An arc from entry to exit makes a tee model."""

    pdfs: np.ndarray  # (n,): mixtures of the set's Gmm; states that name the same one are tied
    transitions: np.ndarray  # (n + 2, n + 2)

    def __post_init__(self) -> None:
        if self.transitions.shape != (len(self.pdfs) + 2,) * 2 or self.transitions[-1].any():
            raise FarvoiceError("an HMM's transitions do not fit its states")


def parse_topology(topology: str, states: int) -> tuple[int, int]:
    """How many states forward and backward an arc may go: RmLn, Rm or ergodic."""
    match = re.fullmatch(r"r([1-9]\d*)(?:l(\d+))?|ergodic", topology.lower())
    if not match:
        raise FarvoiceError(f"the topology '{topology}' is not of the form R2, R2L1 or ergodic")
    return (int(match[1]), int(match[2] or 0)) if match[1] else (states, states)


def chain(pdfs: Sequence[int], topology: str = "R1") -> Unit:
    """A unit entered at its first state. The exit counts as the state after the last."""
    forward, backward = parse_topology(topology, len(pdfs))
    states = np.arange(len(pdfs) + 2)
    jump = states[None] - states[:, None]
    moves = (jump != 0) & (jump <= forward) & (jump >= -backward) & (states > 0)
    transitions = 0.4 * moves / np.maximum(moves.sum(1, keepdims=True), 1) + 0.6 * (jump == 0)
    transitions[0], transitions[-1] = states == 1, 0
    return Unit(np.array(pdfs), transitions)


class Edge(NamedTuple):
    """A unit between two junctions of a network. If it can take no frame, `end` must be higher than `start`."""

    start: int
    end: int
    unit: str | None  # None takes no frame
    probability: float = 1.0


@dataclass(frozen=True)
class HmmStats:
    emissions: Stats
    transitions: np.ndarray  # expected counts, in the order of HmmSet.arcs

    def __add__(self, other: "HmmStats") -> "HmmStats":
        return HmmStats(self.emissions + other.emissions, self.transitions + other.transitions)


@dataclass(frozen=True)
class Network:
    """A graph, and which parts of its HmmSet the pdfs, arcs and nodes stand for."""

    graph: Graph  # its pdfs index `mixtures`
    mixtures: np.ndarray
    parameters: np.ndarray  # for each arc, its place in HmmSet.arcs
    units: np.ndarray  # for each node, the index of its unit, or -1


def _concatenated_ranges(firsts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join range(first, first + count) for every pair. Returns the number of each element's range, and its value."""
    ranges = np.repeat(np.arange(len(counts)), counts)
    return ranges, np.arange(len(ranges)) + (firsts - np.cumsum(counts) + counts)[ranges]


@dataclass(frozen=True)
class HmmSet:
    units: dict[str, Unit]
    gmm: Gmm

    @cached_property
    def _all_units(self) -> list[Unit]:
        """With a last one that has no states, for edges without a unit."""
        return [*self.units.values(), Unit(np.empty(0, int), np.array([[0.0, 1], [0, 0]]))]

    @cached_property
    def arcs(self) -> tuple[np.ndarray, ...]:
        """Every arc of every unit: the unit, the two states, and the probability."""
        found = [
            (np.full(np.count_nonzero(u.transitions), n), *np.nonzero(u.transitions), u.transitions[u.transitions != 0])
            for n, u in enumerate(self._all_units)
        ]
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def compile(self, edges: Sequence[Edge]) -> Network:
        """Expand each edge into its unit's states.

        Each junction is numbered just before the states of the edges that leave it. The nodes that are active at one
        frame then have nearby numbers, which the lattice's pruning relies on.
        """
        numbers = {name: number for number, name in enumerate([*self.units, None])}
        edges = sorted(edges, key=lambda edge: edge.start)
        start, end, unit = np.array([(edge.start, edge.end, numbers[edge.unit]) for edge in edges]).T
        unit_sizes = np.array([len(u.pdfs) for u in self._all_units])
        sizes, last = unit_sizes[unit], max(start.max(), end.max())
        before = np.concatenate([[0], np.cumsum(sizes)])
        junctions = np.arange(last + 1) + before[np.searchsorted(start, np.arange(last + 1))]
        first_state = start + 1 + before[:-1]

        state_edges, states = _concatenated_ranges(first_state, sizes)
        _, slots = _concatenated_ranges((np.cumsum(unit_sizes) - unit_sizes)[unit], sizes)
        pdfs, units = np.full((2, junctions[-1] + 1), -1)
        mixtures, pdfs[states] = np.unique(
            np.concatenate([u.pdfs for u in self._all_units])[slots], return_inverse=True
        )
        units[states] = unit[state_edges]

        arc_units, rows, columns, probabilities = self.arcs
        edge, arc = _concatenated_ranges(
            np.searchsorted(arc_units, np.arange(len(unit_sizes)))[unit], np.bincount(arc_units)[unit]
        )
        entering, leaving = rows[arc] == 0, columns[arc] == sizes[edge] + 1
        sources = np.where(entering, junctions[start[edge]], first_state[edge] + rows[arc] - 1)
        targets = np.where(leaving, junctions[end[edge]], first_state[edge] + columns[arc] - 1)
        if (sources >= targets)[entering & leaving].any():
            raise ValueError("an edge that takes no frame must lead to a higher junction")
        weights = probabilities[arc] * np.where(entering, np.array([e.probability for e in edges])[edge], 1)
        order = np.argsort(targets, kind="stable")
        first_arc = np.searchsorted(targets[order], np.arange(len(pdfs) + 1))
        graph = Graph(pdfs, first_arc.astype(np.uint32), sources[order].astype(np.uint32), weights[order])
        return Network(graph, mixtures, arc[order], units)

    def accumulate(self, utterances: Iterable[tuple[Network, np.ndarray]]) -> tuple[HmmStats, list[int]]:
        """The E step over (network, frames) pairs, and the indices of those that no path fits."""
        sums, transitions = self.gmm.zero_sums(), np.zeros(len(self.arcs[0]))
        loglik, frames, failed = 0.0, 0, []
        for index, (network, x) in enumerate(utterances):
            emissions = self.gmm.evaluate(x, network.mixtures)
            utterance_loglik, occupancy, counts = forward_backward(network.graph, emissions.mixed.T)
            if utterance_loglik == -np.inf:
                failed.append(index)
                continue
            emissions.add_to(sums, occupancy)
            transitions += np.bincount(network.parameters, counts, len(transitions))
            loglik, frames = loglik + utterance_loglik, frames + len(x)
        return HmmStats(self.gmm.stats(sums, loglik, frames), transitions), failed

    def with_transitions(self, counts: np.ndarray) -> "HmmSet":
        """The M step of the transitions. A state that was never visited keeps its probabilities."""
        arc_units, rows, columns, _ = self.arcs
        units = {}
        for number, (name, unit) in enumerate(self.units.items()):
            in_unit, seen = arc_units == number, 1e-6 * unit.transitions
            seen[rows[in_unit], columns[in_unit]] += counts[in_unit]
            seen = np.maximum(seen, _MIN_TRANSITION * seen.sum(1, keepdims=True)) * (unit.transitions > 0)
            units[name] = replace(unit, transitions=seen / np.maximum(seen.sum(1, keepdims=True), 1e-300))
        return replace(self, units=units)
