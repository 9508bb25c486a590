"""The LAPACK calls that release the GIL, against NumPy, in both precisions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info, threadpool_limits

from fewfit.gp import linalg

SIZES = [1, 2, 63, 64, 65, 130, 257]


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


def random(dtype, *shape):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def positive_definite(dtype, n):
    A = random(dtype, n, 2 * n)
    return A @ A.T / n + np.eye(n, dtype=dtype)


def assert_close(ours, expected):
    assert_allclose(ours, expected, atol=300 * np.finfo(ours.dtype).eps * np.abs(expected).max())


@pytest.mark.parametrize("n", SIZES)
def test_inverses(dtype, n):
    A = positive_definite(dtype, n)
    exact = A.astype(np.float64)
    factor = linalg.inverse_factor(A.copy())
    assert_close(factor, np.linalg.inv(np.linalg.cholesky(exact)))
    assert not np.triu(factor, 1).any()
    inverse, log_determinant = linalg.invert(A)
    assert inverse is A
    assert_array_equal(inverse, inverse.T)
    assert_close(inverse, np.linalg.inv(exact))
    assert log_determinant == pytest.approx(np.linalg.slogdet(exact)[1], rel=1e-5)


@pytest.mark.parametrize("function", [linalg.invert, linalg.inverse_factor])
def test_a_matrix_that_is_not_positive_definite_is_refused(dtype, function):
    with pytest.raises(np.linalg.LinAlgError):
        function(np.array([[1, 2], [2, 1]], dtype))


@pytest.mark.parametrize("n", SIZES)
def test_products_in_place_also_on_a_part_of_a_wider_array(dtype, n):
    wide, L = random(dtype, 7, n + 3), np.tril(random(dtype, n, n))
    expected = np.hstack([wide[:, :n].astype(float) @ L.T, wide[:, n:]])
    linalg.times_transposed(wide[:, :n], L)
    assert_close(wide, expected)
    A, B, C = random(dtype, n, 2), random(dtype, 2, 5), random(dtype, n, 5)
    assert_close(linalg.product_minus(A, B, C.copy()), A.astype(float) @ B - C)


def test_distances_and_the_diagonal(dtype):
    A, B = random(dtype, 9, 4), random(dtype, 5, 4)
    assert_close(linalg.negative_squared_distances(A, B), -cdist(A, B, "sqeuclidean"))
    assert_array_equal(linalg.add_to_diagonal(np.zeros((2, 2), dtype), [1, 2]), np.diag([1, 2]))


def test_blas_is_serial_until_the_last_thread_has_left():
    def blas_threads():
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    def visit():
        with linalg.serial_blas():
            return blas_threads()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        before = blas_threads()
        with linalg.serial_blas():
            assert other.submit(visit).result() == blas_threads() == {1}
        assert blas_threads() == before
