import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from fewfit.compute.panels import as_panels
from fewfit.ensemble.rough import lower_triangle, product


@pytest.mark.kernels
@pytest.mark.parametrize(("n", "width"), [(1, 1), (33, 5), (150, 40)])
def test_the_rough_kernel_matches_brute_force(n, width):
    Z, Q, weights = np.random.default_rng(n).normal(size=(3, n, width)).astype(np.float32)
    panels = as_panels(Z)
    assert_allclose(np.tril(lower_triangle(Z)), np.tril(np.exp(-cdist(Z, Z))), atol=1e-6)
    assert_allclose(product(Q, panels, weights), np.exp(-cdist(Q, Z)) @ weights, atol=1e-5)
    assert (product(Q[-1:], panels, weights) == product(Q, panels, weights)[-1:]).all()
