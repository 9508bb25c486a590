"""Finding the rows of one class: the likeliest first, some that explore, and a few at random.

Labels gathered this way are nearly all of that class, and say nothing of the bulk of the pool. So
the model that ranks the rows also gets some random rows, *presumed* to be of other classes, as in
Cormack and Grossman's continuous active learning. It can then start from a single example.
"""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from fewfit.active.exploring import most_promising
from fewfit.active.remaining import Remaining, estimate_remaining
from fewfit.active.state import PoolState
from fewfit.active.surrogate import fit_process
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.compute.blocks import WIDE_BLOCK
from fewfit.compute.threads import ThreadPool, workers
from fewfit.gp import GPClassifier
from fewfit.gp.linalg import serial_blas

Finder: TypeAlias = GPClassifier | LogisticRegression

_PRESUMED_ROWS = 100  # 300 find a little more of a rare class, and hide a commoner one
_MOST_PRESUMED_SHARE = 0.1  # of the unlabelled rows, so that a small pool is not written off
_RANDOM_SHARE = 0.1  # of a batch: these rows show what the bulk of the pool is like
_HALF_EXPLORING = 15  # with so many found, at most half of the other rows explore
_EXPLORED_ROWS, _EXPLORED_FEATURES, _EXPLORING_PRESUMED_ROWS = 16_384, 256, 300
_SPARSE_C = 10.0
_COUNTED_ROWS = 32_768  # a larger pool's count is scaled up from so many random rows
_CORRECTED_ROWS = 2_000  # labels whose pull on their own log odds is taken out
_FEWEST_FOUND = 5  # to hold any out
_TOO_FEW_TO_RANK = 5  # unlabelled rows


def find(
    state: PoolState, wanted: Any, count: int, random: Generator, threads: ThreadPool
) -> Indices:
    """`count` open rows: the likeliest to be of the class `wanted`, and then `varied` ones."""
    best = likeliest(finder(state, wanted), count, state, threads)
    return varied(best, state.X[best], state, np.arange(state.n), wanted, random)


def finder(state: PoolState, wanted: Any) -> Finder:
    """The model that ranks rows by their chance of being of the class `wanted`."""

    def fit() -> Finder:
        X, y = _training(state, wanted, _PRESUMED_ROWS)
        if sparse.issparse(X):
            return LogisticRegression(C=_SPARSE_C, solver="liblinear", random_state=0).fit(X, y)
        return fit_process(GPClassifier, state, X, y)

    return state.until_labels_change(("finder", wanted), fit)


def likeliest(model: Finder, count: int, state: PoolState, threads: ThreadPool) -> Indices:
    """Up to `count` open rows with the highest odds, highest first."""
    rows = np.flatnonzero(state.is_open)
    log_odds = state.in_chunks(rows, partial(_log_odds, model))
    return rows[np.argsort(-log_odds, kind="stable")[:count]]


def varied(
    best: Indices, X: Matrix, state: PoolState, numbers: Indices, wanted: Any, random: Generator
) -> Indices:
    """The pool's `best` rows, X, with the last replaced by rows that explore and by random ones.

    Those come from `state`, whose open rows have `numbers` in the pool. Exploring takes most of a
    batch at first, and less as more are found and as the best become surer.
    """
    count, found = len(best), np.count_nonzero(_is_wanted(state, wanted))
    n_random = min(int(count * _RANDOM_SHARE + random.random()), count - 1)
    n_exploring = 0
    if count and not sparse.issparse(X) and state.settings.leading_block < WIDE_BLOCK:
        doubt = expit(-_log_odds(finder(state, wanted), state.to_space(X))).mean()
        share = doubt / (1 + found / _HALF_EXPLORING)
        n_exploring = int((count - n_random) * share + random.random())
    picks = best[: count - n_random - n_exploring]
    rows = state.subsample(_EXPLORED_ROWS + count)
    rows = rows[~np.isin(numbers[rows], picks)]
    if n_exploring := min(n_exploring, len(rows)):
        X, y = _training(state, wanted, _EXPLORING_PRESUMED_ROWS)
        features = random.permutation(X.shape[1])[:_EXPLORED_FEATURES]
        with serial_blas():
            places = most_promising(
                X[:, features], y, state.features(rows)[:, features], n_exploring
            )
        picks, rows = np.append(picks, numbers[rows[places]]), np.delete(rows, places)
    return np.append(picks, numbers[random.permutation(rows)[: count - len(picks)]])


def remaining(state: PoolState, wanted: Any, n_unlabelled: int) -> Remaining | None:
    """How many of a pool's `n_unlabelled` rows are of the class, if that can be told."""
    is_wanted = _is_wanted(state, wanted)
    if n_unlabelled <= _TOO_FEW_TO_RANK:
        return Remaining(n_unlabelled * is_wanted.mean(), 0, n_unlabelled)
    if np.count_nonzero(is_wanted) < _FEWEST_FOUND or is_wanted.all():  # only examples, so far
        return None

    def estimate() -> Remaining | None:
        rows = state.fixed_sample(_COUNTED_ROWS)
        if not len(rows := rows[state.is_unknown()[rows]]):
            return None
        sample = state.in_chunks(rows, partial(_log_odds, finder(state, wanted)))
        return estimate_remaining(_held_out(state, wanted), is_wanted, sample, n_unlabelled)

    return state.until_labels_change(("remaining", wanted), estimate)


def _held_out(state: PoolState, wanted: Any) -> Floats:
    """The log odds that each labelled row would have without its own label."""
    model, rows = finder(state, wanted), state.labelled()
    if not isinstance(model, GPClassifier):
        X, y = _training(state, wanted, _PRESUMED_ROWS)
        folds = min(_FEWEST_FOUND, np.count_nonzero(~y))
        return cross_val_predict(model, X, y, cv=folds, method="decision_function")[: len(rows)]
    log_odds = state.in_chunks(rows, partial(_log_odds, model))
    chances = expit(log_odds)
    errors = _is_wanted(state, wanted) - chances
    moved = np.argsort(-np.abs(errors))[:_CORRECTED_ROWS]  # a label that is expected moves nothing
    with workers(state.settings.n_jobs) as threads, serial_blas():
        variances = model.posterior_.variances(state.features(rows[moved]), threads)
    leverages = np.minimum(variances * (chances * (1 - chances))[moved], 0.95)
    log_odds[moved] -= variances / (1 - leverages) * errors[moved]  # one Newton step
    return log_odds


def _is_wanted(state: PoolState, wanted: Any) -> NDArray[np.bool_]:
    """For each labelled row."""
    return state.codes[state.labelled()] == state.classes.get(wanted, UNLABELLED)


def _training(state: PoolState, wanted: Any, n_presumed: int) -> tuple[Matrix, NDArray[np.bool_]]:
    """The labelled rows, and then random ones that are presumed to be of other classes."""
    unlabelled = np.flatnonzero(state.is_unknown())
    size = min(n_presumed, int(np.ceil(_MOST_PRESUMED_SHARE * len(unlabelled))))
    random = np.random.default_rng([state.settings.seed, len(unlabelled)])
    rows = np.concatenate([state.labelled(), random.choice(unlabelled, size, replace=False)])
    return state.features(rows), np.append(_is_wanted(state, wanted), np.zeros(size, bool))


def _log_odds(model: Finder, X: Matrix) -> Floats:
    return model.latent(X)[:, 0] if isinstance(model, GPClassifier) else model.decision_function(X)
