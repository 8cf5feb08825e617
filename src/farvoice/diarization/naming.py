"""From the groups of every block to the talkers of the whole recording, each with a name or a stranger's number."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from farvoice.diarization.clustering import Group, next_merge
from farvoice.diarization.pieces import Piece

# Two groups may both pass for one enrolled person. The weaker is that person too if it is this far from the threshold
# towards the stronger one's score. Otherwise it is someone who sounds a little like them.
_SECOND_CLAIM = 0.25


@dataclass(frozen=True)
class Claim:
    """That some speech is an enrolled person's, by the model's decision rule."""

    speaker: str
    margin: float  # of the score over the threshold among everyone; infinite if there is no threshold


class Claiming(Protocol):
    def __call__(self, pieces: Sequence[Piece], taken: Collection[str] | None = None) -> Claim | None:
        """Which enrolled person speaks in the pieces. It is surer, and slower, given the names that are `taken`."""


def stands_beside(claim: Claim, strongest: Claim) -> bool:
    return claim.margin >= _SECOND_CLAIM * strongest.margin


@dataclass(frozen=True)
class Talker:
    group: Group
    name: str | None
    members: tuple[int, ...]  # which of the blocks' groups it is made of

    def __add__(self, other: "Talker") -> "Talker":
        larger, smaller = sorted((self, other), key=lambda talker: -talker.group.seconds)
        name = larger.name or (smaller.name if 2 * smaller.group.seconds > larger.group.seconds else None)
        return Talker(self.group + other.group, name, self.members + other.members)


def find_talkers(groups: Sequence[Group], claims: Sequence[Claim | None], count: int | None) -> list[Talker]:
    """Join groups that have one name, and then those that are alike. `count` is the number of talkers, if known."""
    talkers: list[Talker] = []
    strongest: dict[str, tuple[Claim, int]] = {}  # each name's strongest claim, and its talker
    spare = len(groups) - (count or 1)  # merges that would still leave enough talkers
    for at, claim in sorted(enumerate(claims), key=lambda each: -each[1].margin if each[1] else math.inf):
        if claim and claim.speaker not in strongest:
            strongest[claim.speaker] = claim, len(talkers)
            talkers.append(Talker(groups[at], claim.speaker, (at,)))
        elif claim and spare > 0 and stands_beside(claim, strongest[claim.speaker][0]):
            talkers[strongest[claim.speaker][1]] += Talker(groups[at], claim.speaker, (at,))
            spare -= 1
        else:
            talkers.append(Talker(groups[at], None, (at,)))
    while pair := next_merge([t.group for t in talkers], lambda at: talkers[at].name, count or 1, count or math.inf):
        absorbed = talkers.pop(pair[1])
        talkers[pair[0]] += absorbed
    return talkers
