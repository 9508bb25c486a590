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

_NEWTON_STEPS = 30
_HALVINGS = 10


class Evidence(NamedTuple):
    value: float
    sensitivity: Floats  # twice the derivative by each entry of the kernel matrix K
    mode: Floats  # the latent values at the posterior's peak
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
    by_amplitudes = np.empty(len(terms))
    for at, (term, gamma) in enumerate(zip(terms, covariance.gammas.tolist(), strict=True)):
        term *= found.sensitivity
        by_amplitudes[at] = term.sum(axis=0).sum(dtype=np.float64) / 2
        term *= gamma
    # ∂K/∂log wₖ = -Σ γ·term·(zᵢₖ - zⱼₖ)², and the square expands into two products.
    M = sum(terms[1:], terms[0])
    by_weights = np.einsum("ik,ik->k", Z, M @ Z - M.sum(axis=0)[:, None] * Z)
    return Gradient(found, by_weights.astype(np.float64), by_amplitudes)


def gaussian_evidence(y: Floats, noises: Floats, K: Floats) -> Evidence:
    """For amounts y that are the latent function plus noise of these variances. K is lost."""
    L = linalg.cholesky(linalg.add_to_diagonal(K, noises))
    a = linalg.cholesky_solve(L, y)
    value = -(a @ y) / 2 - np.log(L.diagonal()).sum() - len(y) / 2 * np.log(2 * np.pi)
    sensitivity = np.outer(a, a)
    sensitivity -= linalg.cholesky_inverse(L)
    by_log_noise = float(sensitivity.diagonal() @ noises / 2)
    return Evidence(float(value), sensitivity, y - noises * a, by_log_noise)


def logistic_evidence(
    y: Floats, weights: Floats, mean: float, start: Floats | None, tolerance: float, K: Floats
) -> Evidence:
    """For labels y of 0 and 1, whose log odds are `mean` plus the latent function.

    Newton's method seeks the mode from the latent values `start`, until a step gains less than
    `tolerance`.
    """
    y, weights = y.astype(K.dtype), weights.astype(K.dtype)

    def log_posterior(a: Floats, f: Floats) -> float:
        return float(weights @ (y * (f + mean) - np.logaddexp(0, f + mean)) - a @ f / 2)

    a = f = np.zeros(len(y), K.dtype)
    height, around = log_posterior(a, f), f if start is None else start
    for _ in range(_NEWTON_STEPS):
        p = expit(around + mean)
        W = weights * np.maximum(p * (1 - p), 1e-7)
        root = np.sqrt(W)
        B = K * root
        B *= root[:, None]
        L = linalg.cholesky(linalg.add_to_diagonal(B, 1.0))
        b = W * around + weights * (y - p)
        new_a = b - root * linalg.cholesky_solve(L, root * (K @ b))
        new_f = K @ new_a
        moved = new_f - around
        gain = float(W @ moved**2) / 2
        for _ in range(_HALVINGS):
            if (new_height := log_posterior(new_a, new_f)) >= height - tolerance:
                break
            new_a, new_f = (a + new_a) / 2, (f + new_f) / 2
        a, f, height = new_a, new_f, new_height
        around = f
        if gain < tolerance:
            break

    R = linalg.cholesky_inverse(L)
    # The mode moves with K, and W with the mode: `pull` is the evidence's derivative by the mode.
    pull = (R.diagonal() - 1) * (1 - 2 * p) / 2
    R *= root
    R *= root[:, None]  # now (K + W⁻¹)⁻¹
    u = pull - R @ (K @ pull)
    sensitivity = np.array([a + u, a]).T @ np.array([a, u])
    sensitivity -= R
    return Evidence(height - float(np.log(L.diagonal()).sum()), sensitivity, f)
