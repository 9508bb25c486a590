"""The learner's pool when it lies in partitions.

Each partition joins its rows to the covered ones in a `PoolState` of its own, keeps their nearest
labels between passes, and sends up candidates. The strategies then run, unchanged, on those.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from fewfit.active import finding
from fewfit.active.candidates import CandidateRows, CoveredRows, Rule, partition_candidates
from fewfit.active.coverage import SUBSAMPLE_ROWS
from fewfit.active.farthest import Rank, farthest_rows, traverse_shortlist
from fewfit.active.state import PoolState
from fewfit.active.strategies import SHORTLIST_PER_PICK, Strategy, any_but
from fewfit.active.uncertainty import most_uncertain, uncertainties
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute import partitions
from fewfit.compute.partitions import RowSource
from fewfit.compute.threads import ThreadPool
from fewfit.datasets import Target

# A pass of farthest-first gathers as many rows as one machine's longest shortlist, and from each
# partition enough that a single far cluster does not end the pass after one pick.
_FARTHEST_ROWS, _FEWEST_FARTHEST_ROWS = 16_384, 8


class _Shortlist(NamedTuple):
    """The pool's farthest rows, rising. No row outside it ranks above `limit`."""

    rows: Indices
    X: Matrix
    squared: Floats
    limit: Rank


class DistributedPool:
    """Holds the covered rows and their labels, and reaches the open rows by passes."""

    def __init__(
        self, source: RowSource, new_state: Callable[[Matrix], PoolState], seed: int
    ) -> None:
        self.n, self._source, self._new_state = int(source.starts[-1]), source, new_state
        self._seed = seed
        self.covered: Indices = np.empty(0, np.int64)
        self.classes: dict[Any, None] = {}
        self._labels: dict[int, Any] = {}
        self._features = np.empty((0, source.n_features), np.float32)  # of `covered`, once read
        self._kept: Any = None  # a handle on what the partitions keep between passes
        self._for_finding: tuple[Indices, PoolState] | None = None

    def cover(self, rows: Indices) -> None:
        covered = np.concatenate([self.covered, np.setdiff1d(rows, self.covered)])
        partitions.check_covered(len(covered), self._source.n_features)
        self.covered, self._for_finding = covered, None

    def teach(self, labels: dict[int, Any]) -> None:
        self.cover(np.fromiter(labels, np.int64))
        if any(self._labels.get(row, label) != label for row, label in labels.items()):
            self._kept = None  # a correction: the partitions start afresh
        self._labels |= labels
        self.classes |= dict.fromkeys(labels.values())

    def labelled(self) -> Indices:
        return np.array(sorted(self._labels), np.int64)

    def covered_state(self) -> PoolState:
        """A pool of the covered rows alone, which is enough to predict from."""
        covered = self._covered_rows()
        return covered.state_with(covered.X[:0])

    def has_two_classes(self) -> bool:
        return len(set(self._labels.values())) > 1

    @property
    def target(self) -> Target:
        return self.covered_state().target

    def query(
        self, strategy: Strategy, count: int, random: Generator, threads: ThreadPool
    ) -> Indices:
        """`count` rows as the strategy picks them, or fewer if only copies are left."""
        if strategy.candidates == "subsample":
            return self._from_subsample(strategy, count, random, threads)
        if strategy.candidates == "uncertain":
            return self._from_most_uncertain(strategy, count, random, threads)
        if strategy.candidates == "none":
            return any_but(self.covered, self.n, count, random)
        start = self.covered[:0] if len(self.covered) else any_but(self.covered, self.n, 1, random)
        return self._traverse(start, count)

    def find(self, wanted: Any, count: int, random: Generator, threads: ThreadPool) -> Indices:
        """As `finding.find`, in two passes: one to fit the model, and one to rank all rows."""
        rows, state = self._for_finding = self._subsample(_open_rows, count)
        state.close_copies()
        model, covered = finding.finder(state, wanted), self._covered_rows()
        rule = partial(_likeliest, model, count)
        best = _merged(self._candidates(covered, rule), covered, rule, threads)
        places = rule(covered.state_with(best.X), threads)
        return finding.varied(best.rows[places], best.X[places], state, rows, wanted, random)

    def subsample_state(self) -> PoolState:
        """A pool of random open rows and the covered ones: that of `find`, if it still holds."""
        self._for_finding = self._for_finding or self._subsample(_open_rows, 0)
        self._for_finding[1].close_copies()
        return self._for_finding[1]

    def squared_radius(self) -> float:
        """The largest squared distance from a row to its nearest covered row."""
        return float(self._farthest(self._covered_rows()).squared.max())

    def _covered_rows(self) -> CoveredRows:
        if len(unread := self.covered[len(self._features) :]):
            features = partitions.take(self._source, unread, "Reading labelled rows")
            self._features = np.concatenate([self._features, features])
        places = dict(zip(self.covered.tolist(), range(len(self.covered)), strict=True))
        labels = {places[row]: label for row, label in self._labels.items()}
        covered = CoveredRows(self._new_state, self.covered, self._features, labels)
        return covered.with_fitted_estimator()

    def _subsample(self, rule: Rule, least: int) -> tuple[Indices, PoolState]:
        """As many random open rows as one machine would look at, and a pool that they begin."""
        covered = self._covered_rows()
        share = max(SUBSAMPLE_ROWS, least) / max(self.n - len(self.covered), 1)
        subsample = CandidateRows.joined(self._candidates(covered, rule, share))
        return subsample.rows, covered.state_with(subsample.X, subsample.saved)

    def _from_subsample(
        self, strategy: Strategy, count: int, random: Generator, threads: ThreadPool
    ) -> Indices:
        """Runs the strategy on a subsample of the pool."""
        rule = _with_uncertainties if strategy.needs_classes else _with_distances
        rows, state = self._subsample(rule, count)
        # It stops short only once the subsample is spent, and the pool may hold more.
        return self._traverse(rows[strategy.pick(state, count, random, threads)], count)

    def _from_most_uncertain(
        self, strategy: Strategy, count: int, random: Generator, threads: ThreadPool
    ) -> Indices:
        """Runs the strategy on each partition's most uncertain rows, which hold the pool's."""
        covered = self._covered_rows()
        rule = partial(_most_uncertain, SHORTLIST_PER_PICK * count)
        best = _merged(self._candidates(covered, rule), covered, rule, threads)
        state = covered.state_with(best.X, best.saved)
        state.close_copies()
        if not (count := min(count, int(state.is_open.sum()))):
            return best.rows[:0]
        return best.rows[strategy.pick(state, count, random, threads)]

    def _traverse(self, picks: Indices, count: int) -> Indices:
        """`picks`, extended towards `count` by farthest-first: a pass for each shortlist."""
        covered, kept = self._covered_rows(), self._kept
        if 0 < len(picks) < count:
            features = partitions.take(self._source, picks, "Reading picked rows")
            covered = covered.covering(picks, features)
        try:
            while (done := len(picks)) < count:
                rows, X, squared, limit = self._farthest(covered)
                kept = kept if done else self._kept
                if not squared.any():
                    break
                features_of = partial(_features_of, rows, self._new_state(X))
                picks = traverse_shortlist(features_of, rows, squared, limit, picks, count)
                covered = covered.covering(picks[done:], X[np.searchsorted(rows, picks[done:])])
        finally:  # picks cover nothing yet, so the partitions forget the passes that knew of them
            self._kept = kept
        return picks

    def _farthest(self, covered: CoveredRows) -> _Shortlist:
        """One pass for the rows that are surely the farthest from the covered ones."""
        n_parts = len(self._source.starts) - 1
        quota = max(math.ceil(_FARTHEST_ROWS / n_parts), _FEWEST_FARTHEST_ROWS)
        groups = list(self._candidates(covered, partial(_farthest, quota)))
        # A partition that filled its quota holds back only rows that rank below all that it sent.
        full = [group for group in groups if len(group.rows) == quota]
        limit = max(map(_lowest_rank, full), default=(0.0, -self.n))
        sent = CandidateRows.joined(groups)
        squared, rows = sent.squared, sent.rows
        is_sure = (squared > limit[0]) | ((squared == limit[0]) & (-rows >= limit[1]))
        return _Shortlist(rows[is_sure], sent.X[is_sure], squared[is_sure], limit)

    def _candidates(
        self, covered: CoveredRows, rule: Rule, share: float = 1.0
    ) -> Iterable[CandidateRows]:
        """One pass: what `rule` chooses in each partition, among a `share` of its rows."""
        pass_ = partial(partition_candidates, covered, rule, share, self._seed)
        groups, kept = self._source.scan_keeping(pass_, self._kept, "Scanning for candidates")
        yield from groups
        self._kept = kept  # only now, so that a pass that failed leaves nothing behind


