"""False accepts and misses at a model's default thresholds, when enrolment and tests share one channel.

Each speaker of ENROLL is enrolled through the channel, in memory, and each test is a claim to be each of them. For
`identify`, a test is a stranger to groups of the other speakers. Every figure is a percentage.

The channel A+B is one after the other. A,B enrols through A and tests through B.
"""

import argparse
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import numpy as np
import scipy.signal
from scenes import (
    PLAIN_THRESHOLD,
    RATE,
    Channel,
    PlainNetwork,
    as_recorded,
    heading,
    measured_rooms,
    percentages,
    read_mono,
    speech_by_speaker,
    telephone_band,
    with_noise,
)

from farvoice.acoustics.degrade import statistical_response
from farvoice.acoustics.distortions import through_codec
from farvoice.acoustics.signals import resample
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM
from farvoice.scoring.decision import Claims, DecisionRule
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.store.directory import ModelDir
from farvoice.systems.base import CHANNEL
from farvoice.systems.decoys import Excerpts, leads_over_own_decoys, with_channel
from farvoice.systems.gallery import Gallery

GROUPS = (1, 5, 60)  # enrolled speakers; at most all


def channels(sounds: list[Path], rooms: Path | None) -> dict[str, Channel]:
    rng, time = np.random.default_rng(11), np.arange(RATE) / RATE
    room, hum = statistical_response(RATE, rng), sum(np.sin(100 * np.pi * n * time + n * n) / n for n in range(1, 20))
    noises = {"hum": hum} | {path.stem: read_mono(path) for path in sounds}
    found = {
        "clean": lambda samples: samples,
        "room": lambda samples: scipy.signal.oaconvolve(samples, room)[: len(samples)],
        "band": partial(scipy.signal.sosfilt, scipy.signal.butter(2, (200, 5000), "bandpass", fs=RATE, output="sos")),
        "telephone": telephone_band,
        "clipping": lambda samples: samples.clip(-samples.std(), samples.std()),
        "g722": partial(through_codec, "g722", "wav", 16000, 64000),
        "g726": partial(through_codec, "g726", "wav", 8000, 32000),
        "mp2": partial(through_codec, "mp2", "mp2", 16000, 32000),
        "mp3": partial(through_codec, "libmp3lame", "mp3", 16000, 24000),
        "opus": partial(through_codec, "libopus", "ogg", 16000, 24000),
        "opus6": partial(through_codec, "libopus", "ogg", 16000, 6000),
    }
    found |= measured_rooms(rooms) if rooms else {}
    return found | {name: partial(with_noise, noise, 15, rng) for name, noise in noises.items()}


def chain(known: dict[str, Channel], names: str) -> Channel:
    """`names` are joined by +."""
    return lambda samples: reduce(lambda heard, name: known[name](heard), names.split("+"), samples)


def plain_rates(store: ModelDir, enrolments: dict, tests: list, through: list[Channel]) -> list[float]:
    """The false accepts and misses of the model's network alone."""
    network = PlainNetwork(store.model)
    voices = np.array([network(through[0](np.concatenate(speech))) for speech in enrolments.values()])
    accepted = np.array([network(through[-1](samples)) for _, samples in tests]) @ voices.T > PLAIN_THRESHOLD
    is_target = np.array([speaker for speaker, _ in tests])[:, None] == np.array(list(enrolments))
    return [accepted[~is_target].mean(), 1 - accepted[is_target].mean()]


def false_alarms(rule: DecisionRule, claims: Claims, is_target: np.ndarray, count: int) -> float:
    rng, named = np.random.default_rng(0), []
    for _ in range(100):
        group = rng.permutation(is_target.shape[1])[:count]
        scores, strangers = np.where(is_target, NO_SPEECH, claims.scores)[:, group], ~is_target[:, group].all(1)
        among_group = Claims(claims.seconds, scores, claims.impostor_levels[:, group])
        accepted = rule.identify(among_group, FALSE_ALARM, np.full(len(scores), len(group))).accepted
        named.append(accepted[np.arange(len(scores)), scores.argmax(1)][strangers].mean())
    return float(np.mean(named))


