"""Linear prediction on a mel-like frequency axis (Matsumoto's mel-LPC)."""

import numpy as np

from farvoice.native.compiled import kernel


@kernel
def _warped_correlations(frames: np.ndarray, warp: float, lags: int) -> np.ndarray:
    """g[m] (lags, frames): each frame times itself passed m times through (z^-1 - a) / (1 - a z^-1).

    `frames` is (samples, frames), so that the recursion in time vectorises over frames.
    """
    size, count = frames.shape
    g, passed = np.zeros((lags, count)), frames.astype(np.float64)
    for m in range(lags):
        total, memory = g[m], np.zeros(count)
        for n in range(size):
            x, y = frames[n], passed[n]
            for t in range(count):
                before = y[t]
                total[t] += x[t] * before
                y[t] = memory[t] - warp * before
                memory[t] = before + warp * y[t]
    return g


@kernel
def _all_pole_cepstra(r: np.ndarray, count: int) -> np.ndarray:
    """Levinson's recursion on autocorrelations (frames, order + 1), then the cepstral recursion."""
    order = r.shape[1] - 1
    out, a, before = np.zeros((len(r), count)), np.zeros(order + 1), np.zeros(order + 1)
    for t in range(len(r)):
        error = r[t, 0] * (1 + 1e-9) + 1e-7  # keeps silence and pure tones finite
        for i in range(1, order + 1):
            k = r[t, i]
            for j in range(1, i):
                k -= a[j] * r[t, i - j]
                before[j] = a[j]
            a[i] = k = k / error
            for j in range(1, i):
                a[j] = before[j] - k * before[i - j]
            error *= 1 - k * k
        out[t, 0] = 0.5 * np.log(error)
        for n in range(1, count):
            total = a[n] if n <= order else 0.0
            for j in range(max(1, n - order), n):
                total += j / n * out[t, j] * a[n - j]
            out[t, n] = total
    return out


def mel_lpc_cepstra(frames: np.ndarray, warp: float, order: int, count: int) -> np.ndarray:
    """(frames, count) from windowed frames laid out as (samples, frames)."""
    g = _warped_correlations(frames, float(warp), order + 2)
    earlier = np.concatenate([g[1:2], g[:-2]])  # g[-1] = g[1]
    r = ((1 + warp**2) * g[:-1] + warp * (earlier + g[1:])) / (1 - warp**2)
    return _all_pole_cepstra(np.ascontiguousarray(r.T), count)
