"""`kkt_violation_` is true, at any scale and offset.

CERTIFICATE_PROBLEMS=10000 pytest tests/svm/test_certificate.py -s -k random   runs many more.
"""

import os
import warnings
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from fewfit import SVC

N_PROBLEMS = int(os.environ.get("CERTIFICATE_PROBLEMS", 150))


def random_problem(seed):
    """Rows at a scale from 1e-30 to 1e12, perhaps offset, repeated or weighted; and parameters."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(620, 800) if seed % 25 == 0 else rng.integers(8, 70), rng.integers(1, 6)
    y = np.arange(n) % rng.choice([2, 2, 3])
    X = rng.normal(size=(n, d)) + y[:, None] * rng.uniform(0, 2, d)
    if rng.random() < 0.3:
        X = X.round() if rng.random() < 0.5 else X[rng.integers(0, 1 + n // 4, n)]
    scale = 10 ** rng.uniform(-30, 12)
    if rng.random() < 0.3:
        scale, X[:, 0] = 1.0, X[:, 0] * scale
    if rng.random() < 0.3:
        X += 10 ** rng.uniform(0, 11) * (rng.integers(0, 2, (n, 1)) if rng.random() < 0.3 else 1)
    weights = rng.choice([0, 0.1, 1, 1, 7.3, 300], n) if rng.random() < 0.3 else np.ones(n)
    weights[:3] = 1
    parameters = {
        "kernel": rng.choice(["rbf", "rbf", "rbf", "linear", "poly", "sigmoid"]).item(),
        "C": 10 ** rng.uniform(-2, 3),
        "gamma": ["scale", "auto", 0.5 / scale**2][rng.integers(3)],
        "max_iter": 30_000,
    }
    return X * scale, y, weights, parameters


def outcome(seed, recompute):
    X, y, weights, parameters = random_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = SVC(**parameters).fit(sparse.csr_array(X) if seed % 7 == 0 else X, y, weights)
        except ValueError as error:
            return "refused" if "scale the features" in str(error) else pytest.fail(str(error))
    ours = recompute(model, X, y, weights)
    # Unsolved under a vast linear kernel, the violation depends on how Σβ was rounded.
    is_rough = (model.kkt_violation_ > 1) & (model.kernel == "linear")
    assert ((ours.violations <= model.kkt_violation_ + 1e-12) | is_rough).all(), seed
    assert [each.category for each in caught] == [ConvergenceWarning] * model.fit_status_, seed
    assert model.fit_status_ == (model.kkt_violation_.max() > model.tol), seed

    X, y, weights = (each[weights > 0] for each in (X, y, weights))
    try:
        with warnings.catch_warnings(action="ignore"):
            oracle = svm.SVC(**parameters | {"gamma": model.gamma_}).fit(X, y, weights)
        theirs = recompute(oracle, X, y, weights)
        oracle_solved = theirs.violations.max() <= 2 * model.tol
    except (ValueError, AssertionError):  # its coefficients are not finite, or not feasible
        oracle_solved = False
    if oracle_solved and not model.fit_status_ and model.kernel != "sigmoid":  # not concave
        allowed = model.tol * np.abs(oracle.dual_coef_).sum() + 1e-4 * np.abs(theirs.objectives)
        assert (np.abs(ours.objectives - theirs.objectives) <= allowed).all(), seed
    return f"{'warned' if model.fit_status_ else 'solved'}; scikit-learn solved: {oracle_solved}"


def test_random_problems(recompute):
    counts = Counter(outcome(seed, recompute) for seed in range(N_PROBLEMS))
    print(counts)
    assert counts["solved; scikit-learn solved: True"] > 0.6 * N_PROBLEMS
    assert counts["warned; scikit-learn solved: True"] <= 0.01 * N_PROBLEMS


@pytest.mark.parametrize("C", [1, 0.1, 3.7])
def test_repeated_rows_under_a_large_linear_kernel(recompute, C):
    X = np.repeat([[0.0], [5000.0]], 1000, axis=0)
    y = np.repeat([0, 1, 0, 1], [700, 300, 300, 700])
    model = SVC(kernel="linear", C=C).fit(X, y)
    assert model.score(X, y) == 0.7
    assert recompute(model, X, y).violations <= model.kkt_violation_ <= model.tol


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n", "far"), [(300, 1e11), (900, 1e11), (900, 1e7), (300, 1e200)])
def test_one_vast_column_under_the_rbf_kernel(recompute, n, far, convert):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(n, 4)), far * rng.random(n).round(1)])
    y = X[:, 0] + rng.normal(size=n) > 0
    model = SVC(C=10, gamma="auto").fit(convert(X), y)
    assert recompute(model, X, y).violations <= model.kkt_violation_ <= model.tol
    near = np.column_stack([X[:, :4], X[:, 4] / far * 1000])  # still too far apart to interact
    expected = svm.SVC(C=10, gamma="auto", tol=1e-5).fit(near, y).decision_function(near)
    assert_allclose(model.decision_function(X), expected, atol=0.005)
    assert_allclose(model.decision_function(sparse.csr_array(X)), expected, atol=0.005)


@pytest.mark.parametrize("scale", [1e-140, 1e-30, 1e-19, 1e19, 1e140])
def test_the_scale_of_the_features_changes_nothing_under_gamma_scale(scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    y = X[:, 0] * X[:, 1] + rng.normal(size=3000) > 0
    expected = SVC().fit(X, y).decision_function(X)
    assert_allclose(SVC().fit(X * scale, y).decision_function(X * scale), expected, atol=0.005)


def test_scales_that_floating_point_cannot_square():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X[:, 1] > 0
    assert SVC().fit(X * [1e-200, 1, 1], y).score(X * [1e-200, 1, 1], y) > 0.95
    for scale in (1e-200, 1e200):
        with pytest.raises(ValueError, match="scale the features"):
            SVC().fit(X * scale, y)
