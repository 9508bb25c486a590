"""Where rows recur with their labels, a new row that repeats a training row gets its label."""

import pickle

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewfit import AutoClassifier, AutoRegressor, load, save
from fewfit.export import export_model

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4)) * [1, 50, 0.1, 1] + 7
AMOUNTS = X[:, 0] + rng.normal(size=300)
CLASSES = np.array(list("cab"))[np.digitize(AMOUNTS, [6, 7.5])]
SOME_TWICE = np.r_[:200, :60]


@pytest.mark.parametrize(("kind", "y"), [(AutoRegressor, AMOUNTS), (AutoClassifier, CLASSES)])
def test_a_repeat_is_recalled_in_python_a_file_and_onnx(kind, y, tmp_path):
    model = kind(random_state=0).fit(X[SOME_TWICE], y[SOME_TWICE])
    assert model.score(X[100:200], y[100:200]) > 0.99 > 0.8 > model.score(X[200:], y[200:])
    assert model.score(X[100:200] + 1e-3, y[100:200]) < 0.8
    assert model.feature_importances_[0] > 0.5
    save(model, tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(X), model.predict(X))
    export_model(model, "onnx", tmp_path / "model.onnx")
    outputs = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"features": X})
    assert_allclose(outputs[-1], getattr(model, "predict_proba", model.predict)(X), atol=1e-3)


def test_rows_far_out_in_a_long_tail_are_not_taken_for_each_other(tmp_path):
    sizes = np.r_[np.random.default_rng(0).lognormal(size=300), 1e6, 2e6, 4e6][:, None]
    rows, new = np.r_[:303, :60], np.array([[2e6], [3e6]])
    model = AutoRegressor(random_state=0).fit(sizes[rows], 2 * sizes[rows, 0])
    assert_allclose(model.predict(new), [4e6, 6e6], rtol=0.05)
    export_model(model, "onnx", tmp_path / "model.onnx")
    outputs = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"features": new})
    assert_allclose(outputs[-1], model.predict(new), rtol=1e-4)


def test_a_recalled_amount_lies_in_its_interval():
    model = AutoRegressor(random_state=0).fit(X[SOME_TWICE], AMOUNTS[SOME_TWICE])
    (low, high), predicted = model.predict_interval(X), model.predict(X)
    assert np.all((low <= predicted) & (predicted <= high))


def test_a_table_that_was_pasted_twice_says_nothing_of_new_rows():
    rows = np.r_[:200, :200]
    assert AutoRegressor(random_state=0).fit(X[rows], AMOUNTS[rows]).score(X, AMOUNTS) < 0.8
