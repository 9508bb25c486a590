"""More features for columns that nearly agree, such as a day's opening and closing prices.

What they share swamps how they differ, which no ramp or tree of a single column can see.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.gp.relevance import relevance
from fewfit.gp.ridge import standardised
from fewfit.gp.rows import dense_columns

_LEAST_CORRELATION = 0.85
_LEAST_SPREAD = 0.01  # of a contrast, over its feature's; under it, rounding would show
_LIMIT = 3.0  # standard deviations
_FEWEST_ROWS, _MOST_FEATURES, _MOST_CONTRASTS = 12, 256, 16


class Contrasts(NamedTuple):
    """Each is x[feature] - slope · x[reference]."""

    features: Indices
    references: Indices
    slopes: Floats

    def values(self, X: Matrix) -> Floats:
        own, others = dense_columns(X, self.features), dense_columns(X, self.references)
        return (own - self.slopes * others).astype(X.dtype)


def widened(X: Matrix, contrasts: Contrasts | None) -> Matrix:
    """The features, followed by their contrasts."""
    if contrasts is None:
        return X
    parts = [X, contrasts.values(X)]
    return sparse.hstack(parts, "csr") if sparse.issparse(X) else np.concatenate(parts, axis=1)


def find_contrasts(X: Floats, targets: Floats, blocks: Indices) -> Contrasts | None:
    """Of numbers outside blocks, each against the most central of those that it nearly equals."""
    is_number = ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
    numbers = np.flatnonzero(is_number & (blocks < 0))[:_MOST_FEATURES]
    if len(X) < _FEWEST_ROWS or len(numbers) < 2:
        return None
    values = standardised(X[:, numbers], _LIMIT)
    closeness = np.abs(values.T @ values) / len(X)
    closeness *= (closeness > _LEAST_CORRELATION) & ~np.eye(len(numbers), dtype=bool)
    pairs = []
    while closeness.any():
        reference = closeness.sum(axis=1).argmax()
        group = np.flatnonzero(closeness[reference])
        pairs += [(feature, reference) for feature in group]
        closeness[group], closeness[:, group] = 0, 0
    if not pairs:
        return None
    features, references = numbers[np.transpose(pairs)]
    own, others = X[:, features], X[:, references]
    is_tame = np.maximum(np.abs(standardised(own)), np.abs(standardised(others))) < _LIMIT
    own, others = ((v - v.mean(axis=0, where=is_tame)) * is_tame for v in (own, others))
    slopes = (own * others).sum(axis=0) / np.maximum(np.square(others).sum(axis=0), 1e-300)
    kept = np.flatnonzero((own - slopes * others).std(axis=0) > _LEAST_SPREAD * own.std(axis=0))
    if len(kept) > _MOST_CONTRASTS:
        chances = relevance(Contrasts(features, references, slopes).values(X)[:, kept], targets)
        kept = kept[np.argsort(-chances, kind="stable")[:_MOST_CONTRASTS]]
    return Contrasts(features[kept], references[kept], slopes[kept]) if len(kept) else None
