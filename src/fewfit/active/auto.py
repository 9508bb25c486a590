"""The default strategy: coverage first, then the rows that teach the model most.

Each batch also keeps some picks for groups of rows far from every label, where a class that has
not been seen would be.
"""

from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fewfit.active import coverage
from fewfit.active.guided import guided
from fewfit.active.ridge import OneHotRidge
from fewfit.active.state import PoolState
from fewfit.active.surrogate import FEW_CLASSES, FEWEST_LABELS, Surrogate, surrogate
from fewfit.active.uncertainty import by_rank, top_two_gaps
from fewfit.active.variance import lowering_variance
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.threads import ThreadPool
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.gp.likelihoods import for_classes
from fewfit.gp.linalg import serial_blas

_SCORED_ROWS = 16_384  # open rows that the model scores: 160 of a class of 1%
_CANDIDATES, _CANDIDATES_A_PICK = 1000, 4  # of those, the rows whose covariance is worked out
_MOST_MODEL_PICKS = 500  # a matrix of 32 MB; the rest of a larger batch is picked by coverage
_MOST_PENDING = 250  # skipped rows that join the candidates: each costs as much as a pick
_LEAST_CURVATURE = 1e-6  # keeps a label's noise finite
_LEAST_EXPLORING_SHARE = 0.1  # two or three picks in a batch of 25


def auto(state: PoolState, count: int, random: Generator, threads: ThreadPool) -> Indices:
    """Rows that lower the surrogate's posterior variance, for amounts or a few classes.

    For many classes, pixels or embeddings it is `coverage` weighted by the surrogate's margins,
    which taught more there. With few labels, or sparse rows, it is plain `coverage`. With guesses,
    the surrogate starts from a model of them, and so has margins before there is any label.
    """
    own = guided(state)
    model = surrogate(state) if own is None else own.model
    if model is None and len(state.labelled()) >= FEWEST_LABELS and not state.has_two_classes():
        return _seeking_a_second_class(state, count, random, threads)
    if model is None:
        return coverage.coverage(state, count, random, threads)
    is_ridge = own is not None and not own.has_covariance
    if is_ridge or isinstance(model, OneHotRidge) or len(state.target.classes) > FEW_CLASSES:
        uncertainty, trust = partial(_by_margin, state, model), own.trust if own else 0.0
        return coverage.weighted_by(uncertainty, state, count, random, threads, trust)
    n_far = min(count, int(count * _exploring_share(state) + random.random()))
    picks = _informative(state, model, min(count - n_far, _MOST_MODEL_PICKS), random, threads)
    return coverage.exploring(state, picks, n_far, count, random, threads)


def _seeking_a_second_class(
    state: PoolState, count: int, random: Generator, threads: ThreadPool
) -> Indices:
    """Coverage picks typical rows, which a rare class seldom is: so random rows, and far ones."""
    rows = _uncovered(state, threads)
    rows = random.choice(rows, min(count // 2, len(rows)), replace=False)
    picks = rows[_is_first_of_its_kind(state.features(rows))] if len(rows) else rows
    return coverage.exploring(state, picks, count - len(picks), count, random, threads)


def _uncovered(state: PoolState, threads: ThreadPool) -> Indices:
    """Some open rows, of which none is a copy of a covered one."""
    rows = state.subsample(_SCORED_ROWS)
    return rows[state.nearest_covered.update(rows, state.covered, threads).squared[:, 0] > 0]


def _by_margin(state: PoolState, model: Surrogate, rows: Indices) -> Floats:
    return by_rank(state.in_chunks(rows, partial(top_two_gaps, model)))


def _exploring_share(state: PoolState) -> float:
    """A floor, plus Good and Turing's estimate of the share of rows whose class is still unseen:
    the share of labels that are alone in their class."""
    if not state.target.classes:
        return _LEAST_EXPLORING_SHARE
    counts = np.bincount(state.target.y)
    return min(1.0, _LEAST_EXPLORING_SHARE + np.count_nonzero(counts == 1) / counts.sum())


def _informative(
    state: PoolState,
    model: GPClassifier | GPRegressor,
    count: int,
    random: Generator,
    threads: ThreadPool,
) -> Indices:
    """Up to `count` distinct points that lower the variance most where it matters."""
    rows = _uncovered(state, threads)
    if not count or not len(rows):
        return rows[:0]
    curvatures = _curvatures(state, model, rows)
    size = max(_CANDIDATES, _CANDIDATES_A_PICK * count)
    sample, multiples = coverage.priority_sample(curvatures, size, random)
    pending, pending_curvatures = _pending(state, model)
    X = state.features(np.concatenate([rows[sample], pending]))
    weights = np.append(curvatures[sample] * multiples, np.zeros(len(pending)))
    noise = 1 / np.append(curvatures[sample], pending_curvatures)
    with serial_blas():
        places = lowering_variance(
            model.latent_covariance(X),
            weights,
            noise,
            _is_first_of_its_kind(X) & (weights > 0),
            np.arange(len(sample), len(X)),
            count,
        )
    return rows[sample[places]]


def _curvatures(state: PoolState, model: GPClassifier | GPRegressor, rows: Indices) -> Floats:
    """How much a label on each row says of the latent function: the likelihood's curvature."""
    if isinstance(model, GPRegressor):
        return np.full(len(rows), 1 / model.noise_)

    likelihood = for_classes(len(model.classes_))

    def curvatures(X: Floats) -> Floats:
        # The softmax counts a border between two classes once for each.
        each = likelihood.curvatures(model.latent(X))
        return each.sum(axis=1) / min(each.shape[1], 2)

    return state.in_chunks(rows, curvatures) + _LEAST_CURVATURE


def _pending(state: PoolState, model: GPClassifier | GPRegressor) -> tuple[Indices, Floats]:
    """The skipped rows whose labels would say most, and their curvatures."""
    rows = np.setdiff1d(state.covered, state.taught)
    if not len(rows):
        return rows, np.empty(0)
    curvatures = _curvatures(state, model, rows)
    kept = np.argsort(-curvatures, kind="stable")[:_MOST_PENDING]
    return rows[kept], curvatures[kept]


def _is_first_of_its_kind(X: Matrix) -> NDArray[np.bool_]:
    return np.isin(np.arange(X.shape[0]), distinct_rows(X, np.zeros(X.shape[0], np.int64))[0])
