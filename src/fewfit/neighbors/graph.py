"""An approximate k-nearest-neighbour graph."""

import math

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.compute.nearest import ExactIndex, Found
from fewfit.compute.threads import ThreadPool

_CELL_ROWS = 500


def neighbor_graph(X: Matrix, k: int, rng: np.random.Generator, threads: ThreadPool) -> Matrix:
    """A symmetric CSR matrix that joins each row to about its `k` nearest, by 1 / distance.

    Random rows cut the data into Voronoi cells. A row looks for neighbours in the two cells
    nearest to it, which makes the search exact up to a thousand rows.
    """
    n = X.shape[0]
    n_cells = int(min(n / _CELL_ROWS, math.sqrt(n)))
    found = Found.empty(n, min(k + 1, n))
    if n_cells <= 2:
        ExactIndex(X).search(X, found, threads)
    else:
        cells = Found.empty(n, 2)
        ExactIndex(X[rng.choice(n, n_cells, replace=False)]).search(X, cells, threads)
        residents = class_members(cells.ids[:, 0], n_cells)
        for visitors in (residents, class_members(cells.ids[:, 1], n_cells)):
            threads.map(
                lambda cell: _visit(X, *cell, found, threads), zip(residents, visitors, strict=True)
            )

    is_edge = (found.ids >= 0) & (found.ids != np.arange(n)[:, None])
    distances = np.sqrt(found.squared[is_edge])
    # Rows that coincide are joined strongly, but not infinitely so.
    shortest = 1e-3 * distances.mean() if distances.any() else 1.0
    starts = np.append(0, np.cumsum(is_edge.sum(axis=1)))
    graph = sparse.csr_array(
        (1 / np.maximum(distances, shortest), found.ids[is_edge], starts), (n, n)
    )
    return graph.maximum(graph.T)


def _visit(
    X: Matrix, residents: Indices, visitors: Indices, found: Found, threads: ThreadPool
) -> None:
    if len(residents) and len(visitors):
        part = found.at(visitors)
        ExactIndex(X[residents]).search(X[visitors], part, threads, ids=residents)
        found.squared[visitors], found.ids[visitors] = part
