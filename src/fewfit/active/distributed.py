"""The learner's pool when it lies in partitions.

Each partition joins its rows to the covered ones in a `State` of its own, keeps their nearest-label
state between passes, and sends up candidates. The strategies then run, unchanged, on those.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from fewfit.active.coverage import VIEW_ROWS, coverage
from fewfit.active.farthest import farthest_rows, traverse_shortlist
from fewfit.active.nominees import Known, Nominees, nominate
from fewfit.active.state import State
from fewfit.active.strategies import SHORTLIST_PER_PICK, STRATEGIES
from fewfit.active.tracker import Memory
from fewfit.active.uncertainty import doubts, most_uncertain
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute import partitions
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.partitions import Part, RowSource
from fewfit.compute.threads import ThreadPool, workers

Rule = Callable[[State, ThreadPool], Indices]

_FARTHEST_ROWS, _FEWEST_FARTHEST_ROWS = 16_384, 8  # from all partitions, and from one
# The strategies that choose among the most uncertain rows, and how many they need for a pick.
_DOUBTFUL = {"margin": 1, "uncertain_farthest_first": SHORTLIST_PER_PICK}


class Spread:
    """Knows which rows are covered, and nothing of the others."""

    def __init__(self, source: RowSource, new_state: Callable[[Matrix], State], seed: int) -> None:
        self.n, self._source, self._new_state = int(source.starts[-1]), source, new_state
        self._seed = seed
        self.covered: Indices = np.empty(0, np.int64)
        self.classes: dict[Any, None] = {}
        self._labels: dict[int, Any] = {}
        self._features = np.empty((0, source.n_features), np.float32)  # of `covered`, once read
        self._kept: Any = None

    def cover(self, rows: Indices) -> None:
        covered = np.concatenate([self.covered, np.setdiff1d(rows, self.covered)])
        partitions.check_covered(len(covered), self._source.n_features)
        self.covered = covered

    def teach(self, labels: dict[int, Any]) -> None:
        self.cover(np.fromiter(labels, np.int64))
        if any(self._labels.get(row, label) != label for row, label in labels.items()):
            self._kept = None  # a correction: the partitions start afresh
        self._labels |= labels
        self.classes |= dict.fromkeys(labels.values())

    def known(self) -> Known:
        if len(unread := self.covered[len(self._features) :]):
            features = partitions.take(self._source, unread, "Reading labelled rows")
            self._features = np.concatenate([self._features, features])
        places = dict(zip(self.covered.tolist(), range(len(self.covered)), strict=True))
        labels = {places[row]: label for row, label in self._labels.items()}
        return Known.of(self._new_state, self.covered, self._features, labels)

    def covered_alone(self) -> State:
        known = self.known()
        return known.around(known.X[:0])

    def query(self, strategy: str, count: int, random: Generator, pool: ThreadPool) -> Indices:
        """As the strategy of this name on the whole pool."""
        if strategy == "coverage":
            return self._coverage(count, random, pool)
        if strategy in _DOUBTFUL and len(set(self._labels.values())) > 1:
            rule = partial(_uncertain, _DOUBTFUL[strategy] * count)
            known = self.known()
            nominees = _best(self._nominees(known, rule), known, rule, pool)
            state = known.around(nominees.X, nominees.memory)
            return nominees.rows[STRATEGIES[strategy](state, count, random, pool)]
        if strategy in ("random", "margin"):
            return self._at_random(count, random)
        start = self.covered[:0] if len(self.covered) else self._at_random(1, random)
        return self._traverse(start, count)

    def squared_radius(self) -> float:
        return float(self._farthest(self.known())[1].max())

    def _at_random(self, count: int, random: Generator) -> Indices:
        ranks = random.choice(self.n - len(self.covered), count, replace=False)
        open_before = np.sort(self.covered) - np.arange(len(self.covered))
        return ranks + np.searchsorted(open_before, ranks, "right")

    def _coverage(self, count: int, random: Generator, pool: ThreadPool) -> Indices:
        known, share = self.known(), max(VIEW_ROWS, count) / (self.n - len(self.covered))
        view = Nominees.joined(self._nominees(known, _measured, share))
        chosen = coverage(known.around(view.X, view.memory), count, random, pool)
        # Picks repeat a covered row only once the view is spent, and the pool may hold more.
        X = np.concatenate([known.X, view.X[chosen]])
        firsts = distinct_rows(X, np.zeros(len(X), np.int64))[0] - len(known.X)
        return self._traverse(view.rows[chosen[firsts[firsts >= 0]]], count)

    def _traverse(self, picks: Indices, count: int) -> Indices:
        """`picks`, extended to `count` by farthest-first: a pass for each shortlist."""
        if len(picks) >= count:
            return picks
        known, kept = self.known(), self._kept
        if len(picks):
            known = known.covering(
                picks, partitions.take(self._source, picks, "Reading picked rows")
            )
        try:
            while len(picks) < count:
                shortlist, squared, limit = self._farthest(known)
                kept = kept if len(picks) else self._kept
                rows, done = shortlist.rows, len(picks)
                if squared.any():
                    features = partial(_features_of, rows, self._new_state(shortlist.X))
                    picks = traverse_shortlist(features, rows, squared, limit, picks, count)
                else:  # only copies of covered rows remain
                    picks = np.concatenate([picks, rows[: count - done]])
                latest = picks[done:]
                known = known.covering(latest, shortlist.X[np.searchsorted(rows, latest)])
        finally:
            self._kept = kept  # picks cover nothing until they are taught or skipped
        return picks

    def _farthest(self, known: Known) -> tuple[Nominees, Floats, tuple[float, int]]:
        """The farthest rows, their squared distances, and what no other row comes before."""
        n_parts = len(self._source.starts) - 1
        each = max(math.ceil(_FARTHEST_ROWS / n_parts), _FEWEST_FARTHEST_ROWS)
        offers = list(self._nominees(known, partial(_farthest, each)))
        # A partition holds back only rows that come after the last one that it sent.
        lasts = [
            min(zip(offer.squared.tolist(), (-offer.rows).tolist(), strict=True))
            for offer in offers
            if len(offer.rows) == each
        ]
        limit, everyone = max(lasts, default=(0.0, -self.n)), Nominees.joined(offers)
        squared, rows = everyone.squared, everyone.rows
        leading = (squared > limit[0]) | ((squared == limit[0]) & (-rows >= limit[1]))
        return Nominees(rows[leading], everyone.X[leading], {}), squared[leading], limit

    def _nominees(self, known: Known, rule: Rule, share: float = 1.0) -> Iterable[Nominees]:
        pass_ = partial(_nominate, known, rule, share, self._seed)
        offers, kept = self._source.scan_keeping(pass_, self._kept, "Scanning for candidates")
        yield from offers
        self._kept = kept  # only now, so that a pass that failed leaves nothing behind


def _best(offers: Iterable[Nominees], known: Known, rule: Rule, pool: ThreadPool) -> Nominees:
    """The offers together, cut down by the rule that made them whenever they grow many."""
    held: list[Nominees] = []
    for offer in offers:
        held.append(offer)
        if sum(len(nominees.rows) for nominees in held[1:]) > VIEW_ROWS:
            everyone = Nominees.joined(held)
            state = known.around(everyone.X, everyone.memory)
            best = nominate(state, np.sort(rule(state, pool)), len(everyone.rows))
            held = [best._replace(rows=everyone.rows[best.rows])]
    return Nominees.joined(held)


def _features_of(shortlist: Indices, state: State, rows: Indices) -> Matrix:
    return state.features(np.searchsorted(shortlist, rows))


def _nominate(
    known: Known, rule: Rule, share: float, seed: int, part: Part, memory: dict[str, Memory] | None
) -> tuple[Nominees, dict[str, Memory]]:
    """One partition's pass over a share of its rows: its candidates, and those rows' state."""
    covered = partitions.within(known.rows, part.first, part.n)
    own = np.arange(part.n)
    if share < 1:
        shuffled = np.random.default_rng([seed, part.number]).permutation(part.n)
        shuffled = shuffled[~np.isin(shuffled, covered)]
        own = np.sort(shuffled[: math.ceil(share * len(shuffled))])
    memory = {name: lines.among(own) for name, lines in (memory or {}).items()}
    state = known.around(part.features(own), memory)
    state.is_open[: len(own)] = ~np.isin(own, covered)
    chosen = np.flatnonzero(state.is_open)
    if len(chosen):
        with workers(1) as pool:
            chosen = np.sort(rule(state, pool))
    offer = nominate(state, chosen, len(own))._replace(rows=part.first + own[chosen])
    memory = state.memory(np.arange(len(own)), len(own))
    return offer, {name: lines.of(own) for name, lines in memory.items()}


def _measured(state: State, pool: ThreadPool) -> Indices:
    """All open rows, with what `coverage` needs to know of them worked out."""
    rows = np.flatnonzero(state.is_open)
    state.reach.update(rows, state.covered, pool)
    if state.has_two_classes() and state.estimator is None:
        doubts(state, rows, pool)
    return rows


def _farthest(count: int, state: State, pool: ThreadPool) -> Indices:
    return farthest_rows(state.reach, np.flatnonzero(state.is_open), state.covered, count, pool)[0]


def _uncertain(count: int, state: State, pool: ThreadPool) -> Indices:
    return most_uncertain(state, count, pool)
