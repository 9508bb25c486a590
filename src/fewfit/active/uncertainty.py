"""How uncertain the labels so far leave each row. Everything here needs two known classes."""

import math
from functools import partial
from typing import Any

import numpy as np

from fewfit.active.state import PoolState
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.compute.nearest import Found
from fewfit.compute.threads import ThreadPool

_CONSISTENCY_ROWS = 1024  # labelled rows that are checked: enough for an error within 0.02


def most_uncertain(state: PoolState, count: int, threads: ThreadPool) -> Indices:
    """The open rows with the smallest gap between their two likeliest classes, smallest first."""
    if not len(rows := np.flatnonzero(state.is_open)):
        return rows
    gaps = (
        _vote_gaps(state, rows, threads)
        if state.settings.estimator is None
        else _score_gaps(state, rows)
    )
    count = min(count, len(rows))
    in_the_running = gaps <= np.partition(gaps, count - 1)[count - 1]
    rows, gaps = rows[in_the_running], gaps[in_the_running]
    # Votes are coarse, and with one voter all gaps are equal: distances settle the ties.
    return rows[np.lexsort((-_distance_ratios(state, rows, threads), gaps))[:count]]


def uncertainties(state: PoolState, rows: Indices, threads: ThreadPool) -> Floats:
    """From 0, for a row whose class is plain, to 1, for a row on the border."""
    if state.settings.estimator is None:
        return _distance_ratios(state, rows, threads)
    return by_rank(_score_gaps(state, rows))


def by_rank(gaps: Floats) -> Floats:
    """Gaps as uncertainties. Models score on scales of their own, so only the order is used."""
    return 1 - np.searchsorted(np.sort(gaps), gaps) / len(gaps)


def top_two_gaps(model: Any, X: Matrix) -> Floats:
    """A fitted classifier's score for each row's leading class, less that for its second."""
    score = model.predict_proba if hasattr(model, "predict_proba") else model.decision_function
    scores = np.asarray(score(X))
    if scores.ndim == 1:
        return np.abs(scores)
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return first - second


def label_consistency(state: PoolState, threads: ThreadPool) -> float:
    """1 - the leave-one-out error of 1-NN over that of guessing, and at least 0."""
    labelled = state.labelled()
    rows = labelled[:: math.ceil(len(labelled) / _CONSISTENCY_ROWS)]
    found = Found.empty(len(rows), 2)
    state.nearest_covered.search(rows, labelled, found, threads)
    nearest_other = np.where(found.ids[:, 0] == rows, found.ids[:, 1], found.ids[:, 0])
    error = np.mean(state.codes[nearest_other] != state.codes[rows])
    chance_error = 1 - np.sum((np.bincount(state.codes[labelled]) / len(labelled)) ** 2)
    return max(0.0, float(1 - error / chance_error))


def _distance_ratios(state: PoolState, rows: Indices, threads: ThreadPool) -> Floats:
    """The distance to the nearest class over the distance to the second nearest."""
    nearest, second = state.nearest_classes(rows, threads).squared.T
    return np.sqrt(np.divide(nearest, second, out=np.zeros(len(rows)), where=second > 0))


def _vote_gaps(state: PoolState, rows: Indices, threads: ThreadPool) -> Floats:
    """The votes for each row's leading class, less those for its second."""
    ids = state.voters(rows, threads).ids[:, : len(state.labelled())]
    voters = np.ascontiguousarray(state.codes[ids].T, np.int32)
    # Here and below, a line is a voter and a column is a row.
    support = np.array([(voters == voter).sum(axis=0, dtype=np.int32) for voter in voters])
    top = support.max(axis=0)
    winner = np.where(support == top, voters, UNLABELLED).max(axis=0)
    return top - np.where(voters == winner, 0, support).max(axis=0)


def _score_gaps(state: PoolState, rows: Indices) -> Floats:
    gaps = partial(top_two_gaps, state.fitted_estimator)
    return state.in_chunks(rows, gaps, as_given=True)
