import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from fewfit.gp import defaults
from fewfit.gp.coordinates import FeatureLayout
from fewfit.gp.covariance import Covariance
from fewfit.gp.effects import Categories, Effects
from fewfit.gp.evidence import laplace
from fewfit.gp.learning import gradient
from fewfit.gp.likelihoods import Logistic, Normal
from fewfit.gp.prior import Loadings
from fewfit.gp.ridge import standardised

rng = np.random.default_rng(0)
X = np.c_[rng.normal(size=(40, 4)), rng.random(40) < 0.3]
AMOUNTS = np.sin(2 * X[:, 0]) + X[:, 4] + 0.3 * rng.normal(size=40)
WEIGHTS = rng.uniform(0.5, 2, 40)
X[:, 3] = np.arange(40) % 7
LAYOUT = FeatureLayout(None, np.array([0, 1, 2, 3, 1]), np.array([-1, -1, 0, 0, -1]))
LINE = X[:, :1] + AMOUNTS[:, None]
FOUND = defaults.default_prior(defaults.AMOUNTS, X, standardised(LINE), LAYOUT, rng)
TERMS = [*FOUND.covariance.terms, Effects(Categories.of(X, np.array([3, 4])), np.array([0.3, 0.1]))]
PRIOR = FOUND._replace(
    covariance=Covariance(TERMS, 1.0), loadings=[*FOUND.loadings, Loadings.of((np.arange(2), 0.5))]
)
POINTS = PRIOR.covariance.points(X).precise()


def of_classes(_noise, K, weights=WEIGHTS, mean=-0.7):
    return laplace(Logistic(tolerance=1e-18), AMOUNTS > 0.8, weights, mean, np.zeros(40), K)


def of_amounts(noise, K):
    found = laplace(Normal(noise), AMOUNTS, WEIGHTS, 0.0, np.zeros(40), K)
    return found._replace(value=found.value - np.log(2 * np.pi * noise / WEIGHTS).sum() / 2)


@pytest.mark.parametrize("evidence", [of_classes, of_amounts])
def test_the_gradient_matches_finite_differences(evidence):
    assert [type(term).__name__ for term in TERMS] == ["Radial", "Linear", "Effects"]

    def at(theta):
        return gradient(POINTS, PRIOR, theta, evidence)

    theta = np.random.default_rng(1).normal(size=PRIOR.size)
    theta[-1] *= evidence is of_amounts
    steps = 1e-5 * np.eye(len(theta))[: None if evidence is of_amounts else -1]
    differences = [(at(theta + step)[0] - at(theta - step)[0]) / 2e-5 for step in steps]
    np.testing.assert_allclose(at(theta)[1][: len(steps)], differences, atol=1e-6)


def test_the_evidence_is_scikit_learns():
    radial = PRIOR.covariance.terms[0]
    Z, K = POINTS.arrays[0], radial.matrix(POINTS.arrays[0], POINTS.arrays[0]) + 4.0
    pairs = zip(radial.amplitudes, radial.gammas, strict=True)
    kernel = sum((a * RBF((2 * gamma) ** -0.5) for a, gamma in pairs), ConstantKernel(4.0))
    classifier = GaussianProcessClassifier(kernel, optimizer=None).fit(Z, AMOUNTS > 0.8)
    ours = of_classes(None, K.copy(), np.ones(40), 0.0)
    assert ours.value == pytest.approx(classifier.log_marginal_likelihood_value_)
    regressor = GaussianProcessRegressor(kernel, alpha=0.2 / WEIGHTS, optimizer=None)
    ours = of_amounts(0.2, K).value
    assert ours == pytest.approx(regressor.fit(Z, AMOUNTS).log_marginal_likelihood_value_)
