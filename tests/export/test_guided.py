import numpy as np
import pytest

from fewfit import AutoClassifier, AutoRegressor

X = np.random.default_rng(0).normal(size=(160, 3))
TRUTH, GUESSES = X[:, 0] + X[:, 1] / 3, X[:, 0]


@pytest.mark.parametrize(("n_labels", "cuts"), [(0, [0]), (8, [-0.5, 0.5]), (30, [0]), (30, [])])
def test_a_model_of_guesses_and_labels_runs_in_onnx(by_onnx, n_labels, cuts):
    y, guesses = (np.digitize(own, cuts) if cuts else own for own in (TRUTH, GUESSES))
    model = (AutoClassifier if cuts else AutoRegressor)(guesses=guesses[:100], random_state=0)
    model.fit(X[:100], np.where(np.arange(100) < n_labels, y[:100], np.nan))
    assert model.trust_ > 0
    outputs = by_onnx(model, X[100:])
    if cuts:
        np.testing.assert_allclose(outputs.probabilities, model.predict_proba(X[100:]), atol=1e-3)
    else:
        np.testing.assert_allclose(outputs.prediction, model.predict(X[100:]), atol=1e-3)
