"""An oracle for the certificate that shares no code with the solver."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse


def kernel_matrix(model, X, Z, gamma):
    """In extended precision where the machine has it, and for RBF from exact differences."""
    X, Z = X.astype(np.longdouble), Z.astype(np.longdouble)
    if model.kernel == "rbf":
        squares = sum((x[:, None] - z) ** 2 for x, z in zip(X.T, Z.T, strict=True))
        return np.exp(-np.minimum(gamma * squares, 700))
    if model.kernel == "linear":
        # With Σβ = 0 the origin does not matter.
        origin = 0 if hasattr(model, "score_samples") else np.median(X, axis=0)
        return (X - origin) @ (Z - origin).T
    inner = gamma * X @ Z.T + model.coef0
    return inner**model.degree if model.kernel == "poly" else np.tanh(inner)


def sums(model, X, beta, gamma):
    """Kβ."""
    support = np.flatnonzero(beta)
    if model.kernel == "precomputed":
        return X[:, support].astype(np.longdouble) @ beta[support]
    return kernel_matrix(model, X, X[support], gamma) @ beta[support]


def gap(gradient, beta, lower, upper):
    assert (lower <= beta + 1e-12 * np.abs(beta)).all()
    assert (beta - 1e-12 * np.abs(beta) <= upper).all()
    slack = 1e-13 * np.abs(beta)  # a rescaled bound is met only to rounding
    rises, falls = beta < upper - slack, beta > lower + slack
    return float(gradient[rises].max(initial=-np.inf) - gradient[falls].min(initial=np.inf))


def pairs_of(model, y):
    """Each pair's labels as ±1 and 0, and its β, for all rows."""
    table = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    codes = np.searchsorted(model.classes_, y)
    for first, second in combinations(range(len(model.classes_)), 2):
        signs, beta = 1.0 * (codes == first) - (codes == second), np.zeros(len(y))
        beta[model.support_] = np.where(signs[model.support_] > 0, table[second - 1], table[first])
        yield signs, beta * np.abs(signs) * (-1 if len(model.classes_) == 2 else 1)


def check_classifier(model, X, y, weights, gamma):
    for signs, beta in pairs_of(model, y):
        f, own = sums(model, X, beta, gamma), signs != 0
        assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum() + 1e-12 * getattr(model, "C", 0)
        if hasattr(model, "C") and model.C:
            bounds = signs * (weights * model.class_weight_[np.searchsorted(model.classes_, y)])
            lower, upper = np.minimum(bounds * model.C, 0), np.maximum(bounds * model.C, 0)
            yield gap(signs - f, beta, lower, upper), float(signs @ beta - beta @ f / 2)
            continue
        scale = np.abs(beta).sum() / (model.nu * weights[own].sum())
        lower, upper = (limit(signs * weights * scale, 0) for limit in (np.minimum, np.maximum))
        gaps = [gap(-f[at], beta[at], lower[at], upper[at]) for at in (signs > 0, signs < 0)]
        yield max(gaps), float(-beta @ f / 2 / scale**2)


def check_single(model, X, y, weights, gamma):
    beta = np.zeros(len(X))
    beta[model.support_] = model.dual_coef_[0]
    f = sums(model, X, beta, gamma)
    if hasattr(model, "score_samples"):
        assert beta.sum() == pytest.approx(model.nu * weights.sum())
        return gap(-f, beta, 0 * weights, weights), float(-beta @ f / 2)
    assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum() + 1e-12 * model.C
    rest, bounds, zeros = y - f, model.C * weights, np.zeros(len(y))
    up, down = np.maximum(beta, 0), np.minimum(beta, 0)
    objective = y @ beta - beta @ f / 2
    if getattr(model, "nu", 0):
        assert np.abs(beta).sum() <= model.nu * bounds.sum() * (1 + 1e-9)
        return max(gap(rest, up, zeros, bounds), gap(rest, down, -bounds, zeros)), float(objective)
    gradient = np.append(rest - model.epsilon, rest + model.epsilon)
    limits = np.append(zeros, -bounds), np.append(bounds, zeros)
    objective -= model.epsilon * np.abs(beta).sum()
    return gap(gradient, np.append(up, down), *limits), float(objective)


def recompute(model, X, y=None, weights=None):
    """Each machine's KKT violation and dual objective, for our model or scikit-learn's.

    It also asserts that the coefficients are feasible.
    """
    weights = np.ones(len(X)) if weights is None else weights
    arguments = model, X, y, weights, model.gamma_ if hasattr(model, "gamma_") else model._gamma
    found = (
        check_classifier(*arguments) if hasattr(model, "classes_") else [check_single(*arguments)]
    )
    violations, objectives = np.transpose(list(found))
    return SimpleNamespace(violations=violations, objectives=objectives)


@pytest.fixture(name="recompute")
def recompute_fixture():
    return recompute
