"""The fitted posterior, against scikit-learn's Gaussian processes with the same kernel."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Kernel

from fewfit.compute.threads import ThreadPool
from fewfit.gp import GPClassifier, GPRegressor, base, local
from fewfit.gp.radial import Radial

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(size=(120, 3)), rng.normal(size=(30, 3))
AMOUNTS = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=120)


class Learned(Kernel):
    """The model's covariance of scaled features, as a kernel that scikit-learn can use."""

    def __init__(self, prior):
        self.prior = prior

    def __sklearn_clone__(self):
        return self

    def __call__(self, A, B=None):
        points = (self.prior.points(rows).precise() for rows in (A, A if B is None else B))
        return self.prior.matrix(*points)

    def diag(self, A):
        return self.prior.diagonal(self.prior.points(A).precise())

    def is_stationary(self):
        return False


def test_two_classes():
    y = np.median(AMOUNTS) < AMOUNTS  # equal classes, since scikit-learn's prior has a mean of 0
    model = GPClassifier(random_state=0).fit(X, y)
    theirs = GaussianProcessClassifier(Learned(model.posterior_.prior), optimizer=None).fit(X, y)
    mean, variance = theirs.latent_mean_and_variance(QUERIES)
    np.testing.assert_allclose(model.latent(QUERIES)[:, 0], mean, rtol=0.01, atol=0.01)
    np.testing.assert_allclose(model.latent_covariance(QUERIES).diagonal(), variance, rtol=0.02)


def test_amounts_with_weights():
    weights = np.random.default_rng(1).uniform(0.5, 2, len(X))
    model = GPRegressor(random_state=0).fit(X, AMOUNTS, weights)
    noises = model.noise_ * weights.mean() / weights
    theirs = GaussianProcessRegressor(Learned(model.posterior_.prior), alpha=noises, optimizer=None)
    mean, covariance = theirs.fit(X, model.warp_.latent(AMOUNTS)).predict(QUERIES, return_cov=True)
    np.testing.assert_allclose(model.latent(QUERIES)[:, 0], mean, atol=0.01)
    np.testing.assert_allclose(model.latent_covariance(QUERIES), covariance, atol=0.002)


def test_many_classes_are_at_the_mode():
    y = np.digitize(AMOUNTS, [-1, 0, 1.5])
    model = GPClassifier(random_state=0).fit(X, y)
    truth, mean = np.eye(4)[y], np.log(np.bincount(y))
    root = np.linalg.cholesky(Learned(model.posterior_.prior)(X) + 1e-8 * np.eye(len(X)))

    def objective(beta):
        f = mean + root @ beta.reshape(-1, 4)
        slope = root.T @ (softmax(f, axis=1) - truth)
        return beta @ beta / 2 - np.sum(truth * log_softmax(f, axis=1)), slope.ravel() + beta

    beta = minimize(objective, np.zeros(truth.size), jac=True, method="L-BFGS-B", tol=1e-12).x
    mode = softmax(mean + root @ beta.reshape(-1, 4), axis=1)
    np.testing.assert_allclose(model.predict_proba(X), mode, atol=0.005)


def test_rows_beyond_the_sample_count_too(monkeypatch):
    random = np.random.default_rng(0)
    rows = random.normal(size=(8_000, 2))
    truth = expit(2 * np.sin(2 * rows[:, 0]) + rows[:, 1] - 3)
    y = random.random(8_000) < truth
    monkeypatch.setattr(base, "_SAMPLE_ROWS", 600)
    p = GPClassifier(random_state=0).fit(rows, y).predict_proba(rows)[:, 1]
    assert p.sum() == pytest.approx(y.sum(), rel=0.02)
    assert np.abs(p - truth).mean() < 0.018


def test_fine_structure_is_fitted_on_every_row():
    random = np.random.default_rng(0)
    rows = random.random((5_000, 3))
    y = np.sin(12 * rows).prod(axis=1) + random.normal(0, 0.02, 5_000)
    model = GPRegressor(random_state=0).fit(rows[:4_000], y[:4_000])
    assert len(model.posterior_.centres[0]) == 4_000
    assert model.score(rows[4_000:], y[4_000:]) > 0.95
    low, high = model.predict_interval(rows[4_000:])
    assert 0.85 < np.mean((low < y[4_000:]) & (y[4_000:] < high)) < 0.97


@pytest.mark.parametrize(("noise", "is_kept"), [(0.0, True), (20.0, False)])
def test_fine_structure_must_gain_beyond_the_blocks_of_its_trial(monkeypatch, noise, is_kept):
    monkeypatch.setattr(local, "_BLOCK_ROWS", 100)
    Z = np.zeros((1_600, 8), np.float32)
    Z[:, 0] = np.linspace(0, 160, 1_600)
    blocks = local._compact_groups(local._principal_components(Z), np.arange(1_600))
    is_tried = np.isin(np.arange(1_600), blocks[::4])
    errors = np.sin(Z[:, 0]) + ~is_tried * np.random.default_rng(0).normal(0, noise, 1_600)
    short = Radial(None, np.ones(1), np.ones(1))
    found = local._fit(Z, errors, np.full(1_600, 0.1), short, np.inf, ThreadPool(1))
    assert (found is not None) == is_kept


def test_held_out_values_are_those_of_a_fit_without_the_rows(monkeypatch):
    fits = []
    monkeypatch.setattr(GPRegressor, "_calibrate", lambda _, fit, *rest: fits.append(fit))
    monkeypatch.setattr(ThreadPool, "check", lambda _: None)  # the fit is used after its end
    model = GPRegressor(n_jobs=1, random_state=0).fit(X, AMOUNTS)
    (fit,), t = fits, model.warp_.latent(AMOUNTS)
    theirs = GaussianProcessRegressor(
        Learned(model.posterior_.prior), alpha=model.noise_, optimizer=None
    )
    for held, n_rows in (
        (fit.held_out([(np.arange(20, 120), np.arange(20))], True), 20),
        (fit.left_out(model.posterior_, 999), 1),
    ):
        mean, std = theirs.fit(X[n_rows:], t[n_rows:]).predict(X[:n_rows], return_std=True)
        np.testing.assert_allclose(held.means[:n_rows, 0], mean, atol=0.01)
        np.testing.assert_allclose(held.variances[:n_rows], std**2, atol=0.002)
