"""From the pairs' decision values to class probabilities.

Pair (i, j) gives P(i | i or j) = σ(slope · f). One slope serves all pairs, so that it can be
fitted from few rows, and there is no offset, so that probabilities agree with the vote. Only where
weights have tilted the vote is there an offset, which undoes them.
"""

import numpy as np
from scipy.special import expit

from fewfit.common.arrays import Floats, Indices

# Weak Gaussian priors, in units of rows, that keep a fit on a handful of rows sensible.
USUAL_SLOPE, _SLOPE_PRIOR, _SHIFT_PRIOR = 3.0, 0.02, 0.5
_LEAST_SLOPE = 1e-3
_LEAST_PROBABILITY = 1e-12
_LEAST_TILT = 0.1  # log-odds: less is not worth parting `predict` from the arg-max


def own_pairs(n_classes: int) -> tuple[Indices, Floats]:
    """For each class, the pairs that it is in, and its sign in each."""
    first, second = np.triu_indices(n_classes, 1)
    pairs, signs = np.zeros((n_classes, n_classes), np.int64), np.ones((n_classes, n_classes))
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    signs[second, first] = -1
    rivals = ~np.eye(n_classes, dtype=bool)
    return pairs[rivals].reshape(n_classes, -1), signs[rivals].reshape(n_classes, -1)


def fit_sigmoid(margins: Floats, leanings: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and shift of P(correct) = σ(slope · (margin + shift · leaning)).

    `margins` are held-out decision values, signed so that positive is correct.
    """
    slope, offset = fit_platt(margins, leanings, weights)
    return slope, min(max(offset / slope, -1.0), 1.0)


def weight_tilts(class_weight: Floats) -> Floats:
    """For each pair, the log-ratio of its classes' weights; all zero if those are alike."""
    logs = np.log(np.where(class_weight > 0, class_weight, class_weight.max()))
    first, second = np.triu_indices(len(logs), 1)
    return (logs[first] - logs[second]) * (np.ptp(logs) > _LEAST_TILT)


def fit_platt(
    margins: Floats, leanings: Floats, weights: Floats, known: Floats | float = 0.0
) -> tuple[float, float]:
    """The slope and offset of P(correct) = σ(slope · margin + offset · leaning + known).

    This is weighted logistic regression by damped Newton steps, with Platt's smoothed target.
    Beside `known` log-odds there is no smoothing, which would spend the whole slope on them.
    """
    n = weights.sum() ** 2 / (weights**2).sum()
    weights, target = weights * (n / weights.sum()), 1.0 if np.any(known) else (n + 2) / (n + 4)
    slope = offset = 0.0
    products = np.stack([margins**2, margins * leanings, leanings**2])
    for _ in range(30):
        p = expit(slope * margins + offset * leanings + known)
        errors, bends = weights * (p - target), weights * p * (1 - p)
        # The gradient is (u, v) and the Hessian [[a, b], [b, c]].
        u = _SLOPE_PRIOR * (slope - USUAL_SLOPE) + (errors * margins).sum()
        v = _SHIFT_PRIOR * offset + (errors * leanings).sum()
        a, b, c = np.einsum("ki,i->k", products, bends) + np.array([_SLOPE_PRIOR, 0, _SHIFT_PRIOR])
        along, across = (c * u - b * v) / (a * c - b * b), (a * v - b * u) / (a * c - b * b)
        length = max(abs(along), abs(across))
        damping = max(1.0, length / (2 + abs(slope)))
        slope, offset = slope - along / damping, offset - across / damping
        if length < 0.02:
            break
    return max(float(slope), _LEAST_SLOPE), float(offset)


def probabilities(logits: Floats, predicted: Indices | None, n_classes: int) -> Floats:
    """Class probabilities from each pair's log-odds, with `predicted`, if any, as the arg-max."""
    if n_classes == 2:
        result = expit(np.hstack([logits, -logits]))
    else:
        result = _couple(np.clip(expit(logits), 1e-7, 1 - 1e-7), n_classes)
    if predicted is None:
        return result
    # In a close vote, coupling can favour another class: the two then trade places.
    rows, favoured = np.arange(len(result)), result.argmax(axis=1)
    top = result[rows, favoured]
    result[rows, favoured] = result[rows, predicted]
    result[rows, predicted] = top + _LEAST_PROBABILITY
    return result / result.sum(axis=1, keepdims=True)


def _couple(pairwise: Floats, n_classes: int) -> Floats:
    """Wu, Lin and Weng's second method: minimise Σ (rⱼᵢ pᵢ - rᵢⱼ pⱼ)² subject to Σ pᵢ = 1."""
    first, second = np.triu_indices(n_classes, 1)
    odds = np.zeros((len(pairwise), n_classes, n_classes))
    odds[:, first, second], odds[:, second, first] = pairwise, 1 - pairwise
    form = -odds * odds.transpose(0, 2, 1)
    form[:, np.arange(n_classes), np.arange(n_classes)] = (odds**2).sum(axis=1)
    # Adding (Σ pᵢ)² changes nothing under the constraint, and makes the form definite.
    result = np.linalg.solve(form + 1, np.ones((len(form), n_classes, 1)))[..., 0]
    result = np.maximum(result, _LEAST_PROBABILITY)
    return result / result.sum(axis=1, keepdims=True)
