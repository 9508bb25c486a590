"""The evidence, log p(labels | covariance), by Laplace's approximation, for any likelihood.

For normal noise it is exact. See chapters 3 and 5 of Rasmussen and Williams, *Gaussian Processes
for Machine Learning*.
"""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.gp import linalg
from fewfit.gp.likelihoods import ScalarLikelihood

_LEAST_CURVATURE = 1e-6


class Evidence(NamedTuple):
    value: float  # without the constant that the likelihood leaves out of its losses
    sensitivity: Floats  # twice the derivative by each entry of the covariance matrix K
    coefficients: Floats  # a, where K·a is the posterior's mode
    by_log_noise: float  # the derivative by the logarithm of a factor on all rows' 1 / curvature


def laplace(
    likelihood: ScalarLikelihood, y: Floats, weights: Floats, mean: float, a: Floats, K: Floats
) -> Evidence:
    """For labels y of the latent values `mean` + K·a, whose mode is sought from a. K is lost."""
    y, weights, a = y.astype(K.dtype), weights.astype(K.dtype), a.astype(K.dtype)
    likelihood.approach_mode(K, y, weights, mean, a)
    f = (K @ a + mean)[:, None]
    losses, slopes = likelihood.losses(f, y)
    W = weights * np.maximum(likelihood.curvatures(f)[:, 0], _LEAST_CURVATURE).astype(K.dtype)
    height = -(weights @ losses) - a @ (f[:, 0] - mean) / 2
    R, log_determinant = linalg.invert(linalg.add_to_diagonal(K, 1 / W))

    # One Newton step, which the inverse makes free. It solves a normal likelihood exactly.
    uphill = -weights * slopes[:, 0] - a
    step = R @ (uphill / W)
    height += uphill.astype(np.float64) @ ((uphill - step) / W) / 2
    a += step

    # The mode moves with K, and W with the mode: `pull` is the evidence's derivative by the mode.
    pull = (R.diagonal() / W - 1) * likelihood.log_curvature_slopes(f)[:, 0] / 2
    u = R @ (pull / W)
    sensitivity = linalg.product_minus(np.column_stack([a + u, a]), np.array([a, u]), R)
    value = float(height - (log_determinant + np.log(W).sum()) / 2)
    return Evidence(value, sensitivity, a, float(sensitivity.diagonal() @ (1 / W) / 2))
