import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize

from fewfit import ActiveLearner
from fewfit.active.ridge import OneHotRidge


def blobs(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(200) % n_classes
    return rng.normal(size=(n_classes, 60))[y] + rng.normal(size=(200, 60)), y


@pytest.mark.parametrize("n_classes", [2, 5])
def test_it_is_kernel_ridge(n_classes):
    X, y = blobs(n_classes)
    X = normalize(X)
    model = OneHotRidge().fit(X[:50], y[:50])
    oracle = KernelRidge(0.1, kernel="rbf", gamma=model.gamma_)
    oracle.fit(X[:50], np.eye(n_classes)[y[:50]])
    np.testing.assert_allclose(model.decision_function(X), oracle.predict(X), atol=1e-4)


def test_equal_rows_with_different_labels_give_finite_scores():
    X = np.tile([0.6, 0.8], (4, 1))
    assert np.isfinite(OneHotRidge().fit(X, [0, 1, 0, 1]).decision_function(X)).all()


def test_coverage_uses_it_only_for_unit_rows_that_were_read_from_a_table():
    def picks(X, **settings):
        learner = ActiveLearner(X, "coverage", random_state=0, **settings)
        learner.teach(range(20), y[:20])
        return learner.query(10).tolist()

    def as_table(X):
        return pd.DataFrame({"vector": list(X)})

    X, y = blobs(5)
    assert picks(as_table(X)) == picks(X)
    X = normalize(X)
    assert picks(as_table(X)) == picks(X, estimator=OneHotRidge())
    assert picks(as_table(X)) != picks(X)
