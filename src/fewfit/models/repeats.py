"""New rows that repeat a training row.

A model learns from one of each row's copies, so that it is right about rows it has not seen. But in
a table where rows recur with their labels, new rows recur too, and their label is then as good as
known. So such a row's answer moves towards the labels that its like had in training.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Matrix
from fewfit.common.caching import OnlyFieldsPickled
from fewfit.compute.duplicates import distinct_rows
from fewfit.datasets import TrainingSet

# Beyond this, a scaled feature counts by its logarithm, whose rounding stays within the tolerance.
FARTHEST = 100.0
TOLERANCE = 2e-5  # between the keys of one row, whatever precision it was scaled in

_AXES, _PART_ROWS = 4, 2_048
_DOUBT = 2  # repeats by chance that are presumed beside those seen


@dataclass(frozen=True, eq=False)
class Repeats(OnlyFieldsPickled):
    """A row's key is its projection on a few random axes."""

    axes: Floats  # features × axes
    keys: Floats  # of the distinct training rows
    answers: Matrix  # for each key: the shares of the estimator's classes, or the mean amount
    trust: float  # the chance that a row which equals a training row is a copy of it

    @classmethod
    def of(cls, training: TrainingSet, bounds: tuple[float, float]) -> "Repeats | None":
        """None without copies, or where the table was repeated as a whole. Only labels within the
        `bounds` are kept."""
        X, y, merged = training.X, training.y, training.merged
        if not isinstance(X, np.ndarray) or y is None or not (merged and np.ptp(merged.counts)):
            return None
        firsts, sets = distinct_rows(X, np.zeros(len(y), np.int64))
        trust = float((merged.counts.sum() - len(y)) / (merged.counts.sum() - len(firsts) + _DOUBT))
        weights = (y == y.clip(*bounds)) * merged.weights
        totals, n_classes = np.bincount(sets, weights), len(training.target.classes)
        shares, columns = weights / np.maximum(totals, 1e-300)[sets], y if n_classes else 0 * sets
        entries = shares if n_classes else shares * y
        answers = sparse.csr_array((entries, (sets, columns)), (len(firsts), n_classes or 1))
        axes = np.random.default_rng(0).normal(0, X.shape[1] ** -0.5, (X.shape[1], _AXES))
        kept = np.flatnonzero(totals)
        return cls(axes, _keys(X, axes)[firsts[kept]], answers[kept], trust)

    def recalled(self, X: Matrix, answers: Floats) -> Floats:
        """A model's answers for X, rows × classes or one amount, moved where a row is a repeat."""
        distances, places = self._index.query(_keys(X, self.axes), distance_upper_bound=TOLERANCE)
        rows, answers = np.flatnonzero(np.isfinite(distances)), answers.copy()
        if len(rows):
            answers[rows] += self.trust * (self.answers[places[rows]].toarray() - answers[rows])
        return answers

    @cached_property
    def _index(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.keys)


def _keys(X: Matrix, axes: Floats) -> Floats:
    """A few rows at a time, since each is copied in float64."""
    parts = (X[start : start + _PART_ROWS] for start in range(0, X.shape[0], _PART_ROWS))
    dense = (part.toarray() if sparse.issparse(part) else part for part in parts)
    return np.concatenate([_compressed(part) @ axes for part in dense])


def _compressed(X: Floats) -> Floats:
    near = X.clip(-FARTHEST, FARTHEST)
    if (is_far := near != X).any():
        near = near.astype(np.float64)
        near[is_far] += np.sign(X[is_far]) * np.log(np.abs(X[is_far]) / FARTHEST)
    return near
