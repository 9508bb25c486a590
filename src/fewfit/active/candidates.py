"""What travels between a learner and its partitions: covered rows down, and candidates up.

Wherever they meet, they make a `PoolState` whose own rows come first and the covered rows after.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fewfit.active.state import PoolState
from fewfit.active.tracker import SavedNearest
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute import partitions
from fewfit.compute.partitions import Part
from fewfit.compute.threads import ThreadPool, workers

Saved = dict[str, SavedNearest]  # by the name of the tracker
Rule = Callable[[PoolState, ThreadPool], Indices]  # chooses candidates among a state's open rows


class CoveredRows(NamedTuple):
    """The covered rows in order of arrival, with labels by place among them."""

    new_state: Callable[[Matrix], PoolState]
    rows: Indices
    X: Matrix
    labels: dict[int, Any]
    fitted_estimator: Any = None

    def with_fitted_estimator(self) -> "CoveredRows":
        """With the estimator fitted once, here, so that all partitions score rows alike."""
        state = self.state_with(self.X[:0])
        if state.settings.estimator is None or not state.has_two_classes():
            return self
        return self._replace(fitted_estimator=state.fitted_estimator)

    def covering(self, rows: Indices, X: Matrix) -> "CoveredRows":
        """With these rows, whose features are `X`, covered too."""
        return self._replace(rows=np.concatenate([self.rows, rows]), X=np.concatenate([self.X, X]))

    def state_with(self, own: Matrix, saved: Saved | None = None) -> PoolState:
        """A pool of the open rows `own`, followed by the covered rows."""
        state, n = self.new_state(np.concatenate([own, self.X])), len(own)
        state.cover(np.arange(n, state.n))
        state.teach({n + place: label for place, label in self.labels.items()})
        state.restore(saved or {}, n)
        if self.fitted_estimator is not None:
            state.fitted["estimator"] = self.fitted_estimator
        return state


class CandidateRows(NamedTuple):
    """Candidates in rising order of row, with what the trackers know of them."""

    rows: Indices
    X: Matrix
    saved: Saved

    @classmethod
    def of(cls, state: PoolState, places: Indices, own_rows: Indices) -> "CandidateRows":
        """Those at `places` in a state whose own rows are the pool's `own_rows`."""
        return cls(own_rows[places], state.X[places], state.save(places, len(own_rows)))

    @classmethod
    def joined(cls, groups: Iterable["CandidateRows"]) -> "CandidateRows":
        """The candidates of successive partitions, as one group."""
        rows, blocks, saves = zip(*groups, strict=True)
        pieces: dict[str, list[SavedNearest]] = {}
        for start, saved in zip(np.cumsum([0, *map(len, rows)]), saves, strict=False):
            for name, piece in saved.items():
                pieces.setdefault(name, []).append(piece._replace(places=piece.places + start))
        saved = {
            name: SavedNearest(*map(np.concatenate, zip(*each, strict=True)))
            for name, each in pieces.items()
        }
        return cls(np.concatenate(rows), np.concatenate(blocks), saved)

    @property
    def squared(self) -> Floats:
        """Each one's squared distance to the covered rows, which must have been measured."""
        return self.saved["nearest_covered"].squared[:, 0] if len(self.rows) else np.empty(0)


def partition_candidates(
    covered: CoveredRows, rule: Rule, share: float, seed: int, part: Part, saved: Saved | None
) -> tuple[CandidateRows, Saved]:
    """One partition's pass: what `rule` chooses among a `share` of its rows, and what the
    partition keeps for its next pass."""
    covered_here = partitions.within(covered.rows, part.first, part.n)
    own = np.arange(part.n) if share >= 1 else _random_share(part, covered_here, share, seed)
    saved = {name: lines.among(own) for name, lines in (saved or {}).items()}
    state = covered.state_with(part.features(own), saved)
    state.is_open[: len(own)] = ~np.isin(own, covered_here)
    chosen = np.flatnonzero(state.is_open)
    if len(chosen):
        with workers(1) as threads:
            chosen = np.sort(rule(state, threads))
    saved = state.save(np.arange(len(own)), len(own))
    candidates = CandidateRows.of(state, chosen, part.first + own)
    return candidates, {name: lines.of(own) for name, lines in saved.items()}


def _random_share(part: Part, covered: Indices, share: float, seed: int) -> Indices:
    """The first open rows of one fixed random order, so that successive passes share their work."""
    shuffled = np.random.default_rng([seed, part.number]).permutation(part.n)
    shuffled = shuffled[~np.isin(shuffled, covered)]
    return np.sort(shuffled[: math.ceil(share * len(shuffled))])
