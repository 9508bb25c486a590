"""Searching rows of which many are equal, at the cost of the distinct ones."""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Indices, Matrix
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.jit import compiled
from fewfit.compute.screening import Found, offer

_WORTH_MERGING = 2  # rows equal to an average row, itself included


class Copies(NamedTuple):
    """Set s of equal rows is `members[starts[s]:starts[s + 1]]`. Sets go by their first rows."""

    starts: Indices
    members: Indices

    @classmethod
    def of(cls, X: Matrix) -> "Copies | None":
        """None if there are too few to repay a second matrix of the distinct rows."""
        sets = distinct_rows(X, np.zeros(X.shape[0], np.int64))[1]
        sizes = np.bincount(sets)
        if sizes[sets].mean() < _WORTH_MERGING:
            return None
        return cls(np.append(0, np.cumsum(sizes)), np.argsort(sets, kind="stable"))

    @property
    def firsts(self) -> Indices:
        return self.members[self.starts[:-1]]

    def expand(self, sets: Found, k: int) -> Found:
        """The `k` nearest rows, from up to `k` nearest sets."""
        rows = Found.empty(len(sets.ids), k)
        _expand(self.starts, self.members, sets, rows)
        return rows


@compiled
def _expand(starts: Indices, members: Indices, sets: Found, rows: Found) -> None:
    k, no_groups = rows.ids.shape[1], members[:0]
    for query in range(len(sets.ids)):
        for place in range(sets.ids.shape[1]):
            found, squared = sets.ids[query, place], sets.squared[query, place]
            if squared > rows.squared[query, -1]:
                break
            for at in range(starts[found], min(starts[found] + k, starts[found + 1])):
                offer(rows, query, squared, members[at], no_groups)
