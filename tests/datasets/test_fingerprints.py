import numpy as np
import pytest
from scipy import sparse

from fewfit.datasets.fingerprints import Fingerprints, row_hashes


def test_a_row_hashes_alike_dense_or_sparse():
    X = sparse.random_array((50, 30), density=0.3, format="csr", rng=0)
    np.testing.assert_array_equal(row_hashes(X), row_hashes(X.toarray()))
    assert len(set(row_hashes(np.eye(300)))) == 300


@pytest.mark.parametrize("levels", [40, 10**6])
def test_training_rows_are_told_from_chance_duplicates(levels):
    X = np.random.default_rng(0).integers(levels, size=(40_000, 3))
    trained_on = Fingerprints.of(X[:30_000])
    assert trained_on.overlap(row_hashes(X[30_000:])) == 0
    assert trained_on.overlap(row_hashes(X[20_000:])) >= 0.45
