"""Which rows have large errors: a gamma regression on ramps of the prediction and the features."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.gp.ramps import Ramps
from fewfit.gp.relevance import relevance
from fewfit.gp.ridge import fit_ridge, standardised
from fewfit.gp.rows import dense_columns, is_wide_sparse

_FEATURES, _CUTS = 12, np.array([0.01, 0.25, 0.5, 0.75, 0.99])
_LEAST_SIZE = 0.2  # of the median error, added to each so that a lucky hit counts for little
_GAMMA_STEPS, _LARGEST_RATIO = 2, 5.0
_FEWEST_ROWS = 30


def fit_sizes(
    X: Matrix, t: Floats, knots: Floats, sizes: Floats, folds: Indices | None
) -> tuple[Floats, Ramps | None, Floats]:
    """The log size of errors: at the knots of t, and by the features. Also each row's, had
    it been left out, or with `folds` its whole fold."""
    if len(t) < _FEWEST_ROWS or not sizes.any():
        return np.zeros(len(knots)), None, np.zeros(len(t))
    targets = np.log(sizes + _LEAST_SIZE * (np.median(sizes) or sizes.mean()))[:, None]
    features, lows, highs = _ramps(X, targets)
    by_t = (t[:, None].clip(knots[:-1], knots[1:]) - knots[:-1]) / np.diff(knots)
    by_x = (dense_columns(X, features).clip(lows, highs) - lows) / (highs - lows)
    design = np.hstack([by_t, by_x])
    centre = design.mean(axis=0)
    design -= centre
    for _ in range(1 + _GAMMA_STEPS):  # the first, on logarithms, is biased by the floor
        slopes, left_out = _regression(design, targets - targets.mean(), folds)
        ratios = sizes / np.exp(left_out)
        targets = (left_out + np.minimum(ratios / ratios.mean(), _LARGEST_RATIO))[:, None]
    of_t, of_x = np.split(slopes, [len(knots) - 1])
    projection = sparse.csr_array((of_x / (highs - lows))[None].astype(np.float32))
    by_feature = Ramps(features, lows, highs, projection, np.array([centre @ slopes], np.float32))
    return np.append(0, np.cumsum(of_t)), by_feature, left_out


def _regression(design: Floats, targets: Floats, folds: Indices | None) -> tuple[Floats, Floats]:
    """The slopes, and each row's value from the others. Folds shrink what holds only in one."""
    ridge = fit_ridge(design, targets)
    if folds is None:
        return ridge.slopes[:, 0], (targets - ridge.errors)[:, 0]
    left_out = np.zeros(len(design))
    for is_held in (folds == fold for fold in np.unique(folds) if (folds != fold).any()):
        others = (own[~is_held] - own[~is_held].mean(axis=0) for own in (design, targets))
        left_out[is_held] = design[is_held] @ fit_ridge(*others).slopes[:, 0]
    trust = np.clip(left_out @ targets[:, 0] / (left_out @ left_out + 1e-300), 0, 1)
    return trust * ridge.slopes[:, 0], trust * left_out


def _ramps(X: Matrix, targets: Floats) -> tuple[Indices, Any, Any]:
    """Between the quartiles of the features that pass the screen; or else a flat one."""
    ramps = []
    if not is_wide_sparse(X):
        chances = relevance(dense_columns(X, slice(None)), standardised(targets))
        for feature in np.argsort(-chances, kind="stable")[: min(_FEATURES, (chances > 0.5).sum())]:
            values = dense_columns(X, feature[None])[:, 0]
            cuts = np.unique(np.quantile(values, _CUTS, method="nearest"))
            cuts = cuts if len(cuts) > 1 else np.unique([values.min(), values.max()])
            ramps += [(feature, low, high) for low, high in pairwise(cuts)]
    features, lows, highs = map(np.array, zip(*ramps or [(0, 1e30, 2e30)], strict=True))
    return features, lows, highs
