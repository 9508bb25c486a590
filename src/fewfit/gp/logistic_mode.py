"""The posterior's mode for a batch of two classes, by nonlinear conjugate gradients.

The latent values are f = K·a. With K as the preconditioner a step needs one product with K, and
all the steps together cost less than the one factorisation that a Newton step would.
"""

import math

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.jit import summing

_MOST_STEPS, _LINE_STEPS = 300, 8
_LONGEST_MOVE = 2.0  # in log odds: over a longer one the curvature changes too much to trust


@summing
def climb(K: Floats, y: Floats, weights: Floats, mean: float, a: Floats, tolerance: float) -> None:
    """Raise Σ weight · log p(y | f + mean) - ½ aᵀf, until the steps gain under `tolerance`."""
    n = len(a)
    f, residual, pushed = np.empty_like(a), np.empty_like(a), np.zeros_like(a)
    direction, moved = np.zeros_like(a), np.zeros_like(a)  # moved = K · direction
    _multiply(K, a, f)
    last_norm, recent_gain = math.inf, 0.0
    for _ in range(_MOST_STEPS):
        overlap = norm = 0.0
        for i in range(n):
            residual[i] = weights[i] * (y[i] - _logistic(f[i] + mean)) - a[i]
            overlap += residual[i] * pushed[i]
        _multiply(K, residual, pushed)
        for i in range(n):
            norm += residual[i] * pushed[i]
        if norm <= 0:
            return
        memory, last_norm = max(0.0, (norm - overlap) / last_norm), norm  # Polak and Ribière's
        for i in range(n):
            direction[i] = residual[i] + memory * direction[i]
            moved[i] = pushed[i] + memory * moved[i]
        for _ in range(_LINE_STEPS):
            slope = curvature = 0.0
            reach = 1e-300
            for i in range(n):
                p = _logistic(f[i] + mean)
                slope += moved[i] * (weights[i] * (y[i] - p) - a[i])
                curvature += moved[i] * (weights[i] * p * (1 - p) * moved[i] + direction[i])
                reach = max(reach, abs(moved[i]))
            limit = _LONGEST_MOVE / reach
            length = min(max(slope / max(curvature, 1e-300), -limit), limit)
            for i in range(n):
                a[i] += length * direction[i]
                f[i] += length * moved[i]
            recent_gain += length * slope / 2
            if abs(length) < limit / 4:
                break
        if recent_gain < tolerance:
            return
        recent_gain /= 2


@summing
def _multiply(K: Floats, x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        total = x.dtype.type(0)
        for j in range(len(x)):
            total += K[i, j] * x[j]
        out[i] = total


@summing
def _logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
