import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.utils.validation import check_is_fitted

from fewfit import SVC

X, y = make_classification(3000, 8, n_informative=5, n_classes=3, random_state=0)


def test_callable_kernel_is_refused():
    with pytest.raises(ValueError, match="precomputed"):
        SVC(kernel=np.dot).fit(X, y)


@pytest.mark.parametrize(
    "parameters", [{"C": 0}, {"gamma": "big"}, {"gamma": -1}, {"kernel": "cubic"}, {"n_jobs": 0}]
)
def test_bad_parameter_is_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        SVC(**parameters).fit(X, y)


@pytest.mark.parametrize("n", [200, 1500])
def test_max_iter_stops_and_warns(n):
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=10).fit(X[:n], y[:n])
    assert model.n_iter_.max() == 10
    assert model.fit_status_ == 1


@pytest.mark.parametrize(
    "parameters",
    [{"C": 1e10, "gamma": 1e-12}, {"C": 1e10, "gamma": 1e6}, {"kernel": "linear"}, {"C": 1e10}],
)
@pytest.mark.parametrize("n", [100, 700])
def test_hopeless_problems_end_and_warn_if_unsolved(parameters, n):
    rng = np.random.default_rng(0)
    counts, labels = rng.integers(0, 10**6, (n, 3)), rng.integers(0, 2, n)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(**parameters).fit(counts, labels)
    assert bool(caught) == (model.kkt_violation_.max() > model.tol)
    assert np.isfinite(model.decision_function(counts)).all()


def test_overflowing_kernel_is_refused():
    with pytest.raises(ValueError, match="scale the features"):
        SVC(kernel="poly", degree=9, gamma=1).fit(X[:50] * 1e40, y[:50])


def test_probabilities_are_calibrated():
    model = SVC(probability=True, random_state=0).fit(X[:1500], y[:1500])
    probabilities = model.predict_proba(X[1500:])
    accuracy = model.score(X[1500:], y[1500:])
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert log_loss(y[1500:], probabilities) < 0.55
    assert not hasattr(SVC(), "predict_proba")


def test_a_row_gets_the_same_answer_alone_and_in_a_batch():
    model = SVC(C=1000).fit(X, y == 0)
    values = model.decision_function(X)
    closest = np.argsort(np.abs(values))[:20]
    assert_allclose(
        [model.decision_function(X[[i]])[0] for i in closest], values[closest], atol=1e-3
    )
    assert_array_equal([model.predict(X[[i]])[0] for i in closest], model.predict(X)[closest])


def test_predictions_follow_a_refit_and_a_moved_intercept():
    model = SVC().fit(X[:200], y[:200] == 0)
    before = model.decision_function(X)
    model.intercept_ += 1
    assert_allclose(model.decision_function(X), before + 1)
    fresh = SVC().fit(X[:200], y[:200] == 1)
    assert_array_equal(model.fit(X[:200], y[:200] == 1).predict(X), fresh.predict(X))


@pytest.mark.parametrize(
    ("shares", "class_weight"),
    [([0.93], "balanced"), ([0.8], {0: 5, 1: 1}), ([0.75, 0.18], "balanced")],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_probabilities_are_those_of_the_rows_whatever_the_class_weights(shares, class_weight):
    rows, labels = make_classification(
        3000, 8, n_informative=4, n_classes=len(shares) + 1, weights=shares, random_state=1
    )
    options = {"probability": True, "class_weight": class_weight, "random_state": 0}
    ours, oracle = (kind(**options).fit(rows[:1000], labels[:1000]) for kind in (SVC, svm.SVC))
    found, expected = (model.predict_proba(rows[1000:]) for model in (ours, oracle))
    assert_allclose(found.mean(axis=0), expected.mean(axis=0), atol=0.015)
    assert log_loss(labels[1000:], found) < log_loss(labels[1000:], expected) + 0.015
    assert np.mean(ours.predict(rows) == oracle.predict(rows)) > 0.998


def test_details_of_scikit_learns_interface():
    model = SVC(**svm.SVC(kernel="linear").get_params()).fit(X[:90], y[:90])
    assert not len(model.probA_)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError):
        model.set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0, 0] = 1
    model = SVC(break_ties=True, decision_function_shape="ovo").fit(X[:90], y[:90])
    with pytest.raises(ValueError, match="break_ties"):
        model.predict(X)


def test_ctrl_c_while_calibrating_leaves_the_model_as_it_was():
    def interrupt(*_):
        raise KeyboardInterrupt

    class Interrupting(np.random.RandomState):
        randint = interrupt  # first asked for when the folds are drawn

    model = SVC(probability=True, random_state=Interrupting())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:90], y[:90])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    before = model.set_params(random_state=0).fit(X[:90], y[:90]).predict_proba(X)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(random_state=Interrupting()).fit(X[:200, :3], y[:200] == 0)
    assert_array_equal(model.predict_proba(X), before)


def test_a_textbook_problem_has_its_exact_answer():
    model = SVC(kernel="linear").fit([[-2, -1], [-1, -1], [1, 1], [2, 1]], [0, 0, 1, 1])
    assert (model.dual_coef_.tolist(), model.intercept_.tolist()) == ([[-0.25, 0.25]], [0])
