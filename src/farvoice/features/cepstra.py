"""Static cepstra: Kaldi's MFCC without dither, and mel-LPC."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft

from farvoice.compiled import kernel
from farvoice.errors import FarvoiceError
from farvoice.features.mel_lpc import mel_lpc_cepstra
from farvoice.options import Options, option

FULL_SCALE = 32768.0  # Kaldi works on 16-bit values
_EPSILON = float(np.finfo(np.float32).eps)
_BLOCK = 1 << 16  # samples of frames transformed at once: they stay in the cache


@dataclass(frozen=True)
class CepstraOptions(Options):
    """Cepstra, with the names and defaults of Kaldi's compute-mfcc-feats where it has them."""

    feature_type: str = option("mfcc", "from a filterbank, or by linear prediction", choices=("mfcc", "mel-lpc"))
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
    use_energy: bool = option(True, "log energy in place of c0")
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
            if self.num_ceps > self.num_mel_bins:
                raise FarvoiceError(f"--num-ceps ({self.num_ceps}) cannot exceed --num-mel-bins ({self.num_mel_bins})")
            _filterbank(self)

    @functools.cached_property
    def window_size(self) -> int:
        return int(self.sample_frequency * self.frame_length / 1000)

    @functools.cached_property
    def hop(self) -> int:
        return int(self.sample_frequency * self.frame_shift / 1000)

    @functools.cached_property
    def fft_size(self) -> int:
        return 1 << (self.window_size - 1).bit_length() if self.round_to_power_of_two else self.window_size


@functools.cache
def _window(options: CepstraOptions) -> np.ndarray:
    size = options.window_size
    shapes: dict[str, Any] = {
        "hamming": np.hamming,
        "hanning": np.hanning,
        "blackman": np.blackman,
        "rectangular": np.ones,
    }
    window = np.hanning(size) ** 0.85 if options.window_type == "povey" else shapes[options.window_type](size)
    return window.astype(np.float32)


@functools.cache
def _filterbank(options: CepstraOptions) -> np.ndarray:
    """(bins, filters): triangles on the mel scale."""
    nyquist = options.sample_frequency / 2
    low, high = options.low_freq, options.high_freq + (nyquist if options.high_freq <= 0 else 0)
    if not low < high <= nyquist:
        raise FarvoiceError(f"--low-freq and --high-freq give {low:g} to {high:g} Hz, not a band below {nyquist:g} Hz")
    hertz = np.r_[low, high, np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency)]
    scale = np.log1p(hertz / options.mel_knee)
    position = (scale[2:, None] - scale[0]) / (scale[1] - scale[0]) * (options.num_mel_bins + 1)
    filters = np.maximum(0, 1 - np.abs(position - np.arange(1, options.num_mel_bins + 1)))
    if not filters.any(0).all():
        raise FarvoiceError(f"--num-mel-bins {options.num_mel_bins} leaves a filter empty; use fewer")
    return (filters / (filters.sum(0) if options.relative_floor else 1)).astype(np.float32)  # a floor is per bin


@functools.cache
def _lifted_dct(options: CepstraOptions) -> np.ndarray:
    """(filters, cepstra)"""
    dct = scipy.fft.dct(np.eye(options.num_mel_bins), norm="ortho")[:, : options.num_ceps]
    return (dct * _lifter(options)).astype(np.float32)


def _lifter(options: CepstraOptions) -> np.ndarray:
    length = options.cepstral_lifter
    return 1 + length / 2 * np.sin(np.pi * np.arange(options.num_ceps) / (length or 1))


@kernel
def _cut_frames(
    samples: np.ndarray,
    hop: int,
    window: np.ndarray,
    emphasis: float,
    remove_dc: bool,
    out: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Fill `out` (frames, FFT size) with windowed frames, and `energy` with their energy before pre-emphasis."""
    size, a, gain = len(window), np.float32(emphasis), np.float32(FULL_SCALE)
    for t in range(len(out)):
        x, frame = samples[t * hop : t * hop + size], out[t]
        mean = total = np.float32(0)
        if remove_dc:
            for n in range(size):
                mean += x[n]
            mean /= np.float32(size)
        for n in range(size):
            total += (x[n] - mean) * (x[n] - mean)
        energy[t] = total * gain * gain
        offset = mean - a * mean
        frame[0] = (x[0] - a * x[0] - offset) * window[0] * gain
        now, weights, rest = x[1:], window[1:], frame[1:]
        for n in range(size - 1):
            rest[n] = (now[n] - a * x[n] - offset) * weights[n] * gain


@kernel
def _squared_magnitudes(parts: np.ndarray) -> np.ndarray:
    """`parts` alternates real and imaginary values."""
    out = np.empty(len(parts) // 2, np.float32)
    for n in range(len(out)):
        out[n] = parts[2 * n] * parts[2 * n] + parts[2 * n + 1] * parts[2 * n + 1]
    return out


def _centre(samples: np.ndarray, options: CepstraOptions) -> np.ndarray:
    """Reflect the ends, so that frame t is centred on (t + 1/2) hops."""
    frames = (len(samples) + options.hop // 2) // options.hop
    before = options.window_size // 2 - options.hop // 2
    if not frames:
        return samples[:0]
    padded = np.pad(samples, (max(before, 0), options.window_size), "symmetric")[max(-before, 0) :]
    return padded[: (frames - 1) * options.hop + options.window_size]


def cepstra(samples: np.ndarray, options: CepstraOptions) -> tuple[np.ndarray, np.ndarray]:
    """Cepstra (frames, num_ceps) and natural log energy (frames,) of mono samples with full scale at 1."""
    samples = np.ascontiguousarray(samples if options.snip_edges else _centre(samples, options), np.float32)
    count = max(0, (len(samples) - options.window_size) // options.hop + 1)
    lpc = options.feature_type == "mel-lpc"
    out, energy = (
        np.empty((count, options.num_ceps if lpc else options.num_mel_bins), np.float32),
        np.empty(count, np.float32),
    )
    used = energy if options.raw_energy else np.empty_like(energy)
    step = max(16, _BLOCK // options.fft_size)
    buffer = np.zeros((min(step, count), options.fft_size), np.float32)
    filters = None if lpc else _filterbank(options)
    shaping = (options.hop, _window(options), float(options.preemphasis_coefficient), options.remove_dc_offset)
    for first in range(0, count, step):
        block, frames = slice(first, first + step), buffer[: count - first]
        _cut_frames(samples[first * options.hop :], *shaping, frames, energy[block])
        if not options.raw_energy:
            used[block] = np.einsum("tn,tn->t", frames, frames)
        if filters is None:
            windowed = np.ascontiguousarray(frames[:, : options.window_size].T)
            poles = mel_lpc_cepstra(windowed, options.lpc_warp, options.lpc_order, options.num_ceps)
            out[block] = poles * _lifter(options)
        else:
            spectra = _squared_magnitudes(scipy.fft.rfft(frames).view(np.float32).ravel()).reshape(len(frames), -1)
            np.matmul(spectra, filters, out=out[block])
    if not lpc:
        if options.relative_floor and count:
            out += out.mean() * 10 ** (-options.relative_floor / 10)
        out = np.log(np.maximum(out, _EPSILON, out=out), out=out) @ _lifted_dct(options)
    if options.use_energy:
        out[:, 0] = np.log(np.maximum(used, max(_EPSILON, options.energy_floor)))
    return out, np.log(np.maximum(used, _EPSILON))
