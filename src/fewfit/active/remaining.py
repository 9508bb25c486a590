"""How many rows of a class are still to be found.

Labels gathered by a search are no random sample, but they do show how the class thins out down the
ranking. Many curves of the class's rate against rank are drawn from a prior, weighed by how well
each explains the labels, and summed over the unlabelled rows. The prior's constants were set on
replays of searches, so that the range holds about nine times in ten.
"""

import math
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr, ndtri

from fewfit.common.arrays import Floats

_CURVES = 8_192
_BAND, _LOWEST = 0.25, -2.0  # of the ranks' normal scores
_SHARE_LOG_ODDS, _SHARE_SPREAD, _MOST_LOG_ODDS = -3.0, 2.5, 3.0  # of the class in the pool
_SLOPE, _LOWEST_PEAK = 2.5, 0.2
_STRAY_ODDS, _STRAY_SPREAD, _STRAY_SLOPE = 1.0, 1.2, 0.2
# No curve is exactly right, so a label counts for less than one, and many for only so many.
_LABEL_WEIGHT, _MOST_EVIDENCE = 0.77, 25
_TAIL, _COUNTING_ERRORS = 0.05, 1.5
_LONE_TAIL, _LEAST_LONE = 0.01, 3  # for a lower end alone, which rests more on the prior
_WIDEST, _FEW = 8, 10  # a range says something if high ≤ 8 × low + the rows found, or a few


class Remaining(float):
    """A best guess at a number of rows, with the range from `low` to `high` that should hold it.

    `high` is None while only the lower end can be told.
    """

    low: int
    high: int | None

    def __new__(cls, guess: float, low: int = 0, high: int | None = 0) -> Self:
        remaining = super().__new__(cls, guess)
        remaining.low, remaining.high = low, high
        return remaining


class _Bands(NamedTuple):
    """The pool, cut by rank."""

    scores: Floats  # the mean normal score of each band's ranks
    found: Floats
    others: Floats
    unlabelled: Floats


def estimate_remaining(
    held_out: Floats, is_wanted: NDArray[np.bool_], sample: Floats, n_unlabelled: int
) -> Remaining | None:
    """From a ranking's log odds: `held_out` for the labelled rows, and a `sample` of the others."""
    bands, found = _bands(held_out, is_wanted, sample, n_unlabelled), int(is_wanted.sum())
    rates, log_prior = _curves(found, len(held_out) + n_unlabelled, bands.scores)
    log_weights = log_prior + _log_likelihoods(rates, bands)
    least, low, guess, high = np.quantile(
        rates @ bands.unlabelled,
        [_LONE_TAIL, _TAIL, 0.5, 1 - _TAIL],
        weights=np.exp(log_weights - log_weights.max()),
        method="inverted_cdf",
    )
    # Ranks do not show a gap after which the class stops short, but the log odds do. Squares
    # leave out the many small chances, which the ranking's model knows least about.
    chances = expit(sample)
    low = _widened(min(low, n_unlabelled * np.mean(chances)), up=False)
    least = _widened(min(least, n_unlabelled * np.mean(chances**2)), up=False)
    high = min(_widened(high, up=True), n_unlabelled)
    if high <= _WIDEST * low + max(found, _FEW):
        return Remaining(guess, low, high)
    return Remaining(guess, least, None) if least >= _LEAST_LONE else None


def _bands(
    held_out: Floats, is_wanted: NDArray[np.bool_], sample: Floats, n_unlabelled: int
) -> _Bands:
    order = np.argsort(-np.append(held_out, sample), kind="stable")
    kinds = np.append(np.where(is_wanted, 0, 1), np.full(len(sample), 2))[order]
    weights = np.where(kinds == 2, n_unlabelled / len(sample), 1.0)
    scores = -ndtri((np.cumsum(weights) - weights / 2) / weights.sum())
    _, bands = np.unique(np.maximum(scores, _LOWEST) // _BAND, return_inverse=True)
    means = np.bincount(bands, weights * scores) / np.bincount(bands, weights)
    counts = (np.bincount(bands, weights * (kinds == kind)).astype(float) for kind in range(3))
    return _Bands(means, *counts)


def _curves(found: int, n_rows: int, scores: Floats) -> tuple[Floats, Floats]:
    """Curves × bands: the rate of the class. And the logarithm of each curve's prior weight.

    Most of the class rises with the normal score along a probit, to a peak below 1. The rest are
    strays, which the ranking hardly tells from other rows. A steeper ranking tends to have fewer.
    """
    size, steepness, straying, purity, _ = _draws()
    least = logit(0.7 * found / n_rows)
    log_odds = least + (_MOST_LOG_ODDS - least) * size**2  # dense near "all have been found"
    share, slope = expit(log_odds), _SLOPE * np.exp(ndtri(steepness))
    strays = expit(np.log(_STRAY_ODDS / slope**0.6) + _STRAY_SPREAD * ndtri(straying)) * (1 - share)
    peak = 1 - (1 - _LOWEST_PEAK) * purity * (1 - share)

    def probit(mean: Floats, slope: Floats | float) -> Floats:
        return ndtr(ndtri(mean) * np.hypot(1, slope) + slope * scores)

    ranked = peak * probit(share * (1 - strays) / peak, slope)
    rates = 1 - (1 - ranked) * (1 - probit(share * strays, _STRAY_SLOPE))
    log_prior = np.log(size) - ((log_odds - _SHARE_LOG_ODDS) / _SHARE_SPREAD) ** 2 / 2
    return rates, log_prior[:, 0]


def _log_likelihoods(rates: Floats, bands: _Bands) -> Floats:
    """Some of the rows found, nobody knows which, are examples that the search began with. They
    were labelled because they are of the class, and so say nothing of how common it is."""
    labelled, found = bands.found + bands.others, bands.found.sum()
    n_examples = (found + 1) ** _draws()[-1] - 0.5
    members = rates * (labelled + bands.unlabelled)
    examples = n_examples * members / members.sum(axis=1, keepdims=True)
    misses = (1 - np.minimum(examples / np.maximum(labelled, 1), 0.95)) * (1 - rates)
    misses = np.clip(misses, 1e-9, 1 - 1e-9)
    weight = min(_LABEL_WEIGHT, _MOST_EVIDENCE / max(min(found, bands.others.sum()), 1))
    return weight * (np.log1p(-misses) @ bands.found + np.log(misses) @ bands.others)


@cache
def _draws() -> Floats:
    """Five columns of evenly spread numbers between 0 and 1: a Kronecker sequence."""
    steps = np.sqrt([2, 3, 5, 7, 11])
    return np.modf(np.outer(steps, np.arange(1, _CURVES + 1)))[0][..., None]


def _widened(expected: float, up: bool) -> int:
    """An expected count, moved out by the chance in a count, and on to two significant digits."""
    count = max(expected + (1 if up else -1) * _COUNTING_ERRORS * expected**0.5, 0)
    unit = 10 ** max(len(str(int(count))) - 2, 0)
    return unit * (math.ceil if up else math.floor)(count / unit)
