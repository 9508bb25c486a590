"""Boosted trees as plain arrays, so that a model file needs neither pickle nor their library."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats
from fewfit.compute.jit import compiled, leaf
from fewfit.compute.panels import PANEL, as_panels
from fewfit.compute.simd import load, repeat, store, where_greater
from fewfit.compute.threads import ThreadPool
from fewfit.gp.effects import Categories

Nodes = NDArray[np.int32]

LEAF = -1
_FEW_ROWS, _TASK_ROWS = 8, 512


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
        def span(start: int, stop: int) -> Floats:
            inputs = X[start:stop]
            if self.categories is not None:
                means = self.means[self.categories.numbers(inputs)]
                inputs = np.concatenate([inputs, means.reshape(len(inputs), -1)], axis=1)
            out = np.zeros((self.means.shape[1], len(inputs) + PANEL))
            if len(inputs) <= _FEW_ROWS:
                _walk(*self[:5], np.array(inputs, np.float32, order="C"), out)
            else:
                _select(*self[:5], as_panels(inputs), out)
            return out.T[: len(inputs)]

        return np.concatenate(threads.spans(span, len(X), _TASK_ROWS))

    def fits(self, n_features: int, n_outputs: int) -> bool:
        if self.categories is not None:
            n_features += len(self.categories.features) * n_outputs
        return bool(
            self.means.shape[1] == n_outputs
            and np.all((self.features >= LEAF) & (self.features < n_features))
            and np.all((self.outputs >= 0) & (self.outputs < n_outputs))
        )


@leaf
def _walk(
    roots: Nodes,
    outputs: Nodes,
    features: Nodes,
    numbers: Floats,
    lefts: Nodes,
    X: Floats,
    out: Floats,
) -> None:
    """Each row follows its own path. For a few rows, that is the least work."""
    for tree in range(len(roots)):
        for row in range(len(X)):
            node = np.uint32(roots[tree])
            while features[node] != LEAF:
                node = np.uint32(lefts[node] + (X[row, np.uint32(features[node])] > numbers[node]))
            out[outputs[tree], row] += numbers[node]


@compiled
def _select(
    roots: Nodes,
    outputs: Nodes,
    features: Nodes,
    numbers: Floats,
    lefts: Nodes,
    panels: Floats,
    out: Floats,
) -> None:
    """From the leaves up, each split takes one child's value, for a whole panel of rows at once."""
    like = load(panels, 0, 4)
    for tree in range(len(roots)):
        root, end = roots[tree], roots[tree + 1] if tree + 1 < len(roots) else len(features)
        values, splits = np.empty((end - root) * PANEL, np.float32), np.empty(end - root, np.int64)
        n_splits, sums = 0, out[outputs[tree]]
        for node in range(end - 1, root - 1, -1):
            store(values, (node - root) * PANEL, repeat(numbers, node, like))
            splits[n_splits] = node
            n_splits += features[node] != LEAF
        for number in range(len(panels)):
            for node in splits[:n_splits]:
                cells = load(panels, (number * panels.shape[1] + features[node]) * PANEL, 4)
                at = (lefts[node] - root) * PANEL
                left, right = load(values, at, 4), load(values, at + PANEL, 4)
                chosen = where_greater(cells, repeat(numbers, node, like), right, left)
                store(values, (node - root) * PANEL, chosen)
            for row in range(np.uint64(PANEL)):
                sums[np.uint64(number * PANEL) + row] += values[row]
