"""Where each row of an edited table has gone, from the rows' digests before and after.

Equal rows can be told apart only by their neighbours. So the two sequences are first aligned by
the fewest insertions, deletions and replacements (Ukkonen's algorithm). What that leaves over has
moved, and is paired by digest.
"""

from typing import Any

import numpy as np
import pandas as pd

from fewfit.common.arrays import Indices
from fewfit.compute.jit import compiled
from fewfit.label_files.digests import Digests

_MOST_EDITS = 2_000  # the search keeps 8 bytes × the square of this
_UNREACHED = -2


def locate_rows(old: Digests, new: Digests) -> Indices:
    """For each old row, the new row that it is, or -1 if it was edited or removed."""
    if np.array_equal(old, new[: len(old)]):
        return np.arange(len(old))
    rows = _aligned(np.array(old), np.array(new))
    lost, spare = np.flatnonzero(rows < 0), np.setdiff1d(np.arange(len(new)), rows)
    rows[lost] = np.append(spare, -1)[pair_in_order(old[lost], new[spare])]
    return rows


def pair_in_order(old: Digests, new: Digests) -> Indices:
    """The k-th old row with a digest is the k-th new row with it, or -1."""
    return _numbered(new).get_indexer(_numbered(old))


def _numbered(digests: Digests) -> pd.MultiIndex:
    repeat = pd.Series(digests).groupby(digests).cumcount()
    return pd.MultiIndex.from_arrays([digests, repeat])


def _aligned(old: Digests, new: Digests) -> Indices:
    """The rows that the fewest edits leave as they were. Appending counts as no edit."""
    most = min(_MOST_EDITS, len(old))
    reach = np.full((most + 1, 2 * most + 3), _UNREACHED, np.int32)
    n_edits = _search_edits(old, new, reach)
    if n_edits < 0:
        return _in_place(old, new)
    rows, middle = np.full(len(old), -1), most + 1
    endings = np.flatnonzero(reach[n_edits] == len(old)) - middle
    shift = min(endings, key=lambda shift: (shift != len(new) - len(old), abs(shift)))
    for edits in range(n_edits, 0, -1):
        before, at = reach[edits - 1], middle + shift
        # A replacement, a deletion or an insertion led here; of equals, the first.
        starts = {0: before[at] + 1, 1: before[at + 1] + 1, -1: before[at - 1]}
        step = max(starts, key=starts.__getitem__)
        kept = np.arange(starts[step], reach[edits, at])
        rows[kept] = kept + shift
        shift += step
    rows[: reach[0, middle]] = np.arange(reach[0, middle])
    return rows


def _in_place(old: Digests, new: Digests) -> Indices:
    """The rows that are the same at the same number, if those are too many to be chance."""
    rows, shared = np.full(len(old), -1), min(len(old), len(new))
    same = np.flatnonzero(old[:shared] == new[:shared])
    if 2 * len(same) > len(old):
        rows[same] = same
    return rows


@compiled
def _search_edits(old: Digests, new: Digests, reach: Any) -> int:
    """The number of edits that accounts for all old rows, or -1 if `reach` has no room for it.

    reach[e, middle + s] becomes the most old rows that e edits account for, when they leave the
    new rows shifted by s.
    """
    middle = len(reach)
    for edits in range(len(reach)):
        before = reach[edits - 1]
        for shift in range(-edits, min(edits, len(new)) + 1):
            at, end = middle + shift, min(len(old), len(new) - shift)
            row = min(max(before[at - 1], before[at] + 1, before[at + 1] + 1), end) if edits else 0
            while row < end and old[row] == new[row + shift]:
                row += 1
            reach[edits, at] = row
        if reach[edits].max() == len(old):
            return edits
    return -1
