"""Impulse responses of a shoebox room by the image method.

With K reflections, path length d, A = coefficient^K / (4 pi d) and u = n - rate d / c, an image adds
    lehmann        (-1)^K A hann(u) sinc(u)    Lehmann and Johansson (2008): the "modified image method"
    peterson       A hann(u) sinc(u)           Peterson (1986)
    allen-berkley  A at the nearest sample, with a high-pass over the sum (1979)
"""

import functools
import math

import numpy as np

from farvoice.native.compiled import kernel

SPEED_OF_SOUND = 343.0
METHODS = ("lehmann", "peterson", "allen-berkley")
_HALF_WIDTH = 40  # samples on each side of a fractional delay
_OVERSAMPLING = 16


def _axis(length: float, source: float, mic: float, coefficient: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis, the images' squared distances in rising order, and their gains."""
    cells = np.arange(-math.ceil(reach / length) - 1, math.ceil(reach / length) + 2)
    squares = (cells * length + np.where(cells % 2, length - source, source) - mic) ** 2
    order = np.argsort(squares)
    return squares[order], coefficient ** np.abs(cells[order])


@kernel
def _add_images(train: np.ndarray, x: tuple, y: tuple, z: tuple, reach: float, scale: float, nearest: bool) -> None:
    """Add every image within `reach` to the impulse `train`, which has `scale` taps for each metre of path."""
    (x_squares, x_gains), (y_squares, y_gains), (z_squares, z_gains) = x, y, z
    taps, early, late = np.empty(len(z_squares), np.uint64), np.empty(len(z_squares)), np.empty(len(z_squares))
    for i in range(len(x_squares)):
        count = len(z_squares)
        for j in range(len(y_squares)):
            across, gain = x_squares[i] + y_squares[j], x_gains[i] * y_gains[j] / (4 * np.pi)
            while count and across + z_squares[count - 1] > reach * reach:
                count -= 1
            for k in range(count):  # separate from the additions below, so that the compiler can vectorise it
                distance = math.sqrt(across + z_squares[k])
                whole = np.floor(distance * scale + (0.5 if nearest else 0.0))
                amplitude = gain * z_gains[k] / distance
                late[k] = 0.0 if nearest else amplitude * (distance * scale - whole)
                early[k] = amplitude - late[k]
                taps[k] = np.int32(whole)
            for k in range(count):
                train[taps[k]] += early[k]
                train[taps[k] + np.uint64(1)] += late[k]


@functools.cache
def _polyphase() -> np.ndarray:
    """(lags, phases): hann(u) sinc(u) at u = lag - phase / oversampling."""
    u = np.arange(-_HALF_WIDTH, _HALF_WIDTH + 1)[:, None] - np.arange(_OVERSAMPLING) / _OVERSAMPLING
    return (np.cos(np.pi * u / (2 * _HALF_WIDTH)) ** 2 * np.sinc(u) * (np.abs(u) <= _HALF_WIDTH)).astype(np.float32)


def _decimate(train: np.ndarray) -> np.ndarray:
    spread = _polyphase() @ train.astype(np.float32).reshape(-1, _OVERSAMPLING).T
    response = np.zeros(spread.shape[1] + 2 * _HALF_WIDTH, np.float32)
    for lag, row in enumerate(spread):
        response[lag : lag + len(row)] += row
    return response[_HALF_WIDTH:]


def _high_pass(response: np.ndarray, rate: int) -> np.ndarray:
    """Allen and Berkley's 100 Hz filter."""
    import scipy.signal

    w = 2 * np.pi * 100 / rate
    r = np.exp(-w)
    return scipy.signal.lfilter([1, -1 - r, r], [1, -2 * r * np.cos(w), r * r], response)


def count_images(size: np.ndarray, seconds: float) -> float:
    return 4 / 3 * np.pi * (SPEED_OF_SOUND * seconds) ** 3 / float(np.prod(size))


def image_response(
    size: np.ndarray, source: np.ndarray, mics: np.ndarray, coefficient: float, seconds: float, rate: int, method: str
) -> np.ndarray:
    """(samples, microphones), for `mics` (microphones, 3). Images are chosen by distance, not by order."""
    nearest = method == "allen-berkley"
    factor, samples, reach = 1 if nearest else _OVERSAMPLING, round(seconds * rate), SPEED_OF_SOUND * seconds
    signed = -float(coefficient) if method == "lehmann" else float(coefficient)
    response = np.empty((samples, len(mics)), np.float32)
    for channel, mic in enumerate(mics):
        train = np.zeros((samples + 3) * factor)
        x, y, z = (_axis(size[axis], source[axis], mic[axis], signed, reach) for axis in np.argsort(size)[::-1])
        _add_images(train, x, y, z, reach, factor * rate / SPEED_OF_SOUND, nearest)
        response[:, channel] = (_high_pass(train, rate) if nearest else _decimate(train))[:samples]
    return response
