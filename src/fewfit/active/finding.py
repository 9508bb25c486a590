"""Finding the rows of one class: the likeliest first, and an estimate of how many are left.

Labels gathered this way are nearly all of that class, and say nothing of the bulk of the pool. So
the model that ranks the rows also gets some random rows, *presumed* to be of other classes, as in
Cormack and Grossman's continuous active learning. It can then start from a single example.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fewfit.active.remaining import Remaining
from fewfit.active.state import PoolState
from fewfit.active.surrogate import fit_process
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.compute.threads import ThreadPool
from fewfit.gp import GPClassifier

Finder: TypeAlias = GPClassifier | LogisticRegression

_PRESUMED_ROWS = 100  # 300 find a little more of a rare class, and hide a commoner one
_MOST_PRESUMED_SHARE = 0.1  # of the unlabelled rows, so that a small pool is not written off
_PROBING_SHARE = 0.1
_SPARSE_C = 10.0
_COUNTED_ROWS = 32_768  # a larger pool's count is scaled up from so many random rows
_FEWEST_OTHERS = 10  # labels of other classes, without which nothing shows where the class ends


def find(
    state: PoolState, wanted: Any, count: int, random: Generator, threads: ThreadPool
) -> Indices:
    """`count` open rows: those likeliest to be of the class `wanted`, and last a few probes."""
    best = likeliest(finder(state, wanted), count - n_probes(count, random), state, threads)
    return with_probes(best, np.flatnonzero(state.is_open), count, random)


def finder(state: PoolState, wanted: Any) -> Finder:
    """The model that ranks rows by their chance of being of the class `wanted`."""

    def fit() -> Finder:
        unlabelled = np.flatnonzero(state.is_unknown())
        size = min(_PRESUMED_ROWS, int(np.ceil(_MOST_PRESUMED_SHARE * len(unlabelled))))
        random = np.random.default_rng([state.settings.seed, len(unlabelled)])
        return _fit(state, wanted, random.choice(unlabelled, size, replace=False))

    return state.until_labels_change(("finder", wanted), fit)


def likeliest(model: Finder, count: int, state: PoolState, threads: ThreadPool) -> Indices:
    """Up to `count` open rows with the highest odds, highest first."""
    rows = np.flatnonzero(state.is_open)
    return rows[np.argsort(-_log_odds(model, state, rows), kind="stable")[:count]]


def n_probes(count: int, random: Generator) -> int:
    """How many rows of a batch are random ones. They turn up kinds of the class that the model
    has missed, and keep its probabilities for the bulk of the pool honest."""
    return min(int(count * _PROBING_SHARE + random.random()), count - 1)


def with_probes(best: Indices, rows: Indices, count: int, random: Generator) -> Indices:
    """`best`, extended towards `count` with others of the open `rows`, at random."""
    others = rows[~np.isin(rows, best)]
    return np.append(best, random.choice(others, min(count - len(best), len(others)), False))


def remaining(state: PoolState, wanted: Any, n_unlabelled: int) -> Remaining | None:
    """About how many of a pool's `n_unlabelled` rows are of the class, if that can be told.

    Each of two models gives a sum of probabilities. The one that ranks comes out low, since some
    of its presumed rows are of the class. One fitted to the labels alone comes out high, since it
    has seen little else. This is their geometric mean.
    """
    rows = state.fixed_sample(_COUNTED_ROWS)
    if not len(rows := rows[state.is_unknown()[rows]]):
        return Remaining(0)
    is_wanted = _is_wanted(state, wanted)
    if not is_wanted.any() or np.count_nonzero(~is_wanted) < _FEWEST_OTHERS:
        return None

    def shares() -> Floats:
        models = finder(state, wanted), _fit(state, wanted, rows[:0])
        return np.sort([expit(_log_odds(model, state, rows)).mean() for model in models])

    low, high = n_unlabelled * state.until_labels_change(("shares left", wanted), shares)
    return Remaining(np.sqrt(low * high), int(low), int(np.ceil(high)))


def _is_wanted(state: PoolState, wanted: Any) -> NDArray[np.bool_]:
    """For each labelled row."""
    return state.codes[state.labelled()] == state.classes.get(wanted, UNLABELLED)


def _fit(state: PoolState, wanted: Any, presumed: Indices) -> Finder:
    X = state.features(np.concatenate([state.labelled(), presumed]))
    y = np.append(_is_wanted(state, wanted), np.zeros(len(presumed), bool))
    if sparse.issparse(X):
        return LogisticRegression(C=_SPARSE_C, solver="liblinear", random_state=0).fit(X, y)
    return fit_process(GPClassifier, state, X, y)


def _log_odds(model: Finder, state: PoolState, rows: Indices) -> Floats:
    def of(X: Matrix) -> Floats:
        is_process = isinstance(model, GPClassifier)
        return model.latent(X)[:, 0] if is_process else model.decision_function(X)

    return state.in_chunks(rows, of)
