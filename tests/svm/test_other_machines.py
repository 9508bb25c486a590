"""`SVR`, `NuSVR`, `NuSVC` and `OneClassSVM`, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewfit.svm
from fewfit.svm import SVR, NuSVC, NuSVR, OneClassSVM

NAMES = ["SVR", "NuSVR", "NuSVC", "OneClassSVM"]


def data(name, n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    y = X[:, 0] + np.sin(2 * X[:, 1]) / 2 + rng.normal(size=n) / 5
    return X, np.digitize(y, [-0.5, 0.5]) if name == "NuSVC" else y


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def fit_both(name, X, y, weights=None, **parameters):
    if name == "NuSVC":
        parameters["decision_function_shape"] = "ovo"
    ours = getattr(fewfit.svm, name)(**parameters).fit(X, y, weights)
    return ours, getattr(svm, name)(**parameters | {"tol": 1e-7}).fit(X, y, weights)


def expected_failures(estimator):
    reason = "γ and the stopping point depend on the rows, not only on their weights"
    failures = {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}
    if isinstance(estimator, NuSVC):
        failures["check_class_weight_classifiers"] = "as in scikit-learn, it has no effect"
        failures["check_classifiers_one_label_sample_weights"] = "refused"
    return failures


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [SVR(), NuSVR(), NuSVC(), OneClassSVM()], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid", "precomputed"])
@pytest.mark.parametrize("n", [90, 950])
def test_same_model_and_a_true_certificate(recompute, name, kernel, n):
    X, y = data(name, n)
    X = rbf_kernel(X) if kernel == "precomputed" else X + (name == "OneClassSVM")
    weights = np.random.default_rng(1).uniform(0.2, 2, n)
    gamma = {"sigmoid": 0.01, "poly": 0.1}.get(kernel, "scale")
    ours, oracle = fit_both(name, X, y, weights, kernel=kernel, gamma=gamma, coef0=0.2)
    found = recompute(ours, X, y, weights)
    assert (found.violations <= ours.kkt_violation_ + 1e-12).all()
    assert ours.kkt_violation_.max() <= ours.tol
    assert_allclose(found.objectives, recompute(oracle, X, y, weights).objectives, rtol=1e-4)
    assert_allclose(values(ours, X), values(oracle, X), atol=0.02)


@pytest.mark.parametrize("name", NAMES)
def test_attributes_match(name):
    X, y = data(name, 120)
    X += 2
    ours, oracle = fit_both(name, X, y, kernel="linear", tol=1e-7)
    for attribute in ("support_", "support_vectors_", "n_support_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, attribute), getattr(oracle, attribute), strict=True)
    for attribute in ("dual_coef_", "intercept_", "coef_"):
        assert_allclose(
            getattr(ours, attribute), getattr(oracle, attribute), 1e-4, 1e-3, strict=True
        )
    assert type(ours.n_iter_) is type(oracle.n_iter_)
    assert set(ours.get_params()) == {*oracle.get_params(), "n_jobs"}
    assert type(ours)(**type(oracle)().get_params()).fit(X, y).fit_status_ == 0


@pytest.mark.parametrize("name", NAMES)
def test_sparse_rows_repeats_and_offsets_change_nothing(name):
    X, y = data(name, 500)
    counts = np.random.default_rng(0).integers(0, 4, 500)
    model = getattr(fewfit.svm, name)(gamma=0.3, tol=1e-6)
    expected = values(model.fit(X, y, counts), X)
    repeated = sparse.csr_array(X.repeat(counts, axis=0)), y.repeat(counts)
    assert_allclose(values(model.fit(*repeated), X), expected, atol=1e-3)
    assert_allclose(values(model.fit(X + 1e8, y, counts), X + 1e8), expected, atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_large_problems_are_certified_and_the_same_on_any_threads(recompute, name):
    X, y = data(name, 5000)
    y = y > 0 if name == "NuSVC" else y
    model = getattr(fewfit.svm, name)(**{} if name == "SVR" else {"nu": 0.2})
    alone = model.set_params(n_jobs=1).fit(X, y).dual_coef_
    assert_array_equal(model.set_params(n_jobs=2).fit(X, y).dual_coef_, alone)
    assert model.kkt_violation_ <= model.tol
    assert recompute(model, X, y).violations <= model.kkt_violation_


def test_targets_far_from_zero_and_all_within_the_tube():
    X, y = data("SVR", 800)
    assert_allclose(SVR().fit(X, y + 1e9).predict(X) - 1e9, SVR().fit(X, y).predict(X), atol=0.005)
    flat = SVR(epsilon=100).fit(X, y)
    assert not len(flat.support_)
    assert_allclose(flat.predict(X), (y.min() + y.max()) / 2)


def test_an_infeasible_nu_is_refused_with_the_largest_that_is_not():
    X, y = data("SVR", 100)[0], np.arange(100) < 10
    with pytest.raises(ValueError, match=r"infeasible.* up to 0\.2,"):
        NuSVC().fit(X, y)
    assert NuSVC(nu=0.2, probability=True).fit(X, y).predict_proba(X).shape == (100, 2)


def test_classes_that_overlap_by_more_than_nu_give_a_finite_model_and_a_warning():
    X, y = np.ones((40, 2)), np.arange(40) % 2
    with pytest.warns(ConvergenceWarning, match="nu"):
        assert np.isfinite(NuSVC().fit(X, y).decision_function(X)).all()


def test_one_class_leaves_out_nu_of_the_rows():
    X = data("SVR", 2000)[0]
    model, oracle = fit_both("OneClassSVM", X, None, nu=0.1)
    assert np.mean(model.predict(X) == -1) == pytest.approx(0.1, abs=0.01)
    assert_allclose(model.score_samples(X), oracle.score_samples(X), atol=0.005)
    assert np.isfinite(OneClassSVM(nu=1).fit(X[:50]).decision_function(X)).all()


@pytest.mark.parametrize("model", [SVR(epsilon=-1), NuSVR(nu=0), NuSVC(nu=1.5), OneClassSVM(tol=0)])
def test_a_bad_parameter_is_named(model):
    with pytest.raises(ValueError, match=r"^(epsilon|nu|tol) must be"):
        model.fit(*data("NuSVC", 20))
