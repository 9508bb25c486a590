"""Equal rows are solved as one, whose bound is the sum of theirs."""

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.jit import compiled


class MergedRows:
    """The rows that have a bound, in order of their codes, with or without merging repeats.

    `firsts` has a row of the data for each merged row, and `codes` and `bounds` go with it.
    """

    def __init__(self, X: Matrix, codes: Indices, bounds: Floats, merge: bool) -> None:
        firsts, sets = distinct_rows(X, codes) if merge else (np.arange(len(codes)),) * 2
        totals, self._filled = bounds, bounds
        if len(firsts) < len(codes):
            totals, self._filled = np.zeros(len(firsts)), np.empty(len(codes))
            _running_totals(sets, bounds, totals, np.zeros(len(firsts)), self._filled)
        kept = np.flatnonzero(totals)
        narrow_codes = codes[firsts[kept]].astype(np.min_scalar_type(codes.max()))  # a radix sort
        self._kept = kept[np.argsort(narrow_codes, kind="stable")]
        self._sets, self._row_bounds = sets, bounds
        self.firsts, self.bounds = firsts[self._kept], totals[self._kept]
        self.codes = codes[self.firsts]

    def spread(self, weights: Matrix) -> Matrix:
        """A line of weights for each row of the data: copies are filled to their bounds in turn."""
        support = np.flatnonzero(np.diff(weights.indptr))
        lines = np.full(len(self._sets), -1)
        lines[self._kept[support]] = support
        lines = lines[self._sets]
        rows = np.flatnonzero((lines >= 0) & (self._row_bounds > 0))
        copies = weights[lines[rows]]
        counts, size = np.diff(copies.indptr), np.abs(copies.data)
        bounds, filled = (
            np.repeat(each[rows], counts) for each in (self._row_bounds, self._filled)
        )
        shares = np.where(size >= filled, bounds, np.maximum(size - (filled - bounds), 0))
        starts = np.zeros(len(lines) + 1, np.int64)
        starts[rows + 1] = counts
        spread = sparse.csr_array(
            (np.copysign(shares, copies.data), copies.indices, np.cumsum(starts)),
            shape=(len(lines), weights.shape[1]),
        )
        spread.eliminate_zeros()
        return spread


@compiled
def _running_totals(
    sets: Indices, bounds: Floats, totals: Floats, lost: Floats, filled: Floats
) -> None:
    """Each set's sum of bounds, and for each row that sum up to and including itself.

    The sums are Kahan's: under a large kernel, an error in their last digits moves the model.
    """
    for row in range(len(sets)):
        at = sets[row]
        term = bounds[row] - lost[at]
        filled[row] = totals[at] + term
        lost[at], totals[at] = (filled[row] - totals[at]) - term, filled[row]
