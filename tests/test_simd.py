"""The vector operations against NumPy, and the kernels at the width that other processors get."""

import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest
from helpers import ROOT

from farvoice.native import simd
from farvoice.native.compiled import kernel
from farvoice.native.simd import LANES


@kernel
def exp(x):
    out = simd.empty(x.shape)
    for at in range(0, len(x), LANES):
        simd.store(out, at, simd.exp(simd.load_some(x, at, len(x) - at)))
    return out


@kernel
def log(x):
    out = simd.empty(x.shape)
    for at in range(0, len(x), LANES):
        simd.store(out, at, simd.log(simd.load_some(x, at, len(x) - at)))
    return out


def test_exp_and_log_are_exact_to_float32():
    x = np.linspace(-50, 0, 2001, dtype=np.float32)
    np.testing.assert_allclose(exp(x), np.exp(x), rtol=4e-6)
    np.testing.assert_allclose(log(np.exp(x + 25)), x + 25, atol=4e-6)
    assert 0 < exp(np.float32([-np.inf]))[0] < 1e-25


def test_transpose_takes_overlapping_rows():
    x, out = np.arange(200, dtype=np.float32), np.zeros((LANES, LANES), np.float32)
    numba.njit(lambda x, out: simd.transpose(x, 3, 7, out))(x, out)
    np.testing.assert_array_equal(out, 3 + 7 * np.arange(LANES) + np.arange(LANES)[:, None])


def test_arrays_start_a_cache_line():
    assert all(simd.empty((rows, 3)).ctypes.data % 64 == 0 for rows in range(1, 40))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
def test_the_kernels_hold_without_wide_registers(tmp_path):
    plain = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2", "NUMBA_CACHE_DIR": str(tmp_path)}
    tests = ["tests/test_gmm.py", "tests/test_features.py", "-k", "match or spectra"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *tests], cwd=ROOT, env=os.environ | plain, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode()
