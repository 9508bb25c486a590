import re

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from fewfit.compute import kernels, simd
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.kernels import KINDS, Kernel
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool, workers


@pytest.mark.parametrize("dtype", [pytest.param(np.float32, marks=pytest.mark.kernels), np.float64])
@pytest.mark.parametrize("kind", range(4), ids=KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_products_match_scikit_learn(dtype, kind, seed, monkeypatch):
    monkeypatch.setattr("fewfit.compute.rows._FEW_VALUES", 0)
    rng = np.random.default_rng(seed)
    n, d = rng.integers(1, 700), rng.integers(1, 70)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < (1, 0.15, 0.7)[seed % 3])
    function = Kernel(kind, 1 / d, 0.5, 3)
    K = pairwise_kernels(
        X, metric=KINDS[kind], filter_params=True, gamma=1 / d, coef0=0.5, degree=3
    )
    given = sparse.csr_array(X) if seed > 3 else X
    rows = RowFormat.of(given, kind == kernels.RBF).rows(given, dtype)
    assert rows.is_sparse == (seed in (1, 4, 5))

    atol = 100 * np.finfo(dtype).eps * np.abs(K).max()
    targets, weights = rng.permutation(n)[:300], rng.normal(size=n)
    table = sparse.random_array((n, 5), density=0.3, format="csr", rng=rng)
    assert_allclose(kernels.block(function, rows, ThreadPool(1))[:, :n], K, atol=atol)
    product = kernels.times_vector(function, rows, targets, rows, weights, ThreadPool(1))
    assert_allclose(product, K[targets] @ weights, atol=10 * atol)
    product = kernels.times_matrix(function, rows, targets, rows, table, ThreadPool(1))
    assert_allclose(product, K[targets] @ table, atol=50 * atol)


def test_threads_change_no_bit():
    X = np.random.default_rng(0).normal(size=(3000, 9))
    rows, results = RowFormat.of(X).rows(X, np.float32), []
    for n_jobs in (1, 2):
        with workers(n_jobs) as pool:
            everyone = np.arange(rows.n)
            results.append(
                kernels.times_vector(Kernel(0, 0.1), rows, everyone, rows, X[:, 0], pool)
            )
    assert_array_equal(*results)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exp2_is_accurate_and_compiles_to_vector_instructions(dtype):
    @numba.njit
    def exp2(values):
        for at in range(0, len(values), simd.lanes(values, 2)):
            simd.store(values, at, simd.exp2_negative(simd.load(values, at, 2)))

    exponents = np.linspace(-59, 1, 6400).astype(dtype)
    values = exponents.copy()
    exp2(values)
    assert_allclose(values, np.exp2(np.minimum(exponents, 0)), rtol=16 * np.finfo(dtype).eps)
    packed_multiply = r"(v?mul|vfmadd\d+)p[sd]|fmla(\.\d[sd])?\s+v"
    assert re.search(packed_multiply, exp2.inspect_asm(exp2.signatures[0]))


@pytest.mark.kernels
@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="needs NUMBA_BOUNDSCHECK=1")
def test_a_vector_past_either_end_is_caught():
    read = numba.njit(lambda values, at: simd.total(simd.load(values, at, 1)))
    assert read(np.ones(100), 0) == simd.REGISTER_BYTES / 8
    for at in (-1, 99):
        with pytest.raises(IndexError):
            read(np.ones(100), at)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, sparse.csr_array])
def test_distinct_rows_match_numpy(convert):
    rng = np.random.default_rng(0)
    X, codes = rng.integers(0, 3, (2000, 5)).astype(float), rng.integers(0, 2, 2000)
    firsts, groups = distinct_rows(convert(X), codes)
    both = np.column_stack([X, codes])
    assert_array_equal(firsts, np.sort(np.unique(both, axis=0, return_index=True)[1]))
    assert_array_equal(both[firsts[groups]], both)
