"""The guide: a model of the guesses, which sees no true label.

It is a Gaussian process fitted by least squares, so that each row's answer without its own guess
comes in closed form. A new row has no guess, so only those answers say what the guide is worth.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.progress import listening, report
from fewfit.compute.threads import ThreadPool
from fewfit.datasets import Amounts, Guesses, Target
from fewfit.gp import defaults, linalg, tasks
from fewfit.gp.amounts import Warp
from fewfit.gp.basis import choose_centres
from fewfit.gp.batches import LearningTask
from fewfit.gp.coordinates import FeatureLayout
from fewfit.gp.covariance import Covariance, Points
from fewfit.gp.learning import learn
from fewfit.gp.posterior import Posterior
from fewfit.gp.wild import tame_amounts

ROWS = 16_384  # at most, whose guesses are learned
_FEWEST_ROWS = 10
_LEARNING_ROWS = 2_000  # of those, for the covariance
_CENTRES, _CENTRES_A_NAME, _MOST_CENTRES = 400, 8, 1_200
_RIDGES = np.logspace(-2, 2, 9)  # times the prior variance
_JITTER = 1e-4
_TASK_ROWS = 2_048
_SURELY = 3.0  # standard errors by which the guide must beat the mean guess


class Guide(NamedTuple):
    """Its outputs are the shares of the guesses' names, or a standardised amount."""

    function: Posterior
    rows: Indices  # whose guesses it learned
    targets: Matrix  # those guesses, as outputs
    left_out: Floats  # for each of those rows, the outputs had it no guess


def guide_of(
    guesses: Guesses,
    target: Target,
    features: Callable[[Indices], Matrix],
    layout: FeatureLayout,
    key: Any,
    threads: ThreadPool,
) -> Guide | None:
    """None if the `features` do not tell the guesses. It is kept while `key` stays the same."""
    are_amounts = isinstance(target, Amounts)
    if guesses.fitted.get("key") != (key, are_amounts):
        report("Learning the guesses", 0)
        with linalg.serial_blas(), listening(None):
            guide = _fit(guesses, are_amounts, features, layout, threads)
        guesses.fitted.update(key=(key, are_amounts), guide=guide)
    return guesses.fitted["guide"]


def posterior_on(covariance: Covariance, centres: Points, alpha: Floats, mean: Any) -> Posterior:
    """The function `mean` + k(x, centres)·α."""
    coefficients = [
        alpha if term.whitening(Z[:1]) is not None else term.design(Z, Z).T @ alpha
        for term, Z in zip(covariance.terms, centres, strict=True)
    ]
    intercepts = mean + covariance.bias * alpha.sum(axis=0)
    unobserved = np.zeros((1, alpha.shape[1]))
    return Posterior(covariance, centres.arrays, coefficients, intercepts, unobserved)


def _fit(
    guesses: Guesses,
    are_amounts: bool,
    features: Callable[[Indices], Matrix],
    layout: FeatureLayout,
    threads: ThreadPool,
) -> Guide | None:
    rng = np.random.default_rng(0)
    y = guesses.amounts if are_amounts else guesses.names.codes
    rows = np.flatnonzero(guesses.is_usable & (~np.isnan(y) if are_amounts else y >= 0))
    if guesses.copies is not None:
        rows = rows[np.unique(guesses.copies[rows], return_index=True)[1]]
    rows = rng.permutation(rows)[:ROWS]
    if len(rows) < _FEWEST_ROWS or not np.ptp(y := y[rows]):
        return None
    X, task = features(rows), _task(y, are_amounts)
    if are_amounts:
        y = y.clip(*tame_amounts(X, y))
        y = Warp.of(y, np.ones(len(y))).latent(y)
        targets: Matrix = y[:, None]
    else:
        targets = sparse.eye_array(len(guesses.names.classes), format="csr")[y]
    covariance = _covariance(X, y, are_amounts, layout, rng, threads)
    points = covariance.points(X, threads)
    size = min(_CENTRES + _CENTRES_A_NAME * targets.shape[1], _MOST_CENTRES)
    centres = points[choose_centres(points.arrays[0], task.priorities, size, rng)]
    dense = targets.toarray() if sparse.issparse(targets) else targets
    mean = dense.mean(axis=0)
    centred = (dense - mean).astype(np.float32)
    alpha, errors = _ridge(covariance, points, centres, centred, threads)
    gains = np.square(centred).sum(axis=1) - np.square(errors).sum(axis=1)
    if gains.mean() <= _SURELY * gains.std() / len(gains) ** 0.5:
        return None
    left_out = (dense - errors).astype(np.float32)
    return Guide(posterior_on(covariance, centres, alpha, mean), rows, targets, left_out)


def _task(y: Any, are_amounts: bool) -> LearningTask:
    return (tasks.Amounts if are_amounts else tasks.Classes)(y, np.ones(len(y)))


def _covariance(
    X: Matrix,
    y: Any,
    are_amounts: bool,
    layout: FeatureLayout,
    rng: np.random.Generator,
    threads: ThreadPool,
) -> Covariance:
    """As for true labels, from a sample in which rare names stay. Its variance is about 1."""
    turns = np.arange(len(y)) * _task(y, are_amounts).priorities ** -2
    rows = np.argsort(turns, kind="stable")[:_LEARNING_ROWS]
    X, task = X[rows], _task(y[rows], are_amounts)
    beliefs = defaults.AMOUNTS if are_amounts else defaults.for_class_labels(len(rows))
    prior = defaults.default_prior(beliefs, X, task.targets, layout, rng)
    covariance = learn(prior.covariance.points(X, threads), prior, task, math.inf, rng, threads)[0]
    variance = float(np.median(covariance.diagonal(covariance.points(X)))) - covariance.bias
    return covariance._replace(
        terms=[term.times(1 / variance) for term in covariance.terms], bias=0.0
    )


def _ridge(
    covariance: Covariance, points: Points, centres: Points, targets: Floats, threads: ThreadPool
) -> tuple[Floats, Floats]:
    """The centres' coefficients, and each row's error had it been left out, at the best ridge."""
    K = covariance.matrix(centres.precise(), centres.precise())
    whitening = linalg.inverse_factor(linalg.add_to_diagonal(K, _JITTER * (1 + K.diagonal())))
    single = whitening.astype(np.float32)

    def whitened(start: int, stop: int) -> tuple[Floats, Floats]:
        own = linalg.times_transposed(covariance.matrix(points[start:stop], centres), single)
        return own, own.T @ own

    parts, grams = zip(*threads.spans(whitened, len(points), _TASK_ROWS), strict=True)
    variances, axes = np.linalg.eigh(sum(grams))
    design = np.concatenate(threads.map(lambda part: part @ axes, parts))
    along = design.T @ targets

    def errors(ridge: float, rows: slice) -> Floats:
        shares = (1 / (variances.clip(0) + ridge)).astype(np.float32)
        kept = np.maximum(1 - np.square(design[rows]) @ shares, 1e-3)
        return (targets[rows] - design[rows] @ (along * shares[:, None])) / kept[:, None]

    ridge = min(_RIDGES, key=lambda ridge: np.square(errors(ridge, slice(2 * _TASK_ROWS))).sum())
    beta = axes @ (along / (variances.clip(0) + ridge)[:, None])
    return whitening.T @ beta, errors(ridge, slice(None))
