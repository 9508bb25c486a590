"""The radial term's coordinates before learning: cuts, and first weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.gp.contrasts import Contrasts, widened
from fewfit.gp.ramps import Ramps
from fewfit.gp.rows import is_wide_sparse, stacked

# What a coordinate is: one interval of a feature, the sum of all its intervals, a feature with
# two values, or a feature of a block.
STRETCH, TREND, FLAG, MEMBER = KINDS = range(4)

_INTERVALS = 12  # 8 miss sharp thresholds, and 16 only cost time
_TAIL = 0.001  # of the rows at either end lie beyond the outer cuts
_MEASURED_ROWS = 2_048
_CUT_ROWS = 8_192  # of the labelled rows, and of the pool: 8 lie beyond each outer cut
_FOLDED = 2_048  # coordinates for wide sparse features
_MOST_CUT = 128  # numeric features; the less relevant ones beyond stay whole, as one block
_FINELY_CUT, _COARSE_INTERVALS = 32, 4
_DOUBT = 4.0  # the columns that the screen passes over still weigh as much as so many useful ones
_FEW_OF_A_BLOCK, _MOST_OF_A_BLOCK = 0.1, 0.6

# First weights, of squared differences. Mean AUC moves by under 0.003 for any of them within a
# factor of 2.
_WIDTH_SHARE = 0.7  # of an interval's weight follows its width; the rest is equal for all
_STRETCHES, _TREND, _FLAG = 0.5, 1.0, 0.4
_LEAST_COLUMN_VARIANCE = 0.01  # under it, a column of rare events is not magnified any further
_BLOCK_STD = 0.4  # against a column's standard deviation of about 0.4, times √features
_WHOLE = np.ones((1, 1))


class FeatureLayout(NamedTuple):
    """What is known of the features without any label."""

    pool: Matrix | None  # more rows, labelled or not
    columns: Indices  # for each feature, the column that it came from
    blocks: Indices  # for each feature, -1 or its block, whose features share a unit

    def widened(self, contrasts: Contrasts) -> "FeatureLayout":
        """Each contrast counts as a column of its own."""
        each = np.arange(len(contrasts.features))
        return FeatureLayout(
            None if self.pool is None else widened(self.pool, contrasts),
            np.append(self.columns, self.columns.max() + 1 + each),
            np.append(self.blocks, 0 * each - 1),
        )


class Coordinates(NamedTuple):
    """Ramps, and what the prior on their coordinates' weights needs to know."""

    ramps: Ramps  # centred, and the coordinates' variances sum to 1
    groups: Indices  # for each coordinate, its column or block, counted from 0
    kinds: Indices


class _Piece(NamedTuple):
    """One feature's ramps, which lie between its cuts, and its coordinates × ramps."""

    cuts: Floats
    projection: Floats
    kinds: list[int]


def first_coordinates(
    X: Matrix,
    layout: FeatureLayout,
    chances: Floats,
    steps: dict[int, tuple[float, float]],
    rng: np.random.Generator,
) -> Coordinates:
    """Cut the features that vary at their quantiles, and weigh them by their `chances`.

    Each of the `steps` gives its feature one more ramp, between those two values.
    """
    parts = [X] if layout.pool is None else [X, layout.pool]
    X = stacked([part[rng.permutation(part.shape[0])[:_CUT_ROWS]] for part in parts])
    if is_wide_sparse(X):
        return _balanced(_folded(sparse.csr_array(X)), X, np.ones(1))
    values = np.array(X.T.toarray() if sparse.issparse(X) else X.T, order="C")
    values.sort(axis=1)
    features = np.flatnonzero(values[:, 0] < values[:, -1])
    features = features if len(features) else np.zeros(1, np.int64)
    values, chances = values[features], chances[features]
    columns, blocks = layout.columns[features], layout.blocks[features]
    doubt = _DOUBT / len(np.unique(columns))
    is_flag = np.count_nonzero((values > values[:, :1]) & (values < values[:, -1:]), axis=1) == 0
    blocks = _blocks(blocks, chances, is_flag, doubt)
    is_fine = _ranks(np.where(is_flag | (blocks >= 0), -1, chances)) < _FINELY_CUT
    pieces = [
        _member(own) if block >= 0 else _cut(own, _INTERVALS if fine else _COARSE_INTERVALS)
        for own, block, fine in zip(values, blocks, is_fine, strict=True)
    ]
    stepped = [
        at for at, feature in enumerate(features.tolist()) if feature in steps and blocks[at] < 0
    ]
    pieces += [_cut(np.array(steps[features[at]]), 1) for at in stepped]
    each = np.array([*range(len(features)), *stepped])
    features, chances, columns, blocks = (own[each] for own in (features, chances, columns, blocks))
    heights, widths = np.array([piece.projection.shape for piece in pieces]).T
    ramps = Ramps(
        np.repeat(features, widths),
        np.concatenate([piece.cuts[:-1] for piece in pieces]),
        np.concatenate([piece.cuts[1:] for piece in pieces]),
        _block_diagonal([piece.projection for piece in pieces], heights, widths),
        np.zeros(heights.sum(), np.float32),
    )
    owners = np.unique(
        np.where(blocks >= 0, columns.max() + 1 + blocks, columns), return_inverse=True
    )[1]
    # A column or a block is as relevant as its best feature, or as its features on average.
    best = np.zeros(owners.max() + 1)
    np.maximum.at(best, owners, chances)
    means = np.bincount(owners, chances) / np.bincount(owners)
    relevances = np.where(np.bincount(owners, blocks >= 0), means, best) + doubt
    kinds = np.array([kind for piece in pieces for kind in piece.kinds])
    return _balanced(Coordinates(ramps, np.repeat(owners, heights), kinds), X, relevances)


