from functools import partial

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from fewfit.gp.coordinates import first_coordinates
from fewfit.gp.covariance import Covariance
from fewfit.gp.evidence import gaussian_evidence, gradient, logistic_evidence
from fewfit.gp.prior import Parametrisation, Prior

rng = np.random.default_rng(0)
X = np.c_[rng.normal(size=(40, 4)), rng.random(40) < 0.3]
AMOUNTS = np.sin(2 * X[:, 0]) + X[:, 4] + 0.3 * rng.normal(size=40)
WEIGHTS = rng.uniform(0.5, 2, 40)
COVARIANCE = Covariance(np.array([3.0, 0.5]), np.array([0.2, 2.0]), 4.0)


def of_classes(_noise, weights=WEIGHTS, mean=-0.7):
    return partial(logistic_evidence, AMOUNTS > 0.8, weights, mean, None, 1e-18)


def of_amounts(noise, weights=WEIGHTS):
    return partial(gaussian_evidence, AMOUNTS, noise / weights)


@pytest.mark.parametrize("evidence", [of_classes, of_amounts])
def test_the_gradient_matches_finite_differences(evidence):
    coordinates = first_coordinates(X, np.array([0, 1, 2, 3, 1]), np.array([-1, -1, 0, 0, -1]))
    Z = coordinates.ramps.transform(X).astype(float)
    prior = Prior(COVARIANCE, 1.0, 0.7, 0.9, 0.3, noise=0.2, noise_spread=1.0)
    parametrisation = Parametrisation(coordinates, prior)

    def at(theta):
        weights, covariance, noise = parametrisation.at(theta)
        return gradient(Z * np.sqrt(weights), covariance, evidence(noise))

    theta = np.random.default_rng(1).normal(size=parametrisation.size)
    differences = [
        (at(theta + step).evidence.value - at(theta - step).evidence.value) / 2e-5
        for step in 1e-5 * np.eye(len(theta))
    ]
    np.testing.assert_allclose(parametrisation.by_theta(at(theta)), differences, atol=1e-6)


def test_the_evidence_is_scikit_learns():
    kernel = 3.0 * RBF(0.4**-0.5) + 0.5 * RBF(0.5) + ConstantKernel(4.0)
    classifier = GaussianProcessClassifier(kernel, optimizer=None).fit(X, AMOUNTS > 0.8)
    ours = gradient(X, COVARIANCE, of_classes(None, np.ones(40), 0.0)).evidence
    assert ours.value == pytest.approx(classifier.log_marginal_likelihood_value_)
    regressor = GaussianProcessRegressor(kernel, alpha=0.2 / WEIGHTS, optimizer=None)
    ours = gradient(X, COVARIANCE, of_amounts(0.2)).evidence
    assert ours.value == pytest.approx(regressor.fit(X, AMOUNTS).log_marginal_likelihood_value_)
