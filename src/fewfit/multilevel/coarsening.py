"""Four ways to turn a neighbour graph into fewer nodes.

Each takes the graph, the nodes' weights and a random generator, and returns a sparse matrix whose
entry (fine, coarse) is the share of the fine node that goes to the coarse one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import compiled

Coarsening = Callable[[Matrix, Floats, np.random.Generator], Matrix]

# The caps and rates make each round of coarsening keep about a third of the nodes.
_LARGEST_CLUSTER = 5
_BALL_RATE, _LARGEST_BALL = 0.4, 8
_ROUNDS, _SETTLED_SHARE = 10, 0.05  # label propagation ends when fewer nodes than this share move
# A seed has twice the mean volume, or less than this share of its links to other seeds.
_SEED_VOLUME, _SEED_COUPLING, _SEEDS_A_NODE = 2.0, 0.4, 2


def label_propagation(graph: Matrix, weights: Floats, rng: np.random.Generator) -> Matrix:
    """Nodes, lowest degree first, join the cluster with room that pulls them most."""
    order = np.argsort(np.diff(graph.indptr) + rng.random(len(weights)))
    return _from_clusters(_propagate(_arrays(graph), order))


def low_diameter(graph: Matrix, weights: Floats, rng: np.random.Generator) -> Matrix:
    """Each node starts a breadth-first ball at a random time, unless another reaches it first."""
    head_starts = rng.exponential(1 / _BALL_RATE, len(weights))
    times = head_starts.max() - head_starts
    return _from_clusters(_grow_balls(_arrays(graph), np.argsort(times), times))


def independent_set(graph: Matrix, weights: Floats, rng: np.random.Generator) -> Matrix:
    """Keep random maximal independent sets until half the nodes are kept; drop the others."""
    n = len(weights)
    kept = np.flatnonzero(_independent_sets(_arrays(graph), rng.permutation(n)))
    return sparse.csr_array((np.ones(len(kept)), (kept, np.arange(len(kept)))), (n, len(kept)))


def amg(graph: Matrix, weights: Floats, rng: np.random.Generator) -> Matrix:
    """Heavy or isolated nodes become seeds, and each other node is split among nearby seeds."""
    volumes = weights + graph @ (weights / np.maximum(graph.sum(axis=1), 1e-300))
    is_seed = volumes > _SEED_VOLUME * volumes.mean()
    _add_seeds(_arrays(graph), np.argsort(-volumes, kind="stable"), is_seed)
    links = graph.tocoo()
    to_seed = is_seed[links.col] & ~is_seed[links.row]
    fine, seed, strength = links.row[to_seed], links.col[to_seed], links.data[to_seed]
    order = np.lexsort((-strength, fine))
    order = order[np.arange(len(order)) - np.searchsorted(fine[order], fine[order]) < _SEEDS_A_NODE]
    seeds = np.flatnonzero(is_seed)
    fine, seed = np.append(fine[order], seeds), np.append(seed[order], seeds)
    strength = np.append(strength[order], np.ones(len(seeds)))
    shares = strength / np.bincount(fine, strength)[fine]
    return sparse.csr_array(
        (shares, (fine, np.searchsorted(seeds, seed))), (len(weights), len(seeds))
    )


COARSENINGS: dict[str, Coarsening] = {
    "label_propagation": label_propagation,
    "low_diameter": low_diameter,
    "independent_set": independent_set,
    "amg": amg,
}


def _arrays(graph: Matrix) -> tuple[Indices, Indices, Floats]:
    return graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data


def _from_clusters(names: Indices) -> Matrix:
    clusters = np.unique(names, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(names)), clusters, np.arange(len(names) + 1)))


@compiled
def _propagate(graph: Any, order: Indices) -> Indices:
    starts, neighbours, strengths = graph
    n = len(order)
    cluster, sizes, pull = np.arange(n), np.full(n, 1), np.zeros(n)
    for _ in range(_ROUNDS):
        moved = 0
        for node in order:
            own = best = cluster[node]
            for edge in range(starts[node], starts[node + 1]):
                pull[cluster[neighbours[edge]]] += strengths[edge]
            strongest = pull[own]
            for edge in range(starts[node], starts[node + 1]):
                other = cluster[neighbours[edge]]
                if pull[other] > strongest and sizes[other] < _LARGEST_CLUSTER:
                    best, strongest = other, pull[other]
                pull[other] = 0
            sizes[own] -= 1
            sizes[best] += 1
            cluster[node] = best
            moved += best != own
        if moved < _SETTLED_SHARE * n:
            break
    return cluster


@compiled
def _grow_balls(graph: Any, order: Indices, times: Floats) -> Indices:
    """Merge two queues in time order: nodes due to start, and nodes due to claim neighbours."""
    starts, neighbours, _ = graph
    n = len(order)
    ball, sizes = np.full(n, -1), np.zeros(n, np.int64)
    queue, due = np.empty(n, np.int64), np.empty(n)
    head = tail = waiting = 0
    while tail < n:
        if head == tail or times[order[waiting]] < due[head]:
            node = order[waiting]
            waiting += 1
            if ball[node] < 0:
                ball[node], sizes[node], queue[tail], due[tail] = node, 1, node, times[node] + 1
                tail += 1
            continue
        centre = ball[queue[head]]
        for edge in range(starts[queue[head]], starts[queue[head] + 1]):
            node = neighbours[edge]
            if ball[node] < 0 and sizes[centre] < _LARGEST_BALL:
                ball[node], queue[tail], due[tail] = centre, node, due[head] + 1
                sizes[centre] += 1
                tail += 1
        head += 1
    return ball


@compiled
def _independent_sets(graph: Any, order: Indices) -> NDArray[np.bool_]:
    starts, neighbours, _ = graph
    kept, n_kept = np.zeros(len(order), np.bool_), 0
    while 2 * n_kept < len(order):
        blocked = kept.copy()
        for node in order:
            if not blocked[node] and 2 * n_kept < len(order):
                kept[node] = True
                n_kept += 1
                for edge in range(starts[node], starts[node + 1]):
                    blocked[neighbours[edge]] = True
    return kept


@compiled
def _add_seeds(graph: Any, order: Indices, is_seed: NDArray[np.bool_]) -> None:
    starts, neighbours, strengths = graph
    for node in order:
        to_seeds = to_all = 0.0
        for edge in range(starts[node], starts[node + 1]):
            to_seeds += strengths[edge] * is_seed[neighbours[edge]]
            to_all += strengths[edge]
        is_seed[node] |= to_seeds <= _SEED_COUPLING * to_all
