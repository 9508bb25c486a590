"""The ensemble through the public estimators: from the fit to the file and the export."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.base import clone, is_classifier

from fewfit import AutoClassifier, AutoRegressor, evaluate, load, save
from fewfit.common.messages import Notice
from fewfit.common.progress import listening
from fewfit.export import export_model

pytestmark = pytest.mark.filterwarnings("ignore::fewfit.common.messages.Notice")

N = 1_200
rng = np.random.default_rng(0)
NUMBERS, SHOPS = rng.random((2 * N, 5)), rng.integers(150, size=2 * N)
X = pd.DataFrame(NUMBERS, columns=list("abcde")).assign(shop=[f"s{shop}" for shop in SHOPS])
X["f"] = X["b"] + rng.normal(0, 0.03, 2 * N)  # which gives a contrast
# A sharp rule for the trees, fine structure for the cells, a trend, and an effect for each shop.
SIGNAL = (
    2.0 * ((X["a"] > 0.37) & (X["b"] > 0.29))
    + np.sin(14 * X["c"] + 11 * X["d"])
    + 3 * X["e"]
    + rng.normal(0, 0.5, 150)[SHOPS]
).to_numpy()
NOISY = SIGNAL + rng.normal(0, 0.1, 2 * N)
TASKS = {
    "skewed amounts": (AutoRegressor, np.exp(NOISY / 3)),
    "two classes": (AutoClassifier, ((X["a"] > 0.37) ^ (X["b"] > 0.29) ^ (NOISY > 4.5)).to_numpy()),
    "three classes": (AutoClassifier, np.array(list("cab"))[np.digitize(NOISY, [1.5, 3])]),
}


@pytest.fixture(scope="module", params=TASKS)
def case(request):
    kind, y = TASKS[request.param]
    return kind(random_state=0).fit(X[:N], y[:N]), y


def answers(model, rows):
    if is_classifier(model):
        return model.predict_proba(rows)
    return np.column_stack([model.predict(rows), *model.predict_interval(rows)])


def test_a_fitted_ensemble(case, tmp_path):
    """One test, so that one process fits each model."""
    model, y = case
    assert model.method_ == "ensemble"
    assert "boosted trees" in model.reason_
    fast = clone(model).set_params(effort="fast").fit(X[:N], y[:N])
    assert fast.method_ == "gp"
    # Amounts show the fine structure that members add. So few class labels hardly do.
    error, most = ("log_loss", 1.02) if is_classifier(model) else ("rmse", 1.0)
    assert evaluate(model, X[N:], y[N:])[error] < most * evaluate(fast, X[N:], y[N:])[error]

    rows = pd.concat([X[N : N + 200], X[:100].assign(e=3 * X["e"][:100] - 1, shop="new")])
    expected = answers(model, rows)
    assert_allclose(answers(model, rows[7:8]), expected[7:8], rtol=1e-6)
    save(model, tmp_path / "model.fewfit")
    assert_array_equal(answers(load(tmp_path / "model.fewfit"), rows), expected)
    assert_array_equal(answers(clone(model).set_params(n_jobs=1).fit(X[:N], y[:N]), rows), expected)

    export_model(model, "onnx", tmp_path / "model.onnx")
    features = model.transform_.encode(rows).matrix.astype(float)
    runtime = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"features": features}
    )
    assert_allclose(runtime[-1], expected if is_classifier(model) else expected[:, 0], atol=0.01)

    assert model.feature_importances_[:2].min() > 0.05  # the two columns of the rule
    assert set(model.explain(rows[:20])["column_1"]) <= set(X)
    novelty = model.novelty(X[N : N + 50])
    assert model.novelty(X[N : N + 50].assign(a=9.0)).min() > novelty.max()


def test_a_member_that_adds_nothing_is_dropped():
    rows = np.exp(8 * NUMBERS)
    model = AutoRegressor(random_state=0).fit(rows[:N], rows[:N] @ np.arange(5) + 50 * NOISY[:N])
    assert (model.method_, model.estimator_.members_) == ("gp", [])
    assert "held-out" in model.reason_


def test_a_trend_goes_on_though_trees_are_flat():
    model = AutoRegressor(random_state=0).fit(X[:N], NOISY[:N])
    rises = model.predict(X[N:].assign(e=2.0)) - model.predict(X[N:].assign(e=1.0))
    assert rises.mean() == pytest.approx(3, rel=0.2)


def test_weights_count_in_every_member():
    y = np.random.default_rng(1).random(2 * N) < expit(SIGNAL - 2.5)
    model = AutoClassifier(random_state=0).fit(X[:N], y[:N], np.where(y[:N], 4.0, 1.0))
    plain = AutoClassifier("gp", random_state=0).fit(X[:N], y[:N]).predict_proba(X[N:])[:, 1]
    shifted = expit(logit(plain) + np.log(4))
    assert model.predict_proba(X[N:])[:, 1].mean() == pytest.approx(shifted.mean(), abs=0.03)


def test_groups_decide_the_weights_and_the_intervals():
    rng, groups = np.random.default_rng(1), np.arange(2 * N) // 20
    rows = rng.normal(size=(120, 3))[groups] + rng.normal(0, 0.01, (2 * N, 3))
    y = rows[:, 0] + rng.normal(size=120)[groups] + rng.normal(0, 0.1, 2 * N)
    model = AutoRegressor(random_state=0).fit(rows[:N], y[:N], groups=groups[:N])
    low, high = model.predict_interval(rows[N:])
    assert np.mean((low <= y[N:]) & (y[N:] <= high)) > 0.8
    assert model.score(rows[N:], y[N:]) > 0.25


def test_time_that_is_up_leaves_the_process_alone():
    model = AutoClassifier(time_limit=1e-9, random_state=0).fit(X, NOISY > 2.5)
    assert (model.method_, model.reason_) == ("gp", "the time was up")


@pytest.mark.parametrize("stage", ["Growing trees", "Fitting the cells", "Training networks"])
def test_ctrl_c_stops_each_member(stage):
    def interrupt(reported, *_):
        if reported == stage:
            raise KeyboardInterrupt

    model = AutoRegressor(random_state=0)
    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(NUMBERS[:1_100], NOISY[:1_100])
    assert not hasattr(model, "estimator_")


def test_without_openmp_the_trees_are_left_out(monkeypatch):
    def refuse(name):
        raise OSError("libomp.dylib not found")

    monkeypatch.setattr("fewfit.ensemble.boosting.import_module", refuse)
    with pytest.warns(Notice, match="libomp"):
        assert "trees" not in AutoRegressor().fit(NUMBERS[:1_100], NOISY[:1_100]).reason_
