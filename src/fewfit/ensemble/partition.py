"""Cutting rows into overlapping k-means cells, without holding all their coordinates at once."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import class_members
from fewfit.compute.threads import ThreadPool
from fewfit.gp.linalg import negative_squared_distances
from fewfit.gp.ramps import Ramps

_OVERLAP = 2.5  # a cell's rows over those that it answers for
_SMALLEST_CELL = 512
_ROUNDS, _ROWS_A_CENTRE = 5, 30  # of k-means
_CHOICES = 6  # the nearest cells, which a row may join
_TASK_ROWS = 2_048


class Partition(NamedTuple):
    centres: Floats
    members: list[Indices]  # the rows that each cell learns from
    answered: list[Indices]  # the rows whose nearest centre is its own


def partition(
    X: Floats, ramps: Ramps, work: float, rng: np.random.Generator, threads: ThreadPool
) -> Partition:
    """Cells whose cubed sizes sum to about `work`. Each takes its own rows, and then those that
    only just belong to another."""
    n = len(X)
    size = n if n**3 <= work else max(int((work / (_OVERLAP * n)) ** 0.5), _SMALLEST_CELL)
    k = 1 if size >= n else round(_OVERLAP * n / size)
    centres = _k_means(ramps.transform(X[rng.permutation(n)[: k * _ROWS_A_CENTRE]]), k, threads)
    n_choices = min(len(centres), _CHOICES)

    def choices(start: int, stop: int) -> tuple[Indices, Floats]:
        closeness = negative_squared_distances(ramps.transform(X[start:stop]), centres)
        rows, cells, squared = np.arange(stop - start), [], []
        for _ in range(n_choices):
            cells.append(closeness.argmax(axis=1))
            squared.append(-closeness[rows, cells[-1]].clip(max=-1e-12))
            closeness[rows, cells[-1]] = -np.inf
        return np.transpose(cells), np.transpose(squared / squared[0])

    cells, ratios = map(np.concatenate, zip(*threads.spans(choices, n, _TASK_ROWS), strict=True))
    members = [
        places[np.argsort(ratios.ravel()[places], kind="stable")[:size]] // n_choices
        for places in class_members(cells.ravel(), len(centres))
    ]
    answered = class_members(cells[:, 0], len(centres))
    used = np.flatnonzero(list(map(len, answered)))
    return Partition(centres[used], [members[at] for at in used], [answered[at] for at in used])


def nearest_centres(Z: Floats, centres: Floats, threads: ThreadPool) -> Indices:
    def span(start: int, stop: int) -> Indices:
        rows = Z[start:stop].astype(centres.dtype, copy=False)
        return negative_squared_distances(rows, centres).argmax(axis=1)

    return np.concatenate(threads.spans(span, len(Z), _TASK_ROWS))


def _k_means(Z: Floats, k: int, threads: ThreadPool) -> Floats:
    centres = Z[:k]
    for _ in range(_ROUNDS):
        places = nearest_centres(Z, centres, threads), np.arange(len(Z))
        membership = sparse.csr_array((np.ones(len(Z), np.float32), places), (k, len(Z)))
        counts = membership.sum(axis=1)[:, None]
        centres = (membership @ Z / np.maximum(counts, 1)).astype(np.float32) + centres * (
            counts == 0
        )
    return centres
