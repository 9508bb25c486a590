"""Finding blocks: runs of 48 or more neighbouring columns that share a unit.

Pixels and the coordinates of an embedding are such runs. Standardising them one by one would blow
up the columns that hardly vary, and so lose what their proportions say.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.spreads import Spreads

NO_BLOCK = -1
WIDE_BLOCK = 192  # features. A narrower block may as well be a survey's answers as small images

_MEASURED_ROWS = 2_000
_LEAST_COLUMNS = 48  # more than a table's like columns usually are; fewer than an 8 × 8 image has
_RANGE_RATIO = 5.0  # from a block's median range, either way; pixels and embeddings stay within it
_UNLIKE_SHARE = 0.2  # of a block's columns may be narrower: an image's border, dead coordinates
_STD_RATIO = 3.0  # over the block's wider columns, at which one column would dominate distances
_BORDER_SHARE = 0.25  # of the cells of an image's border differ from the background, at most
_RARE_SHARE = 0.05  # the same, for a border so faint that it holds only 0 and 1
_EDGE_COLUMNS, _EDGE_RATIO = 4, 2.0  # ranges change by this much across the edge of a block


def find_blocks(spreads: Spreads, named: Indices) -> Indices:
    """Each column's block or `NO_BLOCK`: those `named`, and those found among the other columns."""
    blocks = named.copy()
    varies = (named == NO_BLOCK) & ~spreads.is_binary & (spreads.std > 0)
    unvisited = varies.copy()
    while unvisited.sum() >= _LEAST_COLUMNS:
        seed = _most_alike(spreads.half_range, np.flatnonzero(unvisited))
        if not _share_a_unit(spreads.half_range[seed]):
            break
        members = _grow(spreads, seed, blocks == NO_BLOCK)
        unvisited[seed] = unvisited[members] = False
        if _is_block(spreads.half_range, varies, members):
            blocks[members] = blocks.max() + 1
    if np.array_equal(blocks, named) and _share_a_unit(spreads.half_range[varies]):
        blocks[varies] = blocks.max() + 1
    return blocks


def leading_block(scaled: Floats, blocks: Indices) -> int:
    """The widest block's features, if blocks have most of the variance after scaling; else 0."""
    is_member = blocks != NO_BLOCK
    if not is_member.any():
        return 0
    variances = scaled[:: 1 + len(scaled) // _MEASURED_ROWS].var(axis=0, dtype=np.float64)
    leads = variances[is_member].sum() >= variances[~is_member].sum()
    return int(np.bincount(blocks[is_member]).max()) if leads else 0


def _share_a_unit(ranges: Floats) -> bool:
    if len(ranges) < _LEAST_COLUMNS:
        return False
    low, typical, high = np.quantile(ranges, [_UNLIKE_SHARE, 0.5, 1.0])
    return bool(high / _RANGE_RATIO <= typical and typical / _RANGE_RATIO <= low)


def _most_alike(ranges: Floats, columns: Indices) -> Indices:
    """The run of `_LEAST_COLUMNS` among `columns` whose ranges differ least."""
    windows = np.sort(sliding_window_view(np.log(ranges[columns]), _LEAST_COLUMNS), axis=1)
    first = np.argmin(windows[:, -1] - windows[:, int(_UNLIKE_SHARE * _LEAST_COLUMNS)])
    return columns[first : first + _LEAST_COLUMNS]


def _grow(spreads: Spreads, seed: Indices, is_free: NDArray[np.bool_]) -> Indices:
    """The columns of the longest run around `seed` in which like columns outweigh the others."""
    typical, wider = np.median(spreads.half_range[seed]), np.quantile(spreads.std[seed], 0.8)
    is_wide = spreads.half_range / _RANGE_RATIO > typical
    is_narrow = spreads.half_range < typical / _RANGE_RATIO
    dominates = spreads.std / _STD_RATIO > wider
    is_border = np.where(
        spreads.is_binary,
        (spreads.off_median <= _RARE_SHARE) & (spreads.std <= wider),
        is_narrow & (spreads.off_median <= _BORDER_SHARE),
    )
    is_alike = ~(is_wide | is_narrow | dominates | spreads.is_binary)
    votes = np.where(is_border, 0, np.where(is_alike, 1, 1 - round(1 / _UNLIKE_SHARE)))
    votes[~is_free] = -len(votes)
    middle = seed[len(seed) // 2]
    run = np.arange(middle - _reach(votes[:middle][::-1]), middle + _reach(votes[middle:]))
    return run[~(is_wide | (dominates & spreads.is_binary))[run] & is_free[run]]


def _reach(votes: Indices) -> int:
    """The length of the longest prefix that has the largest sum."""
    sums = np.concatenate([[0], np.cumsum(votes)])
    return len(votes) - int(np.argmax(sums[::-1]))


def _is_block(ranges: Floats, varies: NDArray[np.bool_], members: Indices) -> bool:
    """Enough columns, and a step in range at both ends, so that units do not merely drift."""
    inside = members[varies[members]]
    if len(inside) < _LEAST_COLUMNS:
        return False
    columns = np.flatnonzero(varies)
    before, after = columns[columns < inside[0]][::-1], columns[columns > inside[-1]]
    for inner, outer in ((inside, before), (inside[::-1], after)):
        if len(outer) >= _EDGE_COLUMNS:
            sides = np.log(ranges[np.array([inner[:_EDGE_COLUMNS], outer[:_EDGE_COLUMNS]])])
            if np.abs(sides[1] - np.median(sides[0])).max() < np.log(_EDGE_RATIO):
                return False
    return True
