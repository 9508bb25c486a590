"""The two-class problems of all pairs of classes, end to end in a few arrays.

There may be half a million pairs, so nothing that is done for every trial loops over them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import MAX_CLASSES
from fewfit.svm.solver import Problem


@dataclass(frozen=True, eq=False)
class Problems:
    """Pair p is the entries from `edges[p]` to `edges[p + 1]` of the fields of a `Problem`."""

    edges: Indices
    positions: Indices
    bounds: Floats
    start: Floats | None = None

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> "Problems":
        """Either all of these have a start, or none has."""
        positions, bounds, starts = zip(*problems, strict=True)
        start = None if starts[0] is None else np.concatenate(starts)
        edges = np.cumsum([0, *map(len, positions)])
        return cls(edges, np.concatenate(positions), np.concatenate(bounds), start)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, pair: int) -> Problem:
        own = slice(self.edges[pair], self.edges[pair + 1])
        start = None if self.start is None else self.start[own]
        return Problem(self.positions[own], self.bounds[own], start)

    @property
    def sizes(self) -> Indices:
        return self.edges[1:] - self.edges[:-1]

    def scaled(self, factor: float) -> "Problems":
        return replace(self, bounds=self.bounds * factor)

    def entries(self, pairs: Indices) -> Indices | slice:
        """Where these pairs are in the arrays."""
        if len(pairs) == 1:
            return slice(self.edges[pairs[0]], self.edges[pairs[0] + 1])
        sizes = self.edges[pairs + 1] - self.edges[pairs]
        return np.arange(sizes.sum()) + np.repeat(self.edges[pairs + 1] - np.cumsum(sizes), sizes)

    def take(self, pairs: Indices) -> "Problems":
        own, sizes = self.entries(pairs), self.edges[pairs + 1] - self.edges[pairs]
        start = None if self.start is None else self.start[own]
        return Problems(
            np.append(0, np.cumsum(sizes)), self.positions[own], self.bounds[own], start
        )


def pair_problems(members: Sequence[Indices], bounds: Floats) -> Problems:
    """The problem of each pair, from each class's positions and each position's bound."""
    if len(members) > MAX_CLASSES:
        raise ValueError(
            f"An SVM takes at most {MAX_CLASSES} classes, got {len(members)}; use k-NN instead."
        )
    sides = [(positions, bounds[positions]) for positions in members]
    return Problems.of(
        Problem(np.concatenate([first, second]), np.concatenate([positive, -negative]))
        for (first, positive), (second, negative) in combinations(sides, 2)
    )
