"""From the audio of one call to its answer: hear it, score it against a roster, and apply the decision rule."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from farvoice.errors import DamagedModelError
from farvoice.live.answers import Identification, Verification
from farvoice.live.takes import Takes
from farvoice.scoring.decision import BELOW_THRESHOLD, NARROW_BAND, SHARED_CHANNEL, Claims, Decisions
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.store.directory import ModelDir
from farvoice.store.roster import Roster, using_arrays_of
from farvoice.systems.base import CHANNEL
from farvoice.systems.decoys import Excerpts, leads_over_own_decoys
from farvoice.systems.model import Heard

NO_THRESHOLDS = "this model has no thresholds, so it cannot tell strangers: it names its best speaker for anyone"


@dataclass(frozen=True)
class Scored:
    """Some audio against a roster, before any decision."""

    roster: Roster  # less any speaker who turned out to be damaged
    claims: Claims  # of one test
    area: str | None
    narrowband: bool


def hear_blocks(store: ModelDir, takes: Takes, area: str) -> Iterator[Heard]:
    store.model.check_area(area)
    for batch in takes.batches():
        with using_arrays_of(store):
            yield store.model.hear(batch, area)


def score_blocks(roster: Roster, blocks: Callable[[], Iterable[Heard]]) -> Scored:
    """Long audio is scored a block at a time, and the scores are averaged by each block's length of speech."""
    model = roster.store.model
    total, weight, seconds, where = np.zeros((2, 1, len(roster.voices))), 0.0, np.zeros(1), None
    narrowband = False
    for test in blocks():
        try:
            spoken, scores, levels = roster.score(test)
        except DamagedModelError:
            if len((sound := roster.without_damaged(test)).voices) == len(roster.voices):
                raise
            return score_blocks(sound, blocks)
        if scores.max() > NO_SPEECH:
            share = max(float(spoken[0]), 1e-6)  # sound that is not speech is still ranked, if there is nothing else
            total, weight, seconds = total + share * np.array([scores, levels]), weight + share, seconds + spoken
        where = model.heard_by().area_of(test[-1])
        narrowband |= any(utterance.narrowband for utterance in test)
    scores, levels = total / weight if weight else total + NO_SPEECH
    return Scored(roster, Claims(seconds.round(4), scores, levels), where, narrowband)


def _judge(
    scored: Scored, decide: Callable[[Claims], Decisions], excerpts: Callable[[], Excerpts]
) -> tuple[Decisions, str | None]:
    """The decisions, and why the best claim is not accepted."""
    roster, model, decisions = scored.roster, scored.roster.store.model, decide(scored.claims)
    best = int(decisions.scores[0].argmax())
    unmeasured = model.system.uses_test_decoys and CHANNEL not in roster.voices[best].arrays
    if unmeasured and decisions.accepted[0, best] and decisions.thresholds[0, best] > NO_SPEECH:
        leads, name = np.zeros_like(scored.claims.scores), model.system.names.index(roster.store.names[0])
        with using_arrays_of(roster.store):
            leads[0, best] = leads_over_own_decoys(model, [roster.voices[best]], excerpts())[name, 0]
        decisions = decide(roster.rule.with_test_decoys(scored.claims, leads))
    reason = decisions.reason(0, best)
    return decisions, NARROW_BAND if scored.narrowband and reason in (BELOW_THRESHOLD, SHARED_CHANNEL) else reason


def identification(
    scored: Scored, rate: float | None, excerpts: Callable[[], Excerpts], remarks: list[str]
) -> Identification:
    """`rate` is the percentage of strangers who may be named; with None, the best speaker always is."""
    rule, names = scored.roster.rule, scored.roster.gallery.speakers
    decide = partial(rule.identify, false_alarm=rate, candidates=np.array([len(names)]))
    decisions, reason = _judge(scored, decide, excerpts)
    order, scores = np.argsort(-decisions.scores[0], kind="stable").tolist(), decisions.scores[0].tolist()
    ranking: dict[str, float] = {}
    for at in order if scores[order[0]] > NO_SPEECH else ():
        ranking.setdefault(names[at], scores[at])
    threshold = float(decisions.thresholds[0, order[0]])
    remarks = [*remarks, *map(str, scored.roster.damaged)]
    return Identification(
        speaker=None if reason else names[order[0]],
        ranking=list(ranking.items()),
        threshold=None if threshold == NO_SPEECH else threshold,
        seconds=float(decisions.seconds[0]),
        area=scored.area,
        reason=reason,
        remarks=[*remarks, NO_THRESHOLDS] if rate is not None and rule.calibration is None else remarks,
    )


def verification(scored: Scored, rate: float, takes: Takes) -> Verification:
    """The roster holds the claimed speaker alone. `rate` is the percentage of impostors who may pass."""
    decisions, reason = _judge(scored, partial(scored.roster.rule.verify, false_accept=rate), takes.excerpts)
    best = int(decisions.scores[0].argmax())
    score, threshold = decisions.scores[0, best], decisions.thresholds[0, best]
    shown = float(score) if score > NO_SPEECH else None
    return Verification(not reason, shown, float(threshold), float(decisions.seconds[0]), reason, takes.remarks)
