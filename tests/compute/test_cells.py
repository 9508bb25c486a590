import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.metrics import pairwise_distances

from fewfit.compute.cells import cut_into_cells
from fewfit.compute.threads import ThreadPool


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_cell_has_its_own_rows_and_then_the_nearest_of_the_others(layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    cells = cut_into_cells(layout(X), 5, 250, rng.permutation(600), ThreadPool(1))
    distances = pairwise_distances(X, cells.centres)
    assert_array_equal(cells.nearest, distances.argmin(axis=1))
    ratios = distances / distances.min(axis=1, keepdims=True)
    for own, members in zip(ratios.T, cells.members, strict=True):
        assert_array_equal(members, np.argsort(own, kind="stable")[:250])


def test_equal_rows_make_one_cell():
    cells = cut_into_cells(np.ones((100, 2)), 4, 30, np.arange(100), ThreadPool(1))
    assert [len(members) for members in cells.members] == [30]
    assert not cells.nearest.any()
