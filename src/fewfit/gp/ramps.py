"""The map from features to the kernel's space.

A *ramp* is a feature clipped to an interval: it is flat, rises, and is flat again. Each coordinate
of the kernel's space is a weighted sum of ramps of one feature.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix

_INTERVALS = 8
_TAIL = 0.001  # of the rows at either end lie beyond the outer cuts
_CHUNK_CELLS = 1 << 17
_WIDTH_SHARE = 0.5
_TREND = 0.5
_EQUAL = 0.5
_FLAG = 1.0

# What a coordinate is: one interval of a feature, the sum of all its intervals, a feature with
# two values, or a feature of a block.
STRETCH, TREND, FLAG, MEMBER = KINDS = range(4)


class Ramps(NamedTuple):
    """z = projection · (clip(x[features], lows, highs) - lows) - origin."""

    features: Indices  # for each ramp
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]
    projection: Matrix  # float32 CSR, coordinates × ramps
    origin: NDArray[np.float32]  # for each coordinate

    def transform(self, X: Floats) -> NDArray[np.float32]:
        """The rows of X in the kernel's space."""
        Z = np.empty((len(X), len(self.origin)), np.float32)
        lows, highs = self.lows.astype(X.dtype)[:, None], self.highs.astype(X.dtype)[:, None]
        step = max(64, _CHUNK_CELLS // len(self.features))
        for start in range(0, len(X), step):
            values = np.ascontiguousarray(X[start : start + step].T)[self.features]
            np.minimum(np.maximum(values, lows, out=values), highs, out=values)
            values -= lows
            sums = self.projection @ values.astype(np.float32, copy=False)
            np.subtract(sums.T, self.origin, out=Z[start : start + step])
        return Z

    def scaled(self, factors: Floats) -> "Ramps":
        """The map with each coordinate multiplied by its factor."""
        factors, projection = factors.astype(np.float32), self.projection.copy()
        projection.data *= np.repeat(factors, np.diff(projection.indptr))
        return self._replace(projection=projection, origin=self.origin * factors)

    @property
    def sources(self) -> Indices:
        """The feature that each coordinate reads."""
        return self.features[self.projection.indices[self.projection.indptr[:-1]]]


class Coordinates(NamedTuple):
    """Ramps before any label was seen, and what the prior on their weights needs to know."""

    ramps: Ramps  # centred, and the coordinates' variances sum to 1
    groups: Indices  # for each coordinate, its column or block, counted from 0
    kinds: Indices


def cut_features(pool: Floats, columns: Indices, blocks: Indices) -> Coordinates:
    """Cut each feature at the quantiles of `pool`, and give each coordinate its first weight."""
    values = np.sort(pool.T, axis=1).astype(np.float64)
    varying = np.flatnonzero(values[:, 0] < values[:, -1])
    features, lows, highs, slopes, ramps, sizes, kinds = ([] for _ in range(7))  # type: ignore[var-annotated]
    for feature in varying.tolist() or [0]:
        is_member = blocks[feature] >= 0
        cuts = _wide_span(values[feature]) if is_member else _cuts(values[feature])
        widths = np.diff(cuts)
        own = range(len(features), len(features) + len(widths))
        features += [feature] * len(widths)
        lows += cuts[:-1].tolist()
        highs += cuts[1:].tolist()
        if len(widths) == 1:
            slopes.append(1.0 if is_member else _FLAG**0.5 / widths[0])
            ramps += own
            sizes.append(1)
            kinds.append(MEMBER if is_member else FLAG)
            continue
        shares = (1 - _WIDTH_SHARE) / len(widths) + _WIDTH_SHARE * widths / widths.sum()
        slopes += (np.sqrt((1 - _TREND) * shares) / widths).tolist()
        slopes += (np.sqrt(2 * _TREND) * shares / widths).tolist()
        ramps += [*own, *own]
        sizes += [1] * len(widths) + [len(widths)]
        kinds += [STRETCH] * len(widths) + [TREND]
    projection = sparse.csr_array(
        (np.array(slopes, np.float32), ramps, np.cumsum([0, *sizes])), (len(sizes), len(features))
    )
    origin = np.zeros(len(sizes), np.float32)
    unweighted = Ramps(np.array(features), np.array(lows), np.array(highs), projection, origin)
    owners = np.where(blocks >= 0, columns.max() + 1 + blocks, columns)[unweighted.sources]
    groups = np.unique(owners, return_inverse=True)[1]
    return _balanced(Coordinates(unweighted, groups, np.array(kinds)), pool)


def _cuts(values: Floats) -> Floats:
    """Quantiles of sorted values. Where ties merge some, the other values supply more."""
    n, tail = len(values), int(_TAIL * len(values))
    inner = values[tail : n - tail] if values[tail] < values[n - 1 - tail] else values
    if inner[0] == inner[-1]:
        return np.array([0.0, 1.0])
    cuts = np.unique(inner[(np.arange(_INTERVALS + 1) * (len(inner) - 1)) // _INTERVALS])
    if (missing := _INTERVALS + 1 - len(cuts)) and len(
        others := inner[cuts[np.searchsorted(cuts, inner)] != inner]
    ):
        places = (2 * np.arange(missing) + 1) * len(others) // (2 * missing)
        cuts = np.union1d(cuts, others[places])
    return cuts


def _wide_span(values: Floats) -> Floats:
    """An interval that holds the sorted values with room to spare, so that its ramp is a line."""
    span = values[-1] - values[0] or 1.0
    return np.array([values[0] - span, values[-1] + span])


def _balanced(coordinates: Coordinates, pool: Floats) -> Coordinates:
    ramps, groups, kinds = coordinates
    Z = ramps.transform(pool[:: 1 + len(pool) // 4096])
    variances = Z.var(axis=0, dtype=np.float64)
    totals = np.bincount(groups, variances)[groups]
    weights = np.maximum(totals, 0.01) ** -_EQUAL
    members = np.bincount(groups)[groups]
    block_weights = 0.4 * np.sqrt(members) / np.where(totals > 0, totals, 1)
    weights = np.where(kinds == MEMBER, block_weights, weights)
    weights /= weights @ variances or 1.0
    centred = ramps._replace(origin=Z.mean(axis=0, dtype=np.float64).astype(np.float32))
    return coordinates._replace(ramps=centred.scaled(np.sqrt(weights)))