def _blocks(blocks: Indices, chances: Floats, is_flag: NDArray[np.bool_], doubt: float) -> Indices:
    """A block stays whole where most of it matters, as with pixels. Otherwise the features that
    matter leave it, and a narrow one is dissolved. The many that matter least make one more."""
    passes, sizes = chances > 0.5, np.bincount(blocks + 1)[blocks + 1]
    shares = np.bincount(blocks + 1, passes)[blocks + 1] / sizes
    leaves = np.where(
        sizes <= _MOST_CUT, shares < _MOST_OF_A_BLOCK, passes & (shares < _FEW_OF_A_BLOCK)
    )
    blocks = np.where(leaves, -1, blocks)
    is_loose = (blocks < 0) & ~is_flag
    is_weak = (_ranks(np.where(is_loose, chances, -1)) >= _MOST_CUT) | (
        chances + doubt < _DOUBT / _MOST_CUT
    )
    return np.where(is_loose & is_weak, blocks.max() + 1, blocks)


def _ranks(values: Floats) -> Indices:
    return np.argsort(np.argsort(-values, kind="stable"))


def _cut(values: Floats, intervals: int) -> _Piece:
    """A coordinate for each interval of the sorted values, and one for the trend across them."""
    cuts = _quantiles(values, intervals).astype(np.float64)
    widths = cuts[1:] - cuts[:-1]
    if len(widths) == 1:
        return _Piece(cuts, _FLAG**0.5 / widths[None], [FLAG])
    shares = (1 - _WIDTH_SHARE) / len(widths) + _WIDTH_SHARE * widths / widths.sum()
    rises = np.vstack([np.diag(np.sqrt(_STRETCHES * shares)), _TREND**0.5 * shares])
    return _Piece(cuts, rises / widths, [STRETCH] * len(widths) + [TREND])


def _quantiles(values: Floats, intervals: int) -> Floats:
    """Two or more distinct cuts. Where ties merge quantiles, the other values supply more."""
    tail = int(_TAIL * len(values))
    inner = values[tail : len(values) - tail] if values[tail] < values[-1 - tail] else values
    if inner[0] == inner[-1]:
        return np.array([0.0, 1.0])
    if inner[inner.searchsorted(inner[0], "right")] == inner[-1]:
        return inner[[0, -1]]
    cuts = np.unique(inner[np.arange(intervals + 1) * (len(inner) - 1) // intervals])
    missing = intervals + 1 - len(cuts)
    if missing and len(others := inner[cuts[cuts.searchsorted(inner)] != inner]):
        cuts = np.union1d(cuts, others[(2 * np.arange(missing) + 1) * len(others) // (2 * missing)])
    return cuts


def _member(values: Floats) -> _Piece:
    """One ramp that holds the sorted values with room to spare, so that it acts as a line."""
    low, high = float(values[0]), float(values[-1])
    span = high - low or 1.0
    return _Piece(np.array([low - span, high + span]), _WHOLE, [MEMBER])


def _block_diagonal(blocks: list[Floats], heights: Indices, widths: Indices) -> Matrix:
    lengths = np.repeat(widths, heights)
    starts = np.append(0, np.cumsum(lengths))
    firsts = np.repeat(np.cumsum(widths) - widths, heights)
    columns = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
    values = np.concatenate([block.ravel() for block in blocks], dtype=np.float32)
    matrix = sparse.csr_array((values, columns, starts), (heights.sum(), widths.sum()))
    matrix.eliminate_zeros()
    return matrix


def _folded(X: Matrix) -> Coordinates:
    """Wide sparse features as one block, added up with random signs in few coordinates.

    They are dealt out in order of their sums of squares, so that no two of the largest meet.
    """
    squares = np.bincount(X.indices, X.data.astype(np.float64) ** 2, X.shape[1])
    features = np.argsort(-squares, kind="stable")[: max(1, np.count_nonzero(squares))]
    n, size = len(features), min(len(features), _FOLDED)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), n)
    projection = sparse.csr_array((signs, (np.arange(n) % size, np.arange(n))), (size, n))
    low, high = (np.full(n, 2.0 * end(X.data, initial=0)) for end in (np.min, np.max))
    ramps = Ramps(features, low, high, projection, np.zeros(size, np.float32))
    return Coordinates(ramps, np.zeros(size, np.int64), np.full(size, MEMBER))


def _balanced(coordinates: Coordinates, X: Matrix, relevances: Floats) -> Coordinates:
    """Centre the coordinates, and bring the columns' variances halfway to being equal."""
    ramps, groups, kinds = coordinates
    Z = ramps.transform(X[:: 1 + X.shape[0] // _MEASURED_ROWS])
    variances = Z.var(axis=0, dtype=np.float64)
    totals, sizes = np.bincount(groups, variances)[groups], np.bincount(groups)[groups]
    weights = np.where(
        kinds == MEMBER,
        _BLOCK_STD * np.sqrt(sizes) / np.where(totals > 0, totals, 1),
        np.maximum(totals, _LEAST_COLUMN_VARIANCE) ** -0.5,
    )
    weights *= relevances[groups]
    weights /= weights @ variances or 1.0
    centred = ramps._replace(origin=Z.mean(axis=0, dtype=np.float64).astype(np.float32))
    return coordinates._replace(ramps=centred.scaled(np.sqrt(weights)))
