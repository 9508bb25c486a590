"""Weighing groups of features, such as a text and the columns beside it, by the labels.

No fixed share serves both an informative text beside columns of noise and the reverse. So each
group's squared distances get the factor under which a Gaussian process finds a few hundred of the
labels most likely. That evidence needs no held-out rows, and a prior keeps the factors near 1.
"""

from itertools import product

import numpy as np
from scipy import linalg, stats
from sklearn.metrics.pairwise import euclidean_distances

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import UNLABELLED

_MOST_ROWS, _LEAST_ROWS = 300, 10
_MOST_CLASSES = 30  # so that the sampled rows have others of their class to be near
_STEP, _MOST_STEPS = 4.0, 2  # at a sixteenth, a group of noise costs under a point of accuracy
_STEP_PRICE = 1.0  # in log-likelihood, for the square of a group's steps
# The evidence is the best among these: γ times the mean squared distance, and the noise's share.
_WIDTHS, _NOISES = (0.25, 1.0, 4.0), (0.03, 0.3)
_FARTHEST = 100.0  # scaled values are cut here, so that a wild cell does not set the mean distance


def labelled_sample(y: Floats | Indices) -> tuple[Indices, Floats]:
    """A few hundred labelled rows, as many of each class, and their centred targets as columns.

    Integers are class codes, with -1 for no label. Floats are amounts, with NaN for none.
    """
    rng, is_amount = np.random.default_rng(0), y.dtype.kind == "f"
    rows = rng.permutation(np.flatnonzero(~np.isnan(y) if is_amount else y != UNLABELLED))
    if is_amount:
        rows = rows[:_MOST_ROWS]
        targets = stats.rankdata(y[rows])[:, None]
    else:
        counts = np.bincount(y[rows])
        commonest = np.argsort(-counts, kind="stable")[
            : min(_MOST_CLASSES, np.count_nonzero(counts))
        ]
        members = [rows[y[rows] == code][:_MOST_ROWS] for code in commonest] or [rows]
        turns = np.concatenate([np.arange(len(own)) for own in members])
        rows = np.concatenate(members)[np.argsort(turns, kind="stable")[:_MOST_ROWS]]
        targets = (y[rows, None] == commonest).astype(float)
    return rows, targets - targets.sum(axis=0) / max(len(rows), 1)


def group_factors(X: Floats, groups: Indices, targets: Floats) -> Floats:
    """For each feature of the scaled rows `X`, the factor for its squared differences."""
    names, codes = np.unique(groups, return_inverse=True)
    if len(X) < _LEAST_ROWS or not targets.any():
        return np.ones(len(groups))
    X = np.clip(X.astype(np.float64), -_FARTHEST, _FARTHEST)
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
