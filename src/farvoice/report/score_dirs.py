"""A directory of scores: one system, one test set, one condition.

scores       speaker utterance score
decisions    utterance speaker score; the speaker is <unknown> where identify would say so
utt2spk      the true speaker of each decision
trials       speaker utterance target|nontarget; only where a list was given
accepted     speaker utterance rate: the trials that verify accepts, each with the lowest of FALSE_ACCEPT_RATES at which
             it does; only for a calibrated system
areas        utterance, true area, estimated area; only for a system that locates the talker
about.npz    the record below
"""

from dataclasses import dataclass

UNKNOWN = "<unknown>"
FALSE_ACCEPT_RATES = (1.0, 0.1)  # percent


@dataclass(frozen=True)
class About:
    system: str
    test: str
    condition: str
    mean: str  # the average that the condition counts towards, if any
    ratios: bool  # the scores are log-likelihood ratios
