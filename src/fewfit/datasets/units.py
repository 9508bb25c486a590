"""A table's units of evidence: copies of a row, groups of rows, and stretches of time.

No fold parts a unit, and an interval counts it once.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fewfit.common.arrays import Indices, Split
from fewfit.common.messages import InputError, parameter


@dataclass(frozen=True, eq=False)
class Units:
    """Each array has a number for each row, and rows with the same number belong together."""

    ids: Indices
    times: Indices | None = None  # a higher number is later
    copies: Indices | None = None  # None until they have been sought
    is_grouped: bool = False  # by the user
    group_column: str | None = None

    @property
    def is_ordered(self) -> bool:
        return self.times is not None

    def take(self, rows: Indices) -> Self:
        times, copies = (None if a is None else a[rows] for a in (self.times, self.copies))
        return replace(self, ids=self.ids[rows], times=times, copies=copies)

    def with_copies(self, rows: Indices, originals: Indices) -> Self:
        """With each of `rows` in one unit with the row that it is a copy of."""
        copies, ids = np.arange(len(self.ids)), self.ids
        copies[rows] = originals
        if (rows != originals).any():
            ends = ids[rows], ids[originals]
            links = sparse.coo_array((np.ones(len(rows)), ends), shape=(ids.max() + 1,) * 2)
            ids = connected_components(links, directed=False)[1][ids].astype(np.int64)
        return replace(self, ids=ids, copies=copies)

    @property
    def most_folds(self) -> int:
        if self.times is None:
            return len(np.unique(self.ids))
        return len(np.unique(self._starts(self.times))) - 1

    def folds(
        self, n_folds: int, seed: int, strata: Indices | None = None, repeats: int = 1
    ) -> list[Split]:
        """Shuffled folds that keep the shares of `strata`, or else ever later stretches of time."""
        if (most := self.most_folds) < n_folds:
            kind = "groups or distinct rows"
            kind = f"different values of {parameter('order')}" if self.is_ordered else kind
            raise InputError(
                f"The labelled rows have only {most + self.is_ordered} {kind}, and {n_folds} folds "
                f"need {n_folds + self.is_ordered}; lower {parameter('folds')}."
            )
        if self.times is not None:
            return _forward(self._starts(self.times), n_folds)
        strata = np.zeros(len(self.ids), np.int64) if strata is None else strata
        return _shuffled(self.ids, strata, n_folds, repeats, seed)

    def _starts(self, times: Indices) -> Indices:
        """For each row, the rank of the first time in its unit."""
        starts = np.full(self.ids.max() + 1, times.max())
        np.minimum.at(starts, self.ids, times)
        return np.unique(starts[self.ids], return_inverse=True)[1]


def _shuffled(ids: Indices, strata: Indices, n_folds: int, repeats: int, seed: int) -> list[Split]:
    """A unit counts as of its rarest class, so that each class is spread over the folds."""
    from sklearn.model_selection import RepeatedStratifiedKFold

    rarest_first = np.argsort(np.bincount(strata)[strata], kind="stable")
    distinct, leaders = np.unique(ids[rarest_first], return_index=True)
    kinds, units = strata[rarest_first[leaders]], np.searchsorted(distinct, ids)
    kinds = kinds * (np.bincount(kinds).max() >= n_folds)
    splitter = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=repeats, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # of small classes, which `Folds.check` names
        held = [np.isin(units, test) for _, test in splitter.split(kinds, kinds)]
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in held]


def _forward(ranks: Indices, n_folds: int) -> list[Split]:
    """Stretches of about equal length, of which the first is only trained on."""
    steps = np.arange(1, n_folds + 1)
    ideal = np.sort(ranks)[steps * len(ranks) // (n_folds + 1)]
    # Equal times stay together, so a common one could leave a stretch empty: keep cuts apart.
    slack = np.clip(np.maximum.accumulate(ideal - steps), 0, ranks.max() - n_folds)
    stretches = np.searchsorted(slack + steps, ranks, "right")
    return [(np.flatnonzero(stretches < at), np.flatnonzero(stretches == at)) for at in steps]
