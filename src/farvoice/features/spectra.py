"""From samples to windowed frames and the energy in each band.

LANES frames go through every step together, one in each lane of a vector, and stay in the processor's fastest cache.
With SciPy's FFT, extracting MFCC would take about three times as long: see `benchmarks/run.sh vectors`.
"""

import functools

import numpy as np

from farvoice.features.framing import FULL_SCALE, Framing
from farvoice.native import simd
from farvoice.native.compiled import helper, inlined, kernel
from farvoice.native.simd import LANES, Vector, load, splat, store

F = np.float32


@inlined
def _cut_frames(samples: np.ndarray, framing: Framing, span: np.ndarray, frames: np.ndarray) -> Vector:
    """Fill `frames` (samples, LANES) with the first frames of `samples`, padded with zeros. Retwiddles their energy."""
    window, hop, emphasis, remove_dc, raw_energy = framing
    for at in range(0, len(span), LANES):
        store(span, at, simd.load_some(samples, at, max(0, len(samples) - at)) * FULL_SCALE)
    for n in range(0, len(window), LANES):
        simd.transpose(span, n, hop, frames[n:])
    mean = raw = windowed = splat(0.0, LANES)
    if remove_dc:
        for n in range(len(window)):
            mean += load(frames, n * LANES, LANES)
        mean = mean / F(len(window))
    before = load(frames, 0, LANES) - mean
    for n in range(len(window)):
        now = load(frames, n * LANES, LANES) - mean
        shaped = (now - before * emphasis) * window[n]
        store(frames, n * LANES, shaped)
        raw, windowed, before = raw + now * now, windowed + shaped * shaped, now
    for n in range(len(window), len(frames)):
        store(frames, n * LANES, splat(0.0, LANES))
    return raw if raw_energy else windowed


@helper
def _buffers(framing: Framing, size: int) -> tuple[np.ndarray, np.ndarray]:
    return simd.empty(((LANES - 1) * framing.hop + len(framing.window),)), simd.empty(
        (simd.round_up(size, LANES), LANES)
    )


@kernel
def windowed_frames(samples: np.ndarray, count: int, framing: Framing) -> tuple[np.ndarray, np.ndarray]:
    """The first `count` frames as (samples, frames), and their energy."""
    size, (span, frames) = len(framing.window), _buffers(framing, len(framing.window))
    out, energy = simd.empty((size, simd.round_up(count, LANES))), simd.empty((count,))
    for first in range(0, count, LANES):
        store(energy, first, _cut_frames(samples[first * framing.hop :], framing, span, frames))
        for n in range(size):
            store(out[n], first, load(frames, n * LANES, LANES))
    return out[:, :count], energy


@inlined
def _read(z: np.ndarray, n: int) -> tuple[Vector, Vector]:
    """The real and imaginary parts of value n."""
    return load(z, 2 * n * LANES, LANES), load(z, (2 * n + 1) * LANES, LANES)


@inlined
def _write(z: np.ndarray, n: int, real: Vector, imaginary: Vector, cosine: float, sine: float) -> None:
    """Store value n, multiplied by a twiddle factor."""
    store(z, 2 * n * LANES, real * cosine - imaginary * sine)
    store(z, (2 * n + 1) * LANES, real * sine + imaginary * cosine)


@inlined
def _fft(z: np.ndarray, size: int, twiddles: np.ndarray) -> None:
    """In place on `size` complex values, by decimation in frequency, two radix-2 stages at once.

    The output is in bit-reversed order. twiddles[k] is the cosine and sine of -pi k / size.
    """
    length = size
    while length > 2:
        quarter, step = length // 4, 2 * size // length
        for j in range(quarter):
            one, two, three = twiddles[j * step], twiddles[2 * j * step], twiddles[3 * j * step]
            for n in range(j, size, length):
                (ar, ai), (br, bi) = _read(z, n), _read(z, n + quarter)
                (cr, ci), (dr, di) = _read(z, n + 2 * quarter), _read(z, n + 3 * quarter)
                ar, ai, cr, ci = ar + cr, ai + ci, ar - cr, ai - ci
                br, bi, dr, di = br + dr, bi + di, br - dr, bi - di
                store(z, 2 * n * LANES, ar + br)
                store(z, (2 * n + 1) * LANES, ai + bi)
                _write(z, n + quarter, ar - br, ai - bi, two[0], two[1])
                _write(z, n + 2 * quarter, cr + di, ci - dr, one[0], one[1])
                _write(z, n + 3 * quarter, cr - di, ci + dr, three[0], three[1])
        length = quarter
    for n in range(0, size if length == 2 else 0, 2):
        (ar, ai), (br, bi) = _read(z, n), _read(z, n + 1)
        _write(z, n, ar + br, ai + bi, 1.0, 0.0)
        _write(z, n + 1, ar - br, ai - bi, 1.0, 0.0)


@functools.cache
def fft_tables(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For a real transform of `size`, a power of two: its twiddle factors, and where `_fft` leaves each bin."""
    twiddles = np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64).view(F).reshape(size, 2)
    places = np.arange(size // 2).reshape([2] * (size.bit_length() - 2)).T.ravel()
    return twiddles, np.append(places, 0)


@inlined
def _power(z: np.ndarray, twiddles: np.ndarray, places: np.ndarray) -> None:
    """Replace the real part of each bin with its power.

    `_fft` took the even samples as real parts and the odd ones as imaginary parts, so their spectra are separated and
    recombined here. The Nyquist bin is left out, because no filter has any weight there.
    """
    half = len(places) - 1
    for k in range(half // 2 + 1):
        (ar, ai), (br, bi) = _read(z, places[k]), _read(z, places[half - k])
        even_real, even_imaginary, real, imaginary = ar + br, ai - bi, ai + bi, br - ar
        odd_real = real * twiddles[k, 0] - imaginary * twiddles[k, 1]
        odd_imaginary = real * twiddles[k, 1] + imaginary * twiddles[k, 0]
        real, imaginary = even_real - odd_real, even_imaginary - odd_imaginary
        store(z, 2 * places[half - k] * LANES, (real * real + imaginary * imaginary) * 0.25)
        real, imaginary = even_real + odd_real, even_imaginary + odd_imaginary
        store(z, 2 * places[k] * LANES, (real * real + imaginary * imaginary) * 0.25)


@kernel
def band_energies(
    samples: np.ndarray,
    count: int,
    framing: Framing,
    twiddles: np.ndarray,
    places: np.ndarray,
    filters: np.ndarray,
    edges: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """(bands, frames), and each frame's energy. Filter b is filters[b] (bins), and zero outside the range edges[b]."""
    span, frames = _buffers(framing, len(twiddles))
    bands, energy = simd.empty((len(filters), simd.round_up(count, LANES))), simd.empty((count,))
    for first in range(0, count, LANES):
        store(energy, first, _cut_frames(samples[first * framing.hop :], framing, span, frames))
        _fft(frames, len(twiddles) // 2, twiddles)
        _power(frames, twiddles, places)
        for band in range(len(filters)):
            total = splat(0.0, LANES)
            for k in range(edges[band, 0], edges[band, 1]):
                total += load(frames, 2 * places[k] * LANES, LANES) * filters[band, k]
            store(bands[band], first, total)
    return bands[:, :count], energy
