"""False accepts and misses at a model's default thresholds, when enrolment and tests share one channel.

Each speaker of ENROLL is enrolled through the channel, in memory, and each test is a claim to be each of them. For
`identify`, a test is a stranger to groups of the other speakers. Every figure is a percentage.
"""

import argparse
import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import numpy as np
import scipy.signal

from farvoice.acoustics.degrade import statistical_response
from farvoice.acoustics.signals import resample
from farvoice.audio.files import read_audio
from farvoice.kaldi.datadir import by_speaker, read_data_dir
from farvoice.kaldi.utterances import read_utterances
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM
from farvoice.scoring.decision import Claims, DecisionRule
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.store.directory import ModelDir
from farvoice.systems.decoys import Excerpts, decoy_of_test, with_channel
from farvoice.systems.gallery import Gallery

RATE = 16000
GROUPS = (1, 5, 60)  # enrolled speakers; at most all
Channel = Callable[[np.ndarray], np.ndarray]


def through_codec(codec: str, container: str, rate: int, bits: int, samples: np.ndarray) -> np.ndarray:
    file, scaled = io.BytesIO(), resample(0.8 * samples / np.abs(samples).max(), RATE, rate)
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate, layout="mono", bit_rate=bits)
        frame = av.AudioFrame.from_ndarray(scaled[None], "flt", "mono")
        frame.rate = rate
        output.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue())) as source:
        frames = list(source.decode(audio=0))
    return resample(np.concatenate([frame.to_ndarray()[0] for frame in frames]).astype("f4"), frames[0].rate, RATE)


def with_noise(noise: np.ndarray, snr: float, rng: np.random.Generator, samples: np.ndarray) -> np.ndarray:
    stretch = np.resize(np.roll(noise, rng.integers(len(noise))), len(samples))
    return samples + stretch * samples.std() / noise.std() * 10 ** (-snr / 20)


def channels(sounds: list[Path]) -> dict[str, Channel]:
    rng, time = np.random.default_rng(11), np.arange(RATE) / RATE
    room, hum = statistical_response(RATE, rng), sum(np.sin(100 * np.pi * n * time + n * n) / n for n in range(1, 20))
    noises = {"hum": hum} | {path.stem: resample(*read_audio(path), RATE)[:, 0] for path in sounds}
    return {
        "clean": lambda samples: samples,
        "room": lambda samples: scipy.signal.oaconvolve(samples, room)[: len(samples)],
        "band": partial(scipy.signal.sosfilt, scipy.signal.butter(2, (200, 5000), "bandpass", fs=RATE, output="sos")),
        "g722": partial(through_codec, "g722", "wav", 16000, 64000),
        "g726": partial(through_codec, "g726", "wav", 8000, 32000),
        "mp2": partial(through_codec, "mp2", "mp2", 16000, 32000),
        "opus": partial(through_codec, "libopus", "ogg", 16000, 24000),
    } | {name: partial(with_noise, noise, 15, rng) for name, noise in noises.items()}


def speech_by_speaker(directory: Path, speakers: int, most: int | None = None) -> dict[str, list[np.ndarray]]:
    return {
        speaker: [resample(samples[:, 0], rate, RATE) for _, samples, rate in read_utterances(utterances[:most])]
        for speaker, utterances in list(by_speaker(read_data_dir(directory)).items())[:speakers]
    }


def false_alarms(rule: DecisionRule, claims: Claims, is_target: np.ndarray, count: int) -> float:
    rng, named = np.random.default_rng(0), []
    for _ in range(100):
        group = rng.permutation(is_target.shape[1])[:count]
        scores, strangers = np.where(is_target, NO_SPEECH, claims.scores)[:, group], ~is_target[:, group].all(1)
        among_group = Claims(claims.seconds, scores, claims.impostor_levels[:, group])
        accepted = rule.identify(among_group, FALSE_ALARM, np.full(len(scores), len(group))).accepted
        named.append(accepted[np.arange(len(scores)), scores.argmax(1)][strangers].mean())
    return float(np.mean(named))


def rates(store: ModelDir, enrolments: dict, tests: list, channel: Channel, format_1: bool) -> list[float]:
    model, front_end = store.model, store.model.heard_by()
    rule, name = DecisionRule(store.calibration, model.system.caution), model.system.names.index(store.names[0])

    def recorded(samples: np.ndarray) -> np.ndarray:
        heard = channel(samples)
        return resample(np.float32(np.round(heard / np.abs(heard).max() * 16000) / 32768), RATE, front_end.rate)

    def excerpts(signal: np.ndarray) -> Excerpts:
        return Excerpts.of([signal], front_end.rate, len(signal) / front_end.rate)

    voices = []
    for speaker, utterances in enrolments.items():
        signal = recorded(np.concatenate(utterances))
        voice = model.enroll(speaker, [signal].copy)
        voices.append(voice if format_1 else with_channel(model, voice, excerpts(signal)))
    gallery, signals = Gallery.of_voices(model, voices), [recorded(samples) for _, samples in tests]
    claims = gallery.score([model.hear([(signal[:, None], front_end.rate)]) for signal in signals]).of(name)
    if format_1:
        decoys = [decoy_of_test(model, excerpts(signal)) for signal in signals]
        claims = rule.with_test_decoys(claims, gallery.score(decoys).raw[name])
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
    parser.add_argument("--sounds", type=Path, nargs="+", default=[], help="each is a channel, at 15 dB SNR")
    parser.add_argument("--speakers", type=int, default=60)
    parser.add_argument("--tests", type=int, default=4, help="of each speaker")
    parser.add_argument("--seconds", type=float, default=3, help="of each test, at most")
    parser.add_argument("--format-1", action="store_true", help="keep voices as farvoice 0.1 stored them")
    given = parser.parse_args()
    store, enrolments = ModelDir(given.model), speech_by_speaker(given.enroll, given.speakers)
    spoken = speech_by_speaker(given.test, given.speakers, given.tests)
    tests = [(speaker, x[: round(given.seconds * RATE)]) for speaker, clips in spoken.items() for x in clips]
    groups = (f"False alarms, {min(count, len(enrolments))} enrolled" for count in GROUPS)
    print("| Channel | False accepts without decoys | False accepts | Misses |", " | ".join(groups), "|")
    for name, channel in channels(given.sounds).items():
        if not given.channels or name in given.channels:
            row = (f"{100 * rate:.1f}" for rate in rates(store, enrolments, tests, channel, given.format_1))
            print(f"| {name} |", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
