"""Grouping pieces by voice: too many groups at first, which are then merged while two are likely to be one talker."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.diarization.resegmentation import Block

_PIECES_A_GROUP = 4  # at the start
_SAME_VOICE = 0.84  # the least likeness at which groups are merged
_SMALL_GROUP = 1.0  # likeness is raised by this over the smaller group's seconds, since chance sets small groups apart
_SURELY_SAME = 0.95  # groups that are more alike than this are merged without asking for their names
# Laughter, "yeah" and raised voices form groups of their own, which are several scraps of other groups' talkers.
_SCRAP_SECONDS, _LEAST_SCRAPS, _LIKE_A_TALKER = 2.1, 4, 0.42


@dataclass(frozen=True)
class Group:
    """The sums over some pieces that are needed to compare them with others."""

    total: np.ndarray  # of their unit vectors, each times its seconds
    seconds: float
    squared_seconds: float

    def __add__(self, other: "Group") -> "Group":
        return Group(
            self.total + other.total, self.seconds + other.seconds, self.squared_seconds + other.squared_seconds
        )


def groups_of(block: Block, labels: np.ndarray) -> list[Group]:
    weights = block.weights(labels)
    return list(map(Group, weights @ block.vectors, weights.sum(1).tolist(), np.square(weights).sum(1).tolist()))


def likeness(groups: Sequence[Group]) -> np.ndarray:
    """(groups, groups): the mean cosine between two groups' pieces, over the geometric mean of that within each.

    Echo and noise lower the cosines between and within alike, so one threshold serves in any room. It is near 1 for one
    talker and 0.2 to 0.6 for two. A group's likeness to itself is minus infinity, so that it is never the highest.
    """
    totals = np.array([group.total for group in groups])
    seconds, squares = np.array([(group.seconds, group.squared_seconds) for group in groups]).T
    products = totals @ totals.T
    pairs = seconds**2 - squares
    within = np.where(pairs > 1e-3, (products.diagonal() - squares) / np.maximum(pairs, 1e-3), 1)
    scales = seconds * np.sqrt(np.maximum(within, 0.01))
    alike = products / np.outer(scales, scales) + _SMALL_GROUP / np.minimum.outer(seconds, seconds)
    np.fill_diagonal(alike, -np.inf)
    return alike


def next_merge(
    groups: Sequence[Group], name_of: Callable[[int], str | None], fewest: int, most: float
) -> tuple[int, int] | None:
    """The two groups that should become one, if any. Groups that are two different enrolled people stay apart."""
    if len(groups) <= fewest:
        return None
    alike, too_many = likeness(groups), len(groups) > most
    firsts, seconds = np.triu_indices(len(groups), 1)
    order = np.argsort(-alike[firsts, seconds], kind="stable")
    pairs = list(zip(firsts[order].tolist(), seconds[order].tolist(), strict=True))
    for pair in pairs:
        if alike[pair] < _SAME_VOICE and not too_many:
            return None
        if alike[pair] > _SURELY_SAME or len({name_of(group) for group in pair} - {None}) < 2:
            return pair
    return pairs[0] if too_many else None


def scrap_group(block: Block, labels: np.ndarray, name_of: Callable[[int], str | None]) -> int | None:
    """A group that is no talker of its own, if there is one. An enrolled person's only group is always a talker."""
    runs = [block.run_seconds(labels == group) for group in range(labels.max() + 1)]
    usual = np.array([np.average(seconds, weights=seconds) for seconds in runs])
    alike = likeness(groups_of(block, labels))
    for group in np.argsort(usual, kind="stable").tolist():
        talkers = np.flatnonzero(usual > 1.5 * usual[group]).tolist()
        is_scraps = usual[group] < _SCRAP_SECONDS and len(runs[group]) >= _LEAST_SCRAPS
        is_near = alike[group, talkers].max(initial=0) > _LIKE_A_TALKER
        if is_scraps and is_near and name_of(group) in (None, *map(name_of, talkers)):
            return group
    return None


def cluster(block: Block, name_of: Callable[[np.ndarray], str | None], fewest: int, most: float) -> np.ndarray:
    """Labels (pieces,) of `fewest` to `most` voices. `name_of` is the enrolled person, if any, in a mask of pieces."""
    from scipy.cluster.hierarchy import fcluster, linkage

    count = len(block.pieces)
    if count == 1:
        return np.zeros(1, int)
    tree = linkage(np.maximum(1 - block.cosines[np.triu_indices(count, 1)], 0), "average")
    labels = fcluster(tree, max(count // _PIECES_A_GROUP, min(count // 2, 8), 2 * fewest), "maxclust") - 1
    labels = block.resegment(labels, 4, fewest)

    def name_of_group(group: int) -> str | None:
        return name_of(labels == group)

    while len(groups := groups_of(block, labels)) > fewest:
        if pair := next_merge(groups, name_of_group, fewest, math.inf):
            labels = np.where(labels == pair[1], pair[0], labels)
        elif (scraps := scrap_group(block, labels, name_of_group)) is not None:
            labels = block.without(labels, scraps)
        elif pair := next_merge(groups, name_of_group, fewest, most):
            labels = np.where(labels == pair[1], pair[0], labels)
        else:
            break
        labels = block.resegment(np.unique(labels, return_inverse=True)[1], 1, fewest)
    return block.resegment(labels, 2, fewest)
