"""Telling wild values, such as 99999 among prices near 100, from a long tail.

In a tail of any weight, k·log(dₖ / dₖ₊₁) is about equally large for every k, where dₖ is the k-th
largest distance from the median (Rényi's representation; its mean is Hill's estimate). A wild value
stands beyond a far larger gap.
"""

import sys

import numpy as np

from fewfit.common.arrays import Floats, Matrix
from fewfit.gp.ridge import fit_ridge, standardised
from fewfit.gp.rows import dense_columns, is_wide_sparse

UNBOUNDED = -sys.float_info.max, sys.float_info.max  # a model file holds no infinity

_WILD_SHARE, _FEW_WILD = 0.02, 2  # at most the larger of these
_MEASURED_GAPS, _FEWEST_GAPS = 20, 4
_LEAST_RATIO, _SURE_RATIO = 3.0, 200.0  # a few rows make any tail look heavy, but not so heavy
_GAP_FACTOR = 7.0  # a tail's own gap is so many times the mean once in a thousand
_LEAST_REACH, _TAIL_REACH = 10.0, 4.0
_EXPLAINED_SHARE = 0.3
_JUDGED_ROWS, _JUDGED_FEATURES = 2_000, 512


def far_bounds(values: Floats) -> tuple[Floats, Floats, Floats]:
    """For each column: the least and the greatest value that is not wild, and how far from the
    middle a new value may lie before it counts as wild."""
    n, middle = len(values), np.median(values, axis=0)
    distances = np.abs(values - middle)
    most = max(int(_WILD_SHARE * n), _FEW_WILD)
    size = min(most + _MEASURED_GAPS, n // 3) + 1  # the rest is no tail
    top = -np.sort(np.partition(-distances, size - 1, axis=0)[:size], axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_ratios = np.log(top[:-1] / top[1:])
    is_known = np.isfinite(log_ratios)
    gaps = np.where(is_known, log_ratios, 0) * np.arange(1, len(top))[:, None]
    # For each k, the mean of the gaps after the k-th: the tail's weight.
    counts, sums = (
        np.cumsum(np.pad(a, [(0, 1), (0, 0)])[::-1], axis=0)[::-1] for a in (is_known, gaps)
    )
    tails = sums / np.maximum(counts, 1)
    is_gap = (gaps > _GAP_FACTOR * tails[1:]) & (log_ratios > np.log(_LEAST_RATIO))
    is_gap |= is_known & (log_ratios > np.log(_SURE_RATIO))
    is_gap &= (counts[1:] >= _FEWEST_GAPS) & (tails[1:] > 0)
    n_wild = (is_gap * np.arange(1, len(top))[:, None])[:most].max(axis=0, initial=0)
    each = np.arange(values.shape[1])
    tame = np.where(distances <= top[n_wild, each], values, middle)
    reaches = np.maximum(np.exp(_TAIL_REACH * tails[n_wild, each].clip(0, 3)), _LEAST_REACH)
    return tame.min(axis=0), tame.max(axis=0), reaches * top[n_wild, each]


def tame_amounts(X: Matrix, y: Floats) -> tuple[float, float]:
    """The bounds beyond which an amount is wild: it stands apart, and no column says why."""
    (low,), (high,), _ = far_bounds(y[:, None])
    wild, middle = np.flatnonzero((y < low) | (y > high)), np.median(y)
    if len(wild) and not is_wide_sparse(X):
        rows = np.append(wild, np.setdiff1d(np.arange(0, len(y), 1 + len(y) // _JUDGED_ROWS), wild))
        features = standardised(dense_columns(X[rows], slice(_JUDGED_FEATURES)))
        distances = (y[rows] - middle) / np.abs(y - middle).max()
        unexplained = 1 - _EXPLAINED_SHARE
        # One wild amount makes a ridge regression shrink to nothing, so try the others' line too.
        joint = fit_ridge(features, (distances - distances.mean())[:, None]).errors[: len(wild), 0]
        tame, own = features[len(wild) :], distances[len(wild) :]
        centre = tame.mean(axis=0)
        slopes = fit_ridge(tame - centre, (own - own.mean())[:, None]).slopes[:, 0]
        apart = distances[: len(wild)] - (features[: len(wild)] - centre) @ slopes
        errors = np.minimum(np.abs(joint), np.abs(apart))
        wild = wild[errors > unexplained * np.abs(distances[: len(wild)])]
    if not len(wild):
        return UNBOUNDED
    kept = np.delete(y, wild)
    below = y[wild].max(initial=UNBOUNDED[0], where=y[wild] < kept.min())
    above = y[wild].min(initial=UNBOUNDED[1], where=y[wild] > kept.max())
    return below / 2 + kept.min() / 2, above / 2 + kept.max() / 2