def _merged(
    groups: Iterable[CandidateRows], covered: CoveredRows, rule: Rule, threads: ThreadPool
) -> CandidateRows:
    """The groups together, cut down by the rule that chose them whenever they grow many."""
    held: list[CandidateRows] = []
    for group in groups:
        held.append(group)
        if sum(len(later.rows) for later in held[1:]) > SUBSAMPLE_ROWS:
            together = CandidateRows.joined(held)
            state = covered.state_with(together.X, together.saved)
            held = [CandidateRows.of(state, np.sort(rule(state, threads)), together.rows)]
    return CandidateRows.joined(held)


def _lowest_rank(group: CandidateRows) -> Rank:
    return min(zip(group.squared.tolist(), (-group.rows).tolist(), strict=True))


def _features_of(shortlist: Indices, state: PoolState, rows: Indices) -> Matrix:
    return state.features(np.searchsorted(shortlist, rows))


# The rules by which a partition chooses its candidates.


def _open_rows(state: PoolState, threads: ThreadPool) -> Indices:
    return np.flatnonzero(state.is_open)


def _with_distances(state: PoolState, threads: ThreadPool) -> Indices:
    """All open rows, with their distances to the covered ones worked out."""
    rows = np.flatnonzero(state.is_open)
    state.nearest_covered.update(rows, state.covered, threads)
    return rows


def _with_uncertainties(state: PoolState, threads: ThreadPool) -> Indices:
    """The same, with their distances to the two nearest classes too."""
    rows = _with_distances(state, threads)
    if state.has_two_classes() and state.settings.estimator is None:
        uncertainties(state, rows, threads)
    return rows


def _farthest(count: int, state: PoolState, threads: ThreadPool) -> Indices:
    rows = np.flatnonzero(state.is_open)
    return farthest_rows(state.nearest_covered, rows, state.covered, count, threads)[0]


def _most_uncertain(count: int, state: PoolState, threads: ThreadPool) -> Indices:
    state.close_copies()
    return most_uncertain(state, count, threads)


def _likeliest(model: finding.Finder, count: int, state: PoolState, threads: ThreadPool) -> Indices:
    state.close_copies()
    return finding.likeliest(model, count, state, threads)
