"""The polynomial matrix logarithm, against the logarithm of known eigenvalues."""

import numpy as np
import pytest

from farvoice.embeddings.matrix_log import matrix_log


@pytest.mark.parametrize("dim", [1, 2, 62])
@pytest.mark.parametrize("ratio", [1, 3, 60, 1000, 5000])
def test_it_is_as_exact_as_single_precision_allows(dim, ratio, rng):
    lowest = np.array([0.05, 0.3, 1.05], np.float32)[:, None, None]
    vectors = np.linalg.qr(rng.standard_normal((3, dim, dim)))[0]
    values = lowest * ratio ** np.linspace(1, 0, dim) ** 12
    matrices, expected = ((vectors * each) @ vectors.mT for each in (values, np.log(values)))
    found = matrix_log(matrices.astype(np.float32), lowest)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-5 + 2e-7 * ratio)
