import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from fewfit.active.ridge import OneHotRidge


def blobs(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(200) % n_classes
    return rng.normal(size=(n_classes, 60))[y] + rng.normal(size=(200, 60)), y


@pytest.mark.parametrize("n_classes", [2, 5])
def test_it_is_kernel_ridge(n_classes):
    X, y = blobs(n_classes)
    X = normalize(X)
    model = OneHotRidge(X[:50], y[:50])
    oracle = KernelRidge(0.1, kernel="rbf", gamma=1 / X[:50].var(axis=0).sum())
    oracle.fit(X[:50], np.eye(n_classes)[y[:50]])
    np.testing.assert_allclose(model.decision_function(X), oracle.predict(X), atol=1e-4)


def test_equal_rows_with_different_labels_give_finite_scores():
    X = np.tile([0.6, 0.8], (4, 1))
    assert np.isfinite(OneHotRidge(X, np.arange(4) % 2).decision_function(X)).all()
