"""The evidence, log p(labels | kernel), and its gradient.

For amounts it is exact. For a class against the rest it is Laplace's approximation, as in chapters
3 and 5 of Rasmussen and Williams, *Gaussian Processes for Machine Learning*.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fewfit.common.arrays import Floats
from fewfit.gp import linalg
from fewfit.gp.covariance import Covariance
from fewfit.gp.logistic_mode import climb

_LEAST_CURVATURE = 1e-6


class Evidence(NamedTuple):
    value: float
    sensitivity: Floats  # twice the derivative by each entry of the kernel matrix K
    coefficients: Floats  # a, where K·a is the posterior's mode
    by_log_noise: float = 0.0


class Gradient(NamedTuple):
    """The evidence, and its derivatives by the logarithms of the hyperparameters."""

    evidence: Evidence
    by_weights: Floats  # a coordinate's weight multiplies its squared differences
    by_amplitudes: Floats


def gradient(Z: Floats, covariance: Covariance, evidence: Callable[[Floats], Evidence]) -> Gradient:
    """`evidence` of the kernel matrix of the rows Z, carried back to the hyperparameters."""
    terms = covariance.terms(Z, Z)
    found = evidence(sum(terms[1:], terms[0] + covariance.bias))
    ones, by_amplitudes = np.ones(len(Z), Z.dtype), []
    for term in terms:
        term *= found.sensitivity
        by_amplitudes.append((term @ ones).sum(dtype=np.float64) / 2)
    first, *gammas = covariance.gammas.tolist()
    M = sum((gamma / first * term for gamma, term in zip(gammas, terms[1:], strict=True)), terms[0])
    # ∂K/∂log wₖ = -Σ γ·term·(zᵢₖ - zⱼₖ)², and the square expands into two products.
    by_weights = np.einsum("ik,ik->k", Z, M @ Z - (M @ ones)[:, None] * Z)
    return Gradient(found, first * by_weights.astype(np.float64), np.array(by_amplitudes))


def gaussian_evidence(y: Floats, noises: Floats, K: Floats) -> Evidence:
    """For amounts y that are the latent function plus noise of these variances. K is lost."""
    inverse, log_determinant = linalg.invert(linalg.add_to_diagonal(K, noises))
    a = inverse @ y.astype(K.dtype)
    value = -(a @ y + log_determinant + len(y) * np.log(2 * np.pi)) / 2
    sensitivity = linalg.product_minus(a[:, None], a[None], inverse)
    return Evidence(float(value), sensitivity, a, float(sensitivity.diagonal() @ noises / 2))


def logistic_evidence(
    y: Floats, weights: Floats, mean: float, start: Floats | None, tolerance: float, K: Floats
) -> Evidence:
    """For labels y of 0 and 1, whose log odds are `mean` plus the latent function. K is lost.

    The mode is sought from the coefficients `start`, until the steps gain under `tolerance`.
    """
    y, weights = y.astype(K.dtype), weights.astype(K.dtype)
    a = np.zeros(len(y), K.dtype) if start is None else start.astype(K.dtype)
    climb(K, y, weights, mean, a, tolerance)
    f = K @ a
    p = expit(f + mean)
    height = weights @ (y * (f + mean) - np.logaddexp(0, f + mean)) - a @ f / 2

    W = weights * np.maximum(p * (1 - p), _LEAST_CURVATURE)
    R, log_determinant = linalg.invert(linalg.add_to_diagonal(K, 1 / W))
    a += R @ ((weights * (y - p) - a) / W)  # one Newton step, which the inverse makes free
    # The mode moves with K, and W with the mode: `pull` is the evidence's derivative by the mode.
    pull = (R.diagonal() / W - 1) * (1 - 2 * p) / 2
    u = R @ (pull / W)
    sensitivity = linalg.product_minus(np.column_stack([a + u, a]), np.array([a, u]), R)
    return Evidence(float(height - (log_determinant + np.log(W).sum()) / 2), sensitivity, a)
