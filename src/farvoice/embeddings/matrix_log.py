"""The logarithm of symmetric positive definite matrices, by a polynomial.

A dozen small matrix products take a fraction of the time of an eigendecomposition. The polynomial is written in
Chebyshev's basis, as the sum over j of q_j(X) T_j(T_8(X)) with each q_j of degree 7 (Paterson and Stockmeyer's scheme).
"""

import functools
import math

import numpy as np

_INNER = 8
_DEGREES = 5.5  # times the root of the eigenvalues' ratio: the degree at which the error is that of single precision
_WIDEST = 1024  # with a greater ratio, the eigendecomposition is quicker


@functools.cache
def _coefficients(ratio: int) -> np.ndarray:
    """(outer, _INNER): they interpolate the logarithm from 1 to `ratio` at Chebyshev's nodes."""
    outer = math.ceil(_DEGREES * math.sqrt(ratio) / _INNER)
    angles = np.pi * (np.arange(outer * _INNER) + 0.5) / (outer * _INNER)
    basis = (
        np.cos(np.outer(angles, _INNER * np.arange(outer)))[..., None]
        * np.cos(np.outer(angles, range(_INNER)))[:, None]
    )
    values = np.log(1 + (ratio - 1) * (np.cos(angles) + 1) / 2)
    return np.linalg.solve(basis.reshape(len(angles), -1), values).reshape(outer, _INNER).astype(np.float32)


def matrix_log(matrices: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Of float32 (count, dim, dim). No eigenvalue of a matrix is below its value in `lowest` (count, 1, 1)."""
    scaled, identity = matrices / lowest, np.eye(matrices.shape[1], dtype=np.float32)
    highest = math.sqrt(np.einsum("cij,cij->c", scaled, scaled).max())  # no eigenvalue exceeds Frobenius's norm
    if not highest <= _WIDEST:
        values, vectors = np.linalg.eigh(matrices)
        return (vectors * np.log(values)[:, None]) @ vectors.mT
    ratio = 2 << int(math.log2(max(highest, 4)))
    powers = np.empty((_INNER + 1, *matrices.shape), np.float32)
    powers[0], powers[1] = identity, (2 * scaled - (ratio + 1) * identity) / (ratio - 1)
    twice = 2 * powers[1]
    for n in range(2, _INNER + 1):
        np.subtract(twice @ powers[n - 1], powers[n - 2], out=powers[n])
    terms = (_coefficients(ratio) @ powers[:_INNER].reshape(_INNER, -1)).reshape(-1, *matrices.shape)
    twice = 2 * powers[_INNER]
    for j in range(len(terms) - 1, 1, -1):  # Clenshaw's recurrence, in place
        terms[j - 1] += twice @ terms[j]
        terms[j - 2] -= terms[j]
    return terms[0] + powers[_INNER] @ terms[1] + np.log(lowest) * identity
