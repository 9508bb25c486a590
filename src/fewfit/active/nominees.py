"""What travels between a learner and its partitions: covered rows down, and candidates up.

Wherever they meet, they make a `State` whose own rows come first and the covered rows after.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fewfit.active.state import State
from fewfit.active.tracker import Memory
from fewfit.common.arrays import Floats, Indices, Matrix


class Known(NamedTuple):
    """The covered rows in order of arrival, with labels by place among them."""

    new_state: Callable[[Matrix], State]
    rows: Indices
    X: Matrix
    labels: dict[int, Any]
    fitted_estimator: Any = None

    @classmethod
    def of(
        cls, new_state: Callable[[Matrix], State], rows: Indices, X: Matrix, labels: dict[int, Any]
    ) -> "Known":
        """The estimator is fitted once, here, so that all partitions doubt alike."""
        known = cls(new_state, rows, X, labels)
        state = known.around(X[:0])
        if state.estimator is None or not state.has_two_classes():
            return known
        return known._replace(fitted_estimator=state.fitted_estimator)

    def covering(self, rows: Indices, X: Matrix) -> "Known":
        return self._replace(rows=np.concatenate([self.rows, rows]), X=np.concatenate([self.X, X]))

    def around(self, own: Matrix, memory: dict[str, Memory] | None = None) -> State:
        state, n = self.new_state(np.concatenate([own, self.X])), len(own)
        state.cover(np.arange(n, state.n))
        state.teach({n + place: label for place, label in self.labels.items()})
        state.recall(memory or {}, n)
        if self.fitted_estimator is not None:
            state.fitted_estimator = self.fitted_estimator
        return state


class Nominees(NamedTuple):
    """Candidates in rising order of row, with what the trackers know of them."""

    rows: Indices
    X: Matrix
    memory: dict[str, Memory]

    @classmethod
    def joined(cls, offers: Iterable["Nominees"]) -> "Nominees":
        rows, blocks, memories = zip(*offers, strict=True)
        pieces: dict[str, list[Memory]] = {}
        for start, memory in zip(np.cumsum([0, *map(len, rows)]), memories, strict=False):
            for name, piece in memory.items():
                pieces.setdefault(name, []).append(piece._replace(places=piece.places + start))
        memory = {
            name: Memory(*map(np.concatenate, zip(*each, strict=True)))
            for name, each in pieces.items()
        }
        return cls(np.concatenate(rows), np.concatenate(blocks), memory)

    @property
    def squared(self) -> Floats:
        """Each one's squared distance to the covered rows, which must have been measured."""
        return self.memory["reach"].squared[:, 0] if len(self.rows) else np.empty(0)


def nominate(state: State, rows: Indices, n_own: int) -> Nominees:
    return Nominees(rows, state.X[rows], state.memory(rows, n_own))
