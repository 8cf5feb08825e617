"""The beam that `neural` listens through."""

import numpy as np
import pytest

from farvoice.acoustics.adaptive_beam import AdaptiveBeam

MICS = np.vstack([0.05 * np.eye(3), -0.05 * np.eye(3), np.zeros(3)])
BEAM = AdaptiveBeam((MICS + np.array([1, 2, 3])).tolist())


def from_direction(signal, direction):
    """A plane wave, delayed exactly in the frequency domain. The last channel is the signal itself."""
    advances = MICS @ direction / np.linalg.norm(direction) / 343
    shifts = np.exp(2j * np.pi * np.outer(np.fft.rfftfreq(len(signal), 1 / 16000), advances))
    return np.fft.irfft(np.fft.rfft(signal)[:, None] * shifts, len(signal), axis=0).astype(np.float32)


def snr(heard, clean):
    scaled = clean * (heard @ clean) / (clean @ clean)
    return 20 * np.log10(scaled.std() / (heard - scaled).std())


@pytest.mark.parametrize("gains", [[1] * 7, [1, 0.5, 1, 2, 1, 1, 1], [1, 1, 0, 1, 1, 1, 1]])
def test_the_beam_keeps_the_talker_and_not_a_louder_noise(speech, rng, gains):
    for _ in range(3):
        talker = rng.normal(size=3)
        noise = from_direction(rng.normal(0, 1.5 * speech.std(), len(speech)), np.cross(talker, rng.normal(size=3)))
        heard = (from_direction(speech, talker) + noise) * np.float32(gains)
        assert snr(BEAM(heard, 16000), speech) > snr(heard[:, -1], speech) + 12


def test_a_talker_who_moves_is_followed(speech):
    turn = np.resize(speech, 8 * 16000)
    heard = np.vstack([from_direction(turn, [1, 0, 0]), from_direction(turn, [-1, 1, 0])])
    assert snr(BEAM(heard, 16000), np.tile(turn, 2)) > 15


@pytest.mark.parametrize("length", [0, 1, 300, 16000])
def test_silence_and_scraps_give_finite_samples(rng, length):
    for samples in (np.zeros((length, 7), np.float32), rng.standard_normal((length, 7), np.float32)):
        beam = BEAM(samples, 16000)
        assert beam.shape == (length,)
        assert np.isfinite(beam).all()
