"""A model's decision values on held-out nodes, in memory that grows as nodes × classes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.compute.kernels import times_matrix, value_cost
from fewfit.compute.threads import ThreadPool
from fewfit.svm.gram import Computed, scrambled
from fewfit.svm.pairs import Machines

MOST_VALUES = 1 << 21  # nodes × pairs that are held at once: 16 MB
_SCORING_COST = 2e4  # multiply-adds that scoring one node is worth


class Decisions:
    """Those of `machines` for the `nodes` of `gram`, whose classes are `codes`.

    `own[c]` lists the pairs that class c is in. `own_values` has a node's values for those pairs.
    The values of all pairs are kept only if they are few, and otherwise computed on demand.
    """

    def __init__(
        self,
        gram: Computed,
        machines: Machines,
        nodes: Indices,
        codes: Indices,
        own: Indices,
        threads: ThreadPool,
    ) -> None:
        support = machines.support[scrambled(len(machines.support))]
        self._gram, self._vectors, self._threads = gram, gram.rows.take(support), threads
        self._weights, self._intercepts = machines.weights[support], machines.intercepts
        self.nodes, self.codes = nodes, codes
        self.work = len(nodes) * (len(support) * value_cost(self._vectors) + _SCORING_COST)
        self.kept: Floats | None = None
        if len(nodes) * len(self._intercepts) <= MOST_VALUES:
            self.kept = self._sums(nodes, self._weights) + self._intercepts
            self.own_values: Floats = np.take_along_axis(self.kept, own[codes], 1)
            return
        self.own_values = self._intercepts[own[codes]]
        tables = _own_columns(self._weights, len(own))
        for members, weights in zip(class_members(codes, len(own)), tables, strict=True):
            self.own_values[members] += self._sums(nodes[members], weights)

    def each(self, function: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """`function` of the values of all pairs, for a few nodes at a time."""
        if self.kept is not None:
            return function(self.kept)
        n_chunks = min(len(self.nodes), -(-len(self.nodes) * len(self._intercepts) // MOST_VALUES))
        return np.concatenate(
            [
                function(self._sums(nodes, self._weights) + self._intercepts)
                for nodes in np.array_split(self.nodes, n_chunks)
            ]
        )

    def _sums(self, nodes: Indices, weights: Matrix) -> Floats:
        gram = self._gram
        return times_matrix(gram.function, gram.rows, nodes, self._vectors, weights, self._threads)


def _own_columns(weights: Matrix, n_classes: int) -> Iterator[Matrix]:
    """For each class, the columns of its pairs. SciPy would slice them far more slowly."""
    n, (first, second) = weights.shape[0], np.triu_indices(n_classes, 1)
    vectors = np.repeat(np.arange(n, dtype=np.int32), np.diff(weights.indptr))
    # Each entry serves both classes of its pair.
    sides = np.column_stack([first, second]).astype(np.int16)[weights.indices].ravel()
    for code, own in enumerate(class_members(sides, n_classes)):
        rivals, entries = sides[own ^ 1], own >> 1
        starts = np.append(0, np.cumsum(np.bincount(vectors[entries], minlength=n)))
        table = weights.data[entries], rivals - (rivals > code), starts
        yield sparse.csr_array(table, shape=(n, n_classes - 1))
