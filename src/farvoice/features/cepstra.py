"""Static features: Kaldi's MFCC and log filterbank without dither, and mel-LPC."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.features.fbank import filterbank_energies
from farvoice.features.framing import Framing
from farvoice.features.mel_lpc import mel_lpc_cepstra
from farvoice.native.quick_start import QUICK_START
from farvoice.options import Options, option

_EPSILON = np.finfo(np.float32).eps
LOG_FLOOR = math.log(_EPSILON)  # no log energy is lower
_BLOCK = 1 << 16  # samples of frames transformed at once: they stay in the cache


@dataclass(frozen=True)
class CepstraOptions(Options):
    """Cepstra, with the names and defaults of Kaldi's compute-mfcc-feats where it has them."""

    feature_type: str = option(
        "mfcc",
        "cepstra from a filterbank or by linear prediction, or the log filterbank itself",
        choices=("mfcc", "mel-lpc", "fbank"),
    )
    sample_frequency: int = option(16000, "audio is resampled to this rate, Hz", 4000, 96000)
    frame_length: float = option(25.0, "window, ms", 2, 500)
    frame_shift: float = option(10.0, "step between frames, ms", 1, 500)
    window_type: str = option("povey", "window", choices=("povey", "hamming", "hanning", "rectangular", "blackman"))
    preemphasis_coefficient: float = option(0.97, "pre-emphasis", 0, 1)
    remove_dc_offset: bool = option(True, "subtract each frame's mean")
    snip_edges: bool = option(True, "only frames that fit; false centres them and reflects the ends")
    round_to_power_of_two: bool = option(True, "pad the FFT")
    dither: float = option(0.0, "only 0: features are repeatable", 0, 0)
    num_mel_bins: int = option(23, "filters", 3, 1024)
    low_freq: float = option(20.0, "lower edge of the filters, Hz", 0)
    high_freq: float = option(0.0, "upper edge, Hz; 0 or less counts from the Nyquist frequency")
    num_ceps: int = option(13, "cepstra, counting c0", 1, 1024)
    cepstral_lifter: float = option(22.0, "liftering; 0 for none", 0)
    use_energy: bool = option(True, "log energy in place of c0; for fbank, before the filters")
    raw_energy: bool = option(True, "take that energy before pre-emphasis and the window")
    energy_floor: float = option(0.0, "floor on that energy", 0)
    mel_knee: float = option(700.0, "filters are evenly spaced in log(1 + Hz / this); higher is nearer to linear", 1)
    relative_floor: float = option(
        0.0, "add to every band a floor this many dB below the utterance's mean; 0 for none", 0, 200
    )
    lpc_order: int = option(14, "mel-LPC: poles", 1, 64)
    lpc_warp: float = option(0.37, "mel-LPC: all-pass coefficient", 0, 0.9)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.feature_type != "mel-lpc":
            if self.feature_type == "mfcc" and self.num_ceps > self.num_mel_bins:
                raise FarvoiceError(f"--num-ceps ({self.num_ceps}) cannot exceed --num-mel-bins ({self.num_mel_bins})")
            _ = self.filterbank

    @property
    def dim(self) -> int:
        return self.num_mel_bins + self.use_energy if self.feature_type == "fbank" else self.num_ceps

    @functools.cached_property
    def window_size(self) -> int:
        return int(self.sample_frequency * self.frame_length / 1000)

    @functools.cached_property
    def hop(self) -> int:
        return int(self.sample_frequency * self.frame_shift / 1000)

    @functools.cached_property
    def fft_size(self) -> int:
        return 1 << (self.window_size - 1).bit_length() if self.round_to_power_of_two else self.window_size

    @functools.cached_property
    def framing(self) -> Framing:
        shapes: dict[str, Any] = {"hamming": np.hamming, "blackman": np.blackman, "rectangular": np.ones}
        window = shapes.get(self.window_type, np.hanning)(self.window_size)
        window = window**0.85 if self.window_type == "povey" else window
        emphasis = float(self.preemphasis_coefficient)
        return Framing(window.astype(np.float32), self.hop, emphasis, self.remove_dc_offset, self.raw_energy)

    @functools.cached_property
    def filterbank(self) -> tuple[np.ndarray, np.ndarray]:
        """Triangles on the mel scale (filters, bins), and the range of bins (filters, 2) that each covers."""
        nyquist = self.sample_frequency / 2
        low, high = self.low_freq, self.high_freq + (nyquist if self.high_freq <= 0 else 0)
        if not low < high <= nyquist:
            raise FarvoiceError(
                f"--low-freq and --high-freq give {low:g} to {high:g} Hz, not a band below {nyquist:g} Hz"
            )
        hertz = np.r_[low, high, np.arange((self.fft_size + 1) // 2) * self.sample_frequency / self.fft_size]
        scale = np.log1p(hertz / self.mel_knee)
        position = (scale[2:] - scale[0]) / (scale[1] - scale[0]) * (self.num_mel_bins + 1)
        filters = np.maximum(0, 1 - np.abs(position - np.arange(1, self.num_mel_bins + 1)[:, None]))
        if not filters.any(1).all():
            raise FarvoiceError(f"--num-mel-bins {self.num_mel_bins} leaves a filter empty; use fewer")
        if self.relative_floor:  # the floor is the same for every band, so each must be a mean over its bins
            filters /= filters.sum(1, keepdims=True)
        return filters.astype(np.float32), np.array([np.flatnonzero(weights)[[0, -1]] + [0, 1] for weights in filters])

    @functools.cached_property
    def lifter(self) -> np.ndarray:
        return 1 + self.cepstral_lifter / 2 * np.sin(np.pi * np.arange(self.num_ceps) / (self.cepstral_lifter or 1))

    @functools.cached_property
    def lifted_dct(self) -> np.ndarray:
        """(filters, cepstra)"""
        cosines = np.cos(
            np.pi * np.outer(np.arange(self.num_mel_bins) + 0.5, np.arange(self.num_ceps)) / self.num_mel_bins
        )
        return (cosines / np.linalg.norm(cosines, axis=0) * self.lifter).astype(np.float32)


def _centre(samples: np.ndarray, options: CepstraOptions) -> np.ndarray:
    """Reflect the ends, so that frame t is centred on (t + 1/2) hops."""
    frames = (len(samples) + options.hop // 2) // options.hop
    before = options.window_size // 2 - options.hop // 2
    if not frames:
        return samples[:0]
    padded = np.pad(samples, (max(before, 0), options.window_size), "symmetric")[max(-before, 0) :]
    return padded[: (frames - 1) * options.hop + options.window_size]


def _mel_lpc(samples: np.ndarray, count: int, options: CepstraOptions) -> tuple[np.ndarray, np.ndarray]:
    from farvoice.features.spectra import windowed_frames  # loads numba

    values, energies, step = [], [], max(16, _BLOCK // options.fft_size)
    for first in range(0, count, step):
        frames, energy = windowed_frames(samples[first * options.hop :], min(step, count - first), options.framing)
        poles = mel_lpc_cepstra(np.ascontiguousarray(frames), options.lpc_warp, options.lpc_order, options.num_ceps)
        values.append(poles * options.lifter)
        energies.append(energy)
    return np.ascontiguousarray(np.vstack(values), np.float32), np.concatenate(energies)


def _logarithms(bands: np.ndarray, options: CepstraOptions) -> np.ndarray:
    if options.relative_floor:
        bands += bands.mean() * 10 ** (-options.relative_floor / 10)
    return np.log(np.maximum(bands, _EPSILON))


def _compiled_energies(samples: np.ndarray, count: int, options: CepstraOptions) -> tuple[np.ndarray, np.ndarray]:
    from farvoice.features.spectra import band_energies, fft_tables  # loads numba

    bands, energy = band_energies(samples, count, options.framing, *fft_tables(options.fft_size), *options.filterbank)
    return bands.T, energy


def _mfcc(samples: np.ndarray, count: int, options: CepstraOptions) -> tuple[np.ndarray, np.ndarray]:
    if options.fft_size.bit_count() == 1 and not QUICK_START.covers(count):
        bands, energy = _compiled_energies(samples, count, options)
    else:
        bands, energy = filterbank_energies(samples, options.framing, options.fft_size, options.filterbank[0])
    return _logarithms(bands, options) @ options.lifted_dct, energy


def _fbank(samples: np.ndarray, count: int, options: CepstraOptions) -> tuple[np.ndarray, np.ndarray]:
    bands, energy = filterbank_energies(samples, options.framing, options.fft_size, options.filterbank[0])
    logarithms = _logarithms(bands, options)
    return np.pad(logarithms, ((0, 0), (1, 0))) if options.use_energy else logarithms, energy


_FEATURE_TYPES = {"mfcc": _mfcc, "mel-lpc": _mel_lpc, "fbank": _fbank}


def cepstra(samples: np.ndarray, options: CepstraOptions) -> tuple[np.ndarray, np.ndarray]:
    """Features (frames, dim) and natural log energy (frames,) of mono samples with full scale at 1."""
    samples = np.ascontiguousarray(samples if options.snip_edges else _centre(samples, options), np.float32)
    count = (len(samples) - options.window_size) // options.hop + 1
    if count < 1:
        return np.empty((0, options.dim), np.float32), np.empty(0, np.float32)
    out, energy = _FEATURE_TYPES[options.feature_type](samples, count, options)
    log_energy = np.log(np.maximum(energy, _EPSILON))
    if options.use_energy:
        out[:, 0] = np.maximum(log_energy, math.log(options.energy_floor)) if options.energy_floor else log_energy
    return out, log_energy
