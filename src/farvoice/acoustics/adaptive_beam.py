"""A beam that needs only the microphones' places: it finds the talker, and turns away from the noise that it hears.

It is a minimum-variance distortionless (MVDR) beam. The noise is measured in the recording's own quiet moments, which
also hold the room's late echo. The talker is looked for at onsets, after that noise has been whitened, so that a louder
machine or radio does not draw the beam to itself.
"""

import functools
from dataclasses import dataclass

import numpy as np

from farvoice.acoustics.images import SPEED_OF_SOUND
from farvoice.acoustics.stft import energy, istft, onsets, stft

_SIZE = 512
_PIECE_SECONDS = 8  # for which the talker and the noise are taken to stand still
_LOAD = 0.05  # added to the noise's diagonal, as a share of its mean: the beam then tolerates inexact places
_QUIET_FLOOR = 0.03  # of a bin's mean power: quieter moments count no more than these
_SMOOTHING = 7  # bins over which it is judged whether a moment is quiet
_SEARCH_BAND = 180, 5000  # Hz
_DISTANCE = 2.0  # m, at which the talker is first looked for
_DEAD = 0.01  # a channel with less than this share of the median power is left out


@functools.cache
def _sphere(count: int) -> np.ndarray:
    """(count, 3): unit vectors, spread evenly on a Fibonacci spiral."""
    height, turn = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn), height])


def _covariance(spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(bins, channels, channels) of (bins, channels, frames), with weights (bins, frames)."""
    return (spectra * weights[:, None]) @ spectra.conj().mT


def _noise_whitener(spectra: np.ndarray) -> np.ndarray:
    """(bins, channels, channels): takes the covariance of the quiet moments to the identity."""
    power = np.pad(energy(spectra).mean(1), ((_SMOOTHING // 2,) * 2, (0, 0)), "edge")
    smooth = np.lib.stride_tricks.sliding_window_view(power, _SMOOTHING, 0).mean(2)
    noise = _covariance(spectra, (smooth / smooth.mean(1, keepdims=True) + _QUIET_FLOOR) ** -2).astype(complex)
    channels = spectra.shape[1]
    noise /= np.trace(noise, axis1=1, axis2=2).real[:, None, None] / channels + 1e-30
    return np.linalg.inv(np.linalg.cholesky(noise + _LOAD * np.eye(channels))).astype(np.complex64)


def _steering(mics: np.ndarray, talkers: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """(bins, channels, talkers): the phases with which each talker's direct sound arrives."""
    paths = np.linalg.norm(mics[:, None] - talkers, axis=2) - np.linalg.norm(talkers, axis=1)
    phases = np.multiply.outer(-2 * np.pi / SPEED_OF_SOUND * hertz, paths).astype(np.float32)
    return np.cos(phases) + 1j * np.sin(phases)


def _find_talker(white: np.ndarray, whitener: np.ndarray, mics: np.ndarray, hertz: np.ndarray) -> np.ndarray:
    """(3,): by steered response power, first over all directions and then around the best of them."""
    power = energy(white).sum(1)
    at_onsets = _covariance(white, onsets(power.T).T ** 2 / power)

    def best(talkers: np.ndarray) -> np.ndarray:
        steering = whitener @ _steering(mics, talkers, hertz)
        response = (steering.conj() * (at_onsets @ steering)).real.sum(1) / energy(steering).sum(1)
        return talkers[response.sum(0).argmax()]

    rough = best(_DISTANCE * _sphere(200))
    nearby = rough + 0.12 * _DISTANCE * _sphere(30)
    return best(np.vstack([rough, nearby, 0.6 * nearby]))


@dataclass(frozen=True)
class AdaptiveBeam:
    mics: list[list[float]]  # each channel's x, y and z in metres, from any origin

    def __call__(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """(samples,) from (samples, channels): the talker as they would be heard at the array's centre."""
        pieces = np.array_split(samples, max(1, round(len(samples) / rate / _PIECE_SECONDS)))
        return np.concatenate([self._piece(piece, rate) for piece in pieces])

    def _piece(self, samples: np.ndarray, rate: int) -> np.ndarray:
        power = np.einsum("ij,ij->j", samples, samples, dtype=float) / max(len(samples), 1)
        live = power > _DEAD * np.median(power)
        if not live.any():
            return np.zeros(len(samples), np.float32)
        levelled = samples[:, live] / np.sqrt(power[live]).astype(np.float32)  # microphones differ in gain
        spectra = np.ascontiguousarray(stft(levelled, _SIZE).transpose(2, 0, 1))
        mics, hertz = (self.mics - np.mean(self.mics, 0))[live], np.fft.rfftfreq(_SIZE, 1 / rate)
        whitener = _noise_whitener(spectra)
        white, band = whitener @ spectra, slice(*np.searchsorted(hertz, _SEARCH_BAND).tolist())
        talker = _find_talker(white[band], whitener[band], mics, hertz[band])
        steering = whitener @ _steering(mics, talker[None], hertz)
        beam = (steering.conj().mT @ white)[:, 0] / energy(steering).sum(1)
        return istft(beam.T, len(samples)) * np.float32(np.sqrt(np.median(power[live])))
