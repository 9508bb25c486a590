"""One class at every resolution, from a few hundred nodes to all its rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.coarsening import Coarsening
from fewfit.multilevel.sizes import GRAPH_ROWS
from fewfit.neighbors.graph import neighbor_graph

_NEIGHBOURS = 10  # of a node in the graph, as in KaSVM
_SAMPLE_GROWTH = 3  # about what one round of coarsening takes away
_STALLED = 0.9  # a round that keeps more than this share of the nodes ends the coarsening


class Nodes(NamedTuple):
    """Points that stand for a class, each with the weight of the rows it stands for."""

    X: Matrix
    weights: Floats
    parents: Matrix = None  # fine to coarse, if the next coarser nodes were made from these


class Hierarchy:
    """Depth 0 is all the rows, and each further depth has fewer nodes.

    Only `graph_rows` rows are coarsened through a graph. Between them and all the rows lie nested
    random samples, which cost nothing until they are reached, and often never are.
    """

    def __init__(
        self,
        features: Callable[[Indices], Matrix],
        rows: Indices,
        weights: Floats,
        graph_rows: float,
    ) -> None:
        """`rows` come in random order, and `features(rows)` reads them."""
        self._features, self._rows, self._weights = features, rows, weights
        self.sizes = sample_sizes(len(rows), graph_rows)
        self._built: dict[int, Nodes] = {}

    def coarsen(
        self, coarsening: Coarsening, size: int, rng: np.random.Generator, threads: ThreadPool
    ) -> None:
        """Add depths until there are at most `size` nodes."""
        depth = len(self.sizes) - 1
        self._built[depth] = fine = self.nodes(depth)
        self.sizes[depth] = len(fine.weights)
        while len(fine.weights) > size:
            parents = coarsening(
                neighbor_graph(fine.X, _NEIGHBOURS, rng, threads), fine.weights, rng
            )
            if parents.shape[1] > _STALLED * parents.shape[0]:
                break
            self._built[depth] = fine._replace(parents=parents)
            depth += 1
            self._built[depth] = fine = _contract(fine, parents)
            self.sizes.append(len(fine.weights))

    def nodes(self, depth: int) -> Nodes:
        """The nodes at `depth`. Their weights sum to those of all the rows."""
        if depth in self._built:
            return self._built[depth]
        sample = np.sort(self._rows[: self.sizes[depth]])
        X, weights, _ = merge_copies(self._features(sample), self._weights[sample])
        if depth:
            weights *= self._weights[self._rows].sum() / weights.sum()
        return Nodes(X, weights)

    def children(self, chosen: Floats, coarse: int, fine: int) -> Floats:
        """Carry marks on the nodes at depth `coarse` down to their descendants at depth `fine`."""
        for depth in range(coarse - 1, fine - 1, -1):
            chosen = self._built[depth].parents @ chosen
        return chosen


def coarsened(
    nodes: Nodes, coarsening: Coarsening, size: int, rng: np.random.Generator, threads: ThreadPool
) -> Nodes:
    """At most `size` weighted means that stand for `nodes`, unless the coarsening stalls."""
    rows = rng.permutation(len(nodes.weights))
    hierarchy = Hierarchy(nodes.X.__getitem__, rows, nodes.weights, GRAPH_ROWS)
    hierarchy.coarsen(coarsening, size, rng, threads)
    return hierarchy.nodes(len(hierarchy.sizes) - 1)


def sample_sizes(n: int, enough: float) -> list[int]:
    """The sizes of nested samples, from all `n` rows down to the first that is small `enough`."""
    sizes = [n]
    while sizes[-1] > enough:
        sizes.append(sizes[-1] // _SAMPLE_GROWTH)
    return sizes


def merge_copies(X: Matrix, weights: Floats) -> Nodes:
    """One node for each set of equal rows."""
    firsts, groups = distinct_rows(X, np.zeros(len(weights), np.int64))
    merged = np.bincount(groups, weights).astype(float)
    return Nodes(X if len(firsts) == len(weights) else X[firsts], merged)


def _contract(fine: Nodes, parents: Matrix) -> Nodes:
    """Each coarse node is the weighted mean of its children."""
    shares = sparse.csr_array(parents.T * fine.weights)
    weights = shares.sum(axis=1)
    means = sparse.csr_array(shares / weights[:, None], dtype=fine.X.dtype) @ fine.X
    return Nodes(means, weights * (fine.weights.sum() / weights.sum()))
