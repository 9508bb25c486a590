"""Rows that may be of a class in some way that its known examples do not show.

A model of two or three examples seizes on whatever they share, and the rows that it then asks for
cannot correct it. So these come from a model that rules no feature out: a Bayesian logistic
regression, whose rows are taken by the upper confidence bound of their log odds.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.scaling import Scaler

_PRIOR_PRECISION = 4.0  # of a standardised feature's slope
_FARTHEST = 6.0  # standard deviations: a rare class is often in a tail, but so is a typing error
_OPTIMISM = 2.0  # standard deviations of the log odds
_PICK_NOISE = 2.0  # the variance with which a pick counts as observed, so that the next differs
_SCALED_ROWS = 2_000


def most_promising(X: Floats, y: NDArray[np.bool_], candidates: Floats, count: int) -> Indices:
    """The places of `count` candidates, given rows X of which `y` marks those of the class."""
    scaler = Scaler(scale=True).fit(candidates[:: 1 + len(candidates) // _SCALED_ROWS])
    X, candidates = (np.clip(scaler.apply(rows), -_FARTHEST, _FARTHEST) for rows in (X, candidates))
    line = LogisticRegression(C=1 / _PRIOR_PRECISION, solver="newton-cholesky")
    chances = expit(line.fit(X.astype(np.float64), y).decision_function(X))
    log_odds, weights = line.decision_function(candidates), chances * (1 - chances)
    middle = np.average(X, axis=0, weights=weights)  # about which the intercept is independent
    precision = ((X - middle).T * weights) @ (X - middle) + _PRIOR_PRECISION * np.eye(X.shape[1])
    covariance = linalg.inv(precision).astype(np.float32)
    candidates = (candidates - middle).astype(np.float32)
    variances = np.einsum("ij,ij->i", candidates @ covariance, candidates)
    picks = np.empty(count, np.int64)
    for number in range(count):
        picks[number] = pick = np.argmax(log_odds + _OPTIMISM * np.sqrt(np.maximum(variances, 0)))
        shared = covariance @ candidates[pick]
        shared /= np.sqrt(_PICK_NOISE + shared @ candidates[pick])
        covariance -= np.outer(shared, shared)
        variances -= (candidates @ shared) ** 2
        log_odds[pick] = -np.inf
    return picks
