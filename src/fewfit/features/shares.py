"""Weighing groups of features, such as a text and the columns beside it, by the labels.

No fixed share serves both an informative text beside columns of noise and the reverse. So each
group's squared distances get the factor under which a Gaussian process finds a few hundred of the
labels most likely. That evidence needs no held-out rows, and a prior keeps the factors near 1.
"""

from copy import copy
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances

from fewfit.common.arrays import Floats, Indices
from fewfit.features.transform import Features, Transform

WEIGHING_ROWS, _LEAST_ROWS = 300, 10
_STEP, _MOST_STEPS = 4.0, 2  # at a sixteenth, a group of noise costs under a point of accuracy
_STEP_PRICE = 1.0  # in log-likelihood, for the square of a group's steps
# The evidence is the best among these: γ times the mean squared distance, and the noise's share.
_WIDTHS, _NOISES = (0.25, 1.0, 4.0), (0.03, 0.3)
_FARTHEST = 100.0  # scaled values are cut here, so that a wild cell does not set the mean distance


def weighed(features: Features, rows: Indices, targets: Floats) -> Transform:
    """The features' transform, with its blocks weighed by the `targets` columns of these rows."""
    scaler = copy(features.transform.scaler_)
    scaled = scaler.apply(features.matrix[rows].astype(float))
    factors = _group_factors(scaled, scaler.blocks_, targets - targets.mean(axis=0))
    scaler.scale_ = scaler.scale_ / np.sqrt(factors)
    return replace(features.transform, scaler_=scaler)


def _group_factors(X: Floats, groups: Indices, targets: Floats) -> Floats:
    """For each feature of the scaled rows `X`, the factor for its squared differences."""
    names, codes = np.unique(groups, return_inverse=True)
    if len(X) < _LEAST_ROWS or not targets.any():
        return np.ones(len(groups))
    X = np.clip(X, -_FARTHEST, _FARTHEST)
    squared = np.array([euclidean_distances(X[:, groups == name], squared=True) for name in names])

    def merit(steps: Floats) -> float:
        prior = _STEP_PRICE * np.square(steps - steps.mean()).sum()
        return _evidence(np.tensordot(_STEP**steps, squared, 1), targets) - float(prior)

    steps = np.zeros(len(names))
    best = merit(steps)
    # Only ratios matter. The group of loose columns, if there is one, comes first and stays.
    for group, direction in product(range(1, len(names)), (1, -1)):
        while 0 <= direction * steps[group] < _MOST_STEPS:
            moved = steps + direction * (np.arange(len(names)) == group)
            if not (value := merit(moved)) > best:
                break
            steps, best = moved, value
    return _STEP ** steps[codes]


def _evidence(squared: Floats, targets: Floats) -> float:
    """The log-likelihood of the targets under the best of a few RBF kernels, at its best scale."""
    n, n_free = len(targets), max(1, targets.shape[1] - 1)  # centred indicators sum to zero
    values = []
    for width in _WIDTHS:
        kernel = np.exp(-width / max(squared.mean(), 1e-300) * squared)
        for noise in _NOISES:
            factor = linalg.cholesky(kernel + noise * min(width, 1) * np.eye(n), lower=True)
            misfit = np.square(linalg.solve_triangular(factor, targets, lower=True)).sum()
            values.append(-n_free * (n / 2 * np.log(misfit) + np.log(factor.diagonal()).sum()))
    return float(max(values))
