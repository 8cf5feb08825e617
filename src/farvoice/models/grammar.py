"""Speech units with silence around them: the model set at its flat start, and networks for text or free speech."""

from collections.abc import Sequence

import numpy as np

from farvoice.models.gmm import Gmm
from farvoice.models.hmm import Edge, HmmSet, Network, Unit, chain

SIL, SP = "<sil>", "<sp>"
PAUSE = "<pause>"  # in a transcript: sp, which may take no frame, or sil
ANY = "<any>"  # in a transcript: one or more speech units, with a pause between each two
SILENCE_STATES = 3


def flat_start(names: Sequence[str], states: int, topology: str, pooled: Gmm) -> HmmSet:
    """Every state starts as the `pooled` Gaussian. The first mixtures are sil's, and sp shares the middle one."""
    silence = chain(range(SILENCE_STATES))
    silence.transitions[1, 2:4] = silence.transitions[3, [1, 4]] = 0.2  # from the first state to the third, and back
    units = {SIL: silence, SP: Unit(np.array([1]), np.array([[0, 0.3, 0.7], [0, 0.6, 0.4], [0, 0, 0]]))}
    for number, name in enumerate(names):
        first = SILENCE_STATES + number * states
        units[name] = chain(range(first, first + states), topology)
    return HmmSet(units, Gmm.side_by_side([pooled] * (SILENCE_STATES + len(names) * states)))


def _pause(start: int, end: int, probability: float = 1.0) -> list[Edge]:
    return [Edge(start, end, SP, 0.9 * probability), Edge(start, end, SIL, 0.1 * probability)]


def _edges(hmm: HmmSet, tokens: Sequence[str], cropped: bool) -> list[Edge]:
    speech = [name for name in hmm.units if name not in (SIL, SP)]
    edges, at = [], 0
    for token in [SIL, *tokens, SIL]:
        if token == ANY:
            done, ready, after = at + 1, at + 2, at + 3  # so that edges without a frame lead to higher junctions
            edges += [Edge(at, ready, None), Edge(done, after, None, 0.5), *_pause(done, ready, 0.5)]
            edges += [Edge(ready, done, name, 1 / len(speech)) for name in speech]
            at = after
        else:
            edges += _pause(at, at + 1) if token == PAUSE else [Edge(at, at + 1, token)]
            at += 1
    return [*edges, Edge(0, 1, None), Edge(at - 1, at, None)] if cropped else edges


def transcript_network(hmm: HmmSet, tokens: Sequence[str], cropped: bool = False) -> Network:
    """sil, the tokens (units, PAUSE and ANY), sil. Speech that a VAD has `cropped` may lack the silence at its ends."""
    return hmm.compile(_edges(hmm, tokens, cropped))


def free_network(hmm: HmmSet, cropped: bool = False) -> Network:
    """sil, any speech, sil; or sil alone, so that a recording of nothing has no speech forced into it."""
    edges = _edges(hmm, [ANY], cropped)
    return hmm.compile([*edges, Edge(1, max(edge.end for edge in edges), None, 0.5)])
