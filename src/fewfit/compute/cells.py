"""Cutting rows into overlapping k-means cells."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.compute.nearest import ExactIndex, Found
from fewfit.compute.threads import ThreadPool

_ROUNDS, _ROWS_A_CENTRE = 5, 30  # of k-means
_CHOICES = 6  # the nearest cells, which a row may join


class Cells(NamedTuple):
    """Every cell is the nearest of some row."""

    centres: Matrix
    members: list[Indices]  # a cell's own rows, and then those that only just belong to another
    nearest: Indices  # each row's own cell


def cut_into_cells(X: Matrix, k: int, size: int, order: Indices, threads: ThreadPool) -> Cells:
    """Up to `k` cells, of up to `size` members each. `order` is a random order of the rows."""
    centres = _k_means(X[order[: k * _ROWS_A_CENTRE]], k, threads)
    squared, choices = _nearest(centres, X, min(centres.shape[0], _CHOICES), threads)
    ratios = (squared / np.maximum(squared[:, :1], 1e-12)).ravel()
    places = class_members(choices.ravel(), centres.shape[0])
    used, nearest = np.unique(choices[:, 0], return_inverse=True)
    members = [
        places[cell][np.argsort(ratios[places[cell]], kind="stable")[:size]] // choices.shape[1]
        for cell in used
    ]
    return Cells(centres[used], members, nearest)


def _k_means(X: Matrix, k: int, threads: ThreadPool) -> Matrix:
    centres, n = X[:k], X.shape[0]
    for _ in range(_ROUNDS):
        nearest = np.unique(_nearest(centres, X, 1, threads).ids[:, 0], return_inverse=True)[1]
        shares = (1 / np.bincount(nearest)[nearest]).astype(X.dtype)
        centres = sparse.csr_array((shares, (nearest, np.arange(n)))) @ X
    return centres


def _nearest(centres: Matrix, X: Matrix, k: int, threads: ThreadPool) -> Found:
    found = Found.empty(X.shape[0], k)
    ExactIndex(centres).search(X, found, threads)
    return found