def rates(store: ModelDir, enrolments: dict, tests: list, through: list[Channel], format_1: bool) -> list[float]:
    model, front_end = store.model, store.model.heard_by()
    rule, name = DecisionRule(store.calibration, model.system.caution), model.system.names.index(store.names[0])

    def recorded(samples: np.ndarray, channel: Channel) -> np.ndarray:
        return resample(as_recorded(channel(samples)), RATE, front_end.rate)

    def excerpts(signal: np.ndarray) -> Excerpts:
        return Excerpts.of([signal], front_end.rate, len(signal) / front_end.rate)

    voices = []
    for speaker, utterances in enrolments.items():
        signal = recorded(np.concatenate(utterances), through[0])
        voice = model.enroll(speaker, [signal].copy)
        voices.append(voice if format_1 else with_channel(model, voice, excerpts(signal)))
    gallery, signals = Gallery.of_voices(model, voices), [recorded(samples, through[-1]) for _, samples in tests]
    claims = gallery.score([model.hear([(signal[:, None], front_end.rate)]) for signal in signals]).of(name)
    if format_1:
        # The stand-in for each channel is computed once.
        voices = [replace(each, arrays=each.arrays | {CHANNEL: model.system.channel_of(each)}) for each in voices]
        leads = [leads_over_own_decoys(model, voices, excerpts(signal))[name] for signal in signals]
        claims = rule.with_test_decoys(claims, np.array(leads))
    is_target = np.array([speaker for speaker, _ in tests])[:, None] == np.array(list(enrolments))
    decisions = rule.verify(claims, FALSE_ACCEPT)
    without = decisions.scores > decisions.usual_thresholds[:, None]
    verify = [
        without[~is_target].mean(),
        decisions.accepted[~is_target].mean(),
        1 - decisions.accepted[is_target].mean(),
    ]
    return [*verify, *(false_alarms(rule, claims, is_target, count) for count in GROUPS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "enroll", "test"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--channels", nargs="+", help="default: all")
    parser.add_argument("--rooms", type=Path, help="a table of measured rooms, each of which is a channel")
    parser.add_argument("--plain", action="store_true", help="add the rates of a neural model's network alone")
    parser.add_argument("--sounds", type=Path, nargs="+", default=[], help="each is a channel, at 15 dB SNR")
    parser.add_argument("--speakers", type=int, default=60)
    parser.add_argument("--tests", type=int, default=4, help="of each speaker")
    parser.add_argument("--group", type=int, default=1, help="utterances that are joined into one test")
    parser.add_argument("--enroll-seconds", type=float, default=600, help="of each enrolment, at most")
    parser.add_argument("--seconds", type=float, default=3, help="of each test, at most")
    parser.add_argument("--format-1", action="store_true", help="keep voices as farvoice 0.1 stored them")
    parser.add_argument("--first", type=int, default=0, help="so many speakers are skipped")
    given = parser.parse_args()
    chosen = slice(given.first, given.first + given.speakers)
    store, enrolments = ModelDir(given.model), speech_by_speaker(given.enroll, chosen)
    enrolments = {name: [np.concatenate(x)[: round(given.enroll_seconds * RATE)]] for name, x in enrolments.items()}
    spoken = speech_by_speaker(given.test, chosen, given.tests * given.group)
    tests = [
        (speaker, np.concatenate(clips[first :: given.tests])[: round(given.seconds * RATE)])
        for speaker, clips in spoken.items()
        for first in range(min(given.tests, len(clips)))
    ]
    groups = (f"False alarms, {min(count, len(enrolments))} enrolled" for count in GROUPS)
    plain = ["Plain network's false accepts", "Plain network's misses"] * given.plain
    heading("Channel", "False accepts without decoys", "False accepts", "Misses", *groups, *plain)
    known = channels(given.sounds, given.rooms)
    for name in given.channels or known:
        through = [chain(known, names) for names in name.split(",")]
        found = rates(store, enrolments, tests, through, given.format_1)
        found += plain_rates(store, enrolments, tests, through) if given.plain else []
        percentages(name, found)


if __name__ == "__main__":
    main()
