"""A guide beside the true labels: how far they bear it out, and the prior mean that follows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.threads import ThreadPool, workers
from fewfit.datasets import Guesses, Target, TrainingSet
from fewfit.gp.coordinates import FeatureLayout
from fewfit.gp.posterior import Posterior
from fewfit.gp.prior_mean import PriorMean
from fewfit.guiding.guide import ROWS, Guide, guide_of

# Before any label, guesses are twice as likely to be of use as not. If they are, the guide's
# correlation with the truth is equally likely to be any of these.
_ODDS_OF_USE, _CORRELATIONS = 2.0, np.linspace(0.15, 0.99, 85)
_SHOWN_ROWS, _SHOWN_VALUES = 1_000, 1 << 16
_SHARE_ROWS = 5  # and one for each class: what the guesses count as, for the classes' shares
_MOST_SURE = 0.95


class Guidance(NamedTuple):
    """A guide whose outputs are the shares of the labels' classes, or a standardised amount."""

    function: Posterior
    values: Floats  # at the labelled rows, each without its own guess
    weights: Floats  # of those rows
    trust: float  # from 0 to 1: the correlation of those values with the truth
    shares: Floats  # of the classes, by the labels and a little by the guesses
    shown: Floats  # its values at some rows that stand for all
    guessed: Floats  # the guesses of those rows, as outputs

    @property
    def prior_mean(self) -> PriorMean:
        """For the latent function of a Gaussian process.

        Where the guide is sure of a class, that gives the class the chance `trust`, and leaves
        the rest to all classes by their shares.
        """
        shares, trust = self.shares, self.trust
        if len(shares) == 1:
            factor = trust / max(self.values.std(), self.shown.std() / 2)
            matrix, shifts = np.full((1, 1), factor), -factor * self.values.mean(axis=0)
            function = self.function.mapped(matrix, shifts)
            return PriorMean(function, self.values @ matrix + shifts, np.zeros(1))
        trust = min(trust, _MOST_SURE)
        outputs = np.eye(len(shares)) if len(shares) > 2 else np.array([[-1.0], [1.0]])
        matrix = self.stretch * np.log1p(trust / (1 - trust) / shares)[:, None] * outputs
        shifts = -self.values.mean(axis=0) @ matrix
        values = self.values @ matrix + shifts
        return PriorMean(
            self.function.mapped(matrix, shifts), values, _intercepts(values, shares, outputs)
        )

    @property
    def stretch(self) -> float:
        """What makes the values vary as much as the guesses, whose noise the guide averages."""
        return _spread(self.guessed) / _spread(self.shown)


def guidance_for(training: TrainingSet, n_jobs: int | None) -> Guidance | None:
    """`guidance_of` a model's training rows, unless they outnumber those that a guide learns."""
    assert training.guessed is not None
    (guesses, X, rows), transform, target = training.guessed, training.transform, training.target
    if len(rows) > ROWS:
        return None
    scaler = transform.scaler_
    layout = FeatureLayout(None, transform.feature_columns, scaler.blocks_)
    with workers(n_jobs) as threads:
        guide = guide_of(guesses, target, lambda own: scaler.apply(X[own]), layout, scaler, threads)
        return guide and guidance_of(
            guide, guesses, target, rows, training.X, training.weights, threads
        )


def guidance_of(
    guide: Guide,
    guesses: Guesses,
    target: Target,
    rows: Indices,
    X: Matrix,
    weights: Floats | None,
    threads: ThreadPool,
) -> Guidance | None:
    """For some labelled `rows`, whose features are X. None if they show the guide to be no use."""
    y, weights = target.y[rows], np.ones(len(rows)) if weights is None else weights
    weights = weights / (weights[weights > 0].mean() if weights.any() else 1)
    ids = np.arange(len(target.y)) if guesses.copies is None else guesses.copies
    values = guide.left_out[own := pd.Index(ids[guide.rows]).get_indexer(ids[rows])].astype(float)
    if len(others := np.flatnonzero(own < 0)):
        values[others] = guide.function.mean(X[others], threads)
    matrix, shares = np.ones((1, 1)), np.ones(1)
    if classes := guesses.read(target).classes:
        matrix = (np.array(guesses.classes_of(target))[:, None] == classes).astype(float)
        counts = guide.targets.sum(axis=0) @ matrix + 1
        shares = counts / counts.sum()
        matrix[~matrix.any(axis=1)] = shares  # a name that is no class says nothing
        shares = np.bincount(y, weights, len(classes)) + (_SHARE_ROWS + len(classes)) * shares
        shares /= shares.sum()
    some = slice(max(_SHOWN_ROWS, _SHOWN_VALUES // len(matrix)))
    shown, guessed = guide.left_out[some] @ matrix, guide.targets[some] @ matrix
    if np.ptp(guessed, axis=0).max() < 1e-9:
        return None
    values = values @ matrix
    reach = min(1.0, _spread(values) / _spread(shown)) if len(rows) else 0.0
    if classes:
        trust = _trust(values, np.eye(len(classes))[y], weights, reach)
    else:
        trust = _trust(stats.rankdata(values, axis=0), stats.rankdata(y)[:, None], weights, reach)
    function = guide.function.mapped(matrix)
    return Guidance(function, values, weights, trust, shares, shown, guessed) if trust else None


def _spread(values: Floats) -> float:
    return float(np.sqrt(values.var(axis=0).sum()))


def _trust(values: Floats, truth: Floats, weights: Floats, reach: float) -> float:
    """The posterior mean of their correlation if that is likelier of use than not, or else 0.

    The correlation that is seen is taken for normal, with the variance that shuffling gives it.
    These rows' values `reach` over only a share of all rows' spread, a small one if they were
    picked where the guide is in doubt, and show only that share of the correlation.
    """
    chances, is_used = np.ones(len(_CORRELATIONS)), weights > 0
    if is_used.sum() > 1 and np.ptp(truth[is_used], axis=0).any():
        roots = np.sqrt(weights)[:, None]
        A, B = (roots * (own - np.average(own, 0, weights)) for own in (values, truth))
        size = np.sqrt(np.vdot(A, A) * np.vdot(B, B)) + 1e-300
        n_rows = weights.sum() ** 2 / np.vdot(weights, weights)
        variance = np.vdot(A.T @ A, B.T @ B) / size**2 / max(n_rows - 1, 1)
        seen = np.vdot(A, B) / size
        logs = (seen**2 - (seen - reach * _CORRELATIONS) ** 2) / (2 * variance or np.inf)
        chances = np.exp(logs - logs.max())
        if logs.max() + np.log(_ODDS_OF_USE * chances.mean()) < 0:
            return 0.0
    return float(np.average(_CORRELATIONS, weights=chances))


def _intercepts(values: Floats, shares: Floats, outputs: Floats) -> Floats:
    """Those under which these rows' probabilities add up to about the classes' shares."""
    logs = np.log(shares)
    values = values if len(shares) > 2 else values * [0.0, 1.0]
    for _ in range(10):
        logs += np.log(shares / special.softmax(values + logs, axis=1).mean(axis=0))
    return logs @ outputs
