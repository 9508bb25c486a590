"""Boosted trees as plain arrays, so that a model file needs neither pickle nor their library."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats
from fewfit.compute.jit import compiled
from fewfit.compute.threads import ThreadPool
from fewfit.gp.effects import Categories

Nodes = NDArray[np.int32]

LEAF = -1
_TASK_ROWS = 256


class Trees(NamedTuple):
    """Each output is the sum of its trees' leaves.

    The trees read the scaled features, followed by the row of `means` that each of the
    `categories` has; the last row stands for an unseen one.
    """

    roots: Nodes
    outputs: Nodes  # for each tree
    features: Nodes  # for each node; `LEAF` for a leaf
    numbers: NDArray[np.float32]  # a leaf's value, or the threshold above which a row goes right
    lefts: Nodes  # the left child, beside which stands the right
    categories: Categories | None
    means: Floats

    @property
    def title(self) -> str:
        return "boosted trees"

    def predict(self, X: Floats, threads: ThreadPool) -> Floats:
        out = np.zeros((len(X), self.means.shape[1]))

        def span(start: int, stop: int) -> None:
            inputs = X[start:stop]
            if self.categories is not None:
                means = self.means[self.categories.numbers(inputs)]
                inputs = np.hstack([inputs, means.reshape(len(inputs), -1)])
            _add_leaves(*self[:5], np.ascontiguousarray(inputs, np.float32), out[start:stop])

        threads.spans(span, len(X), _TASK_ROWS)
        return out

    def fits(self, n_features: int, n_outputs: int) -> bool:
        if self.categories is not None:
            n_features += len(self.categories.features) * n_outputs
        return bool(
            self.means.shape[1] == n_outputs
            and np.all((self.features >= LEAF) & (self.features < n_features))
            and np.all((self.outputs >= 0) & (self.outputs < n_outputs))
        )


@compiled
def _add_leaves(
    roots: Nodes,
    outputs: Nodes,
    features: Nodes,
    numbers: Floats,
    lefts: Nodes,
    X: Floats,
    out: Floats,
) -> None:
    """All rows go down a tree a level at a time, with no branch for the CPU to guess wrong."""
    rows, nodes, ends = np.empty((3, len(X)), np.uint32)
    for tree in range(len(roots)):
        n_walking = np.uint64(len(X) * (features[roots[tree]] != LEAF))
        for row in range(len(X)):
            rows[row], nodes[row], ends[row] = row, roots[tree], roots[tree]
        while n_walking:
            n_left = np.uint64(0)
            for at in range(n_walking):
                row, node = rows[at], nodes[at]
                node = np.uint32(lefts[node] + (X[row, np.uint32(features[node])] > numbers[node]))
                rows[n_left], nodes[n_left], ends[row] = row, node, node
                n_left += np.uint64(features[node] != LEAF)
            n_walking = n_left
        sums = out[:, outputs[tree]]
        for row in range(len(X)):
            sums[row] += numbers[ends[row]]
