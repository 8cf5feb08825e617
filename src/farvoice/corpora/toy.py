"""A toy language and its talkers, synthesised from a seed.

A voice is a pitch, a vocal-tract length, a glottal slope and its own way with each vowel. Each utterance varies all
of them a little, as a new day would, so that recognition is not trivial.
"""

import itertools
import zlib
from dataclasses import dataclass

import numpy as np
import scipy

RATE = 16000
_HOP = 128
_VOWELS = {"a": (730, 1190, 2500), "i": (290, 2250, 2950), "u": (320, 820, 2280), "e": (520, 1820, 2520)}
# Formants, voicing and friction.
_CONSONANTS = {"m": ((260, 1050, 2300), 0.35, 0), "s": ((3400, 4700, 5900), 0, 0.25), "k": ((1500, 2100, 3300), 0, 0.2)}
SYLLABLES = [consonant + vowel for consonant, vowel in itertools.product(_CONSONANTS, _VOWELS)]
SETS = {"background": (12, 12, 4), "enroll": (8, 12, 3), "test": (8, 9, 2)}  # speakers, utterances each, words each


def _rng(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def lexicon(seed: int) -> dict[str, list[str]]:
    rng = _rng(seed, "lexicon")
    words = [[syllable, *rng.choice(SYLLABLES, rng.integers(1, 3)).tolist()] for syllable in SYLLABLES * 3]
    return {"".join(units): units for units in words}


@dataclass(frozen=True)
class Prompt:
    set: str
    id: str
    speaker: str
    words: list[str]


def prompts(seed: int) -> list[Prompt]:
    words, rng, script = sorted(lexicon(seed)), _rng(seed, "text"), []
    for name, (speakers, utterances, length) in SETS.items():
        for number, take in itertools.product(range(speakers), range(utterances)):
            speaker = f"{'other' if name == 'background' else 'talker'}{number + 1:02d}"
            script.append(Prompt(name, f"{speaker}-{name}{take + 1:02d}", speaker, rng.choice(words, length).tolist()))
    return script


def _tracks(
    prompt: Prompt, units: dict[str, list[str]], voice: np.random.Generator, day: np.random.Generator
) -> np.ndarray:
    """(frames, 5): three formants, voicing and friction, gliding from sound to sound."""
    accent = {vowel: np.array(formants) * np.exp(voice.normal(0, 0.045, 3)) for vowel, formants in _VOWELS.items()}
    pause = [500.0, 1500, 2500, 0, 0]
    targets: list[list[float]] = []
    for word in prompt.words:
        targets += [pause] * day.integers(8, 22)
        for consonant, vowel in map(tuple, units[word]):
            formants, voicing, friction = _CONSONANTS[consonant]
            targets += [[*formants, voicing, friction]] * day.integers(7, 11)
            targets += [[*accent[vowel] * np.exp(day.normal(0, 0.025, 3)), day.uniform(0.7, 1), 0]] * day.integers(
                12, 20
            )
    steps = np.array(targets + [pause] * 22, float)
    return np.lib.stride_tricks.sliding_window_view(steps, 4, axis=0).mean(2)


def speak(prompt: Prompt, units: dict[str, list[str]], seed: int) -> np.ndarray:
    """Pulses and noise, filtered frame by frame in the frequency domain."""
    voice, day = _rng(seed, prompt.speaker), _rng(seed, prompt.id)
    pitch, tract, slope = np.exp(voice.normal(0, [0.18, 0.05, 0.15]) + day.normal(0, [0.06, 0.012, 0.06])) * [150, 1, 1]
    upper = np.array([3500, 4600]) * np.exp(voice.normal(0, 0.04, 2))
    hertz = np.fft.rfftfreq(4 * _HOP, 1 / RATE)
    ripples = np.cos(np.pi * np.arange(1, 9)[:, None] * np.sqrt(hertz / hertz[-1]))
    colour = np.exp((voice.normal(0, 0.08, 8) + day.normal(0, 0.03, 8)) @ ripples) * (1 + hertz / 700) ** -slope

    tracks = _tracks(prompt, units, voice, day)
    time = np.arange(len(tracks) * _HOP) / RATE
    melody = pitch * (1 + 0.08 * np.sin(2 * np.pi * (day.uniform(0.7, 2) * time + day.random())))
    pulses = np.diff(np.floor(np.cumsum(melody) / RATE), prepend=0) * np.sqrt(RATE / melody)
    voicing, friction = tracks[:, 3:].repeat(_HOP, 0).T
    excitation = voicing * pulses + (friction + 0.1 * voicing) * day.standard_normal(len(time))
    formants = np.column_stack([tracks[:, :3], np.tile(upper, (len(tracks), 1))])[..., None] * tract
    detuning = ((hertz - formants) / (35 + 0.025 * formants)).astype(np.float32)
    resonance = 1 / (1 + detuning**2)
    envelope = (resonance.sum(1) - 1j * (detuning * resonance).sum(1)) * colour
    blocks = scipy.fft.irfft(scipy.fft.rfft(excitation.reshape(-1, _HOP), 4 * _HOP) * envelope).reshape(-1, 4, _HOP)
    speech = np.sum([np.roll(blocks[:, delay], delay, 0) for delay in range(4)], 0).ravel()
    return (0.05 * speech / speech.std() + 4e-4 * day.standard_normal(len(speech))).astype(np.float32)
