"""Which rows a step of learning looks at.

A random batch of a large table has no two rows that are close, so it cannot tell fine structure
from noise. Most of a batch is therefore small neighbourhoods.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.threads import ThreadPool
from fewfit.gp.evidence import Evidence
from fewfit.gp.linalg import negative_squared_distances

BATCH_ROWS = 400  # the cost is cubic; two such batches learn as much as one of 600
_NEIGHBOURHOODS, _NEIGHBOURS = 16, 20  # in a batch, and in each of them
_SEARCHED, _FOUND = 64, 100  # rows whose neighbours one search finds, and how many of each
_TASK_ROWS = 2_048


class EvidenceBatch(NamedTuple):
    """Some rows whose evidence, times `share`, is a part of one step's estimate of the whole."""

    rows: Indices
    share: float
    evidence: Callable[[float, Floats], Evidence]  # of the noise and the kernel matrix


class LearningTask(Protocol):
    """Labels to learn a kernel from."""

    targets: Floats  # centred columns of variance 1, for a first look by least squares
    priorities: Floats  # for each row, how much it tells

    def batches(self, drawer: "RowDrawer") -> list[EvidenceBatch]:
        """Those of the next step."""


class RowDrawer:
    """Draws batches from the rows Z. Where they fit one batch, that has them all."""

    def __init__(self, Z: Floats, rng: np.random.Generator) -> None:
        self.rng, self._Z = rng, Z
        self._neighbours: list[Indices] = []

    def find_neighbours(self, weights: Floats, priorities: Floats, threads: ThreadPool) -> None:
        """Choose rows for the coming batches to gather around, in the metric of `weights`."""
        Z, factors = self._Z, np.sqrt(weights).astype(np.float32)
        if len(Z) <= BATCH_ROWS:
            return
        chosen = Z[np.argsort(self.rng.standard_exponential(len(Z)) / priorities)[:_SEARCHED]]

        def squared(start: int, stop: int) -> Floats:
            return -negative_squared_distances(chosen * factors, Z[start:stop] * factors)

        def nearest(distances: Floats) -> Indices:
            rows = np.argpartition(distances, _FOUND)[:_FOUND]
            return rows[np.argsort(distances[rows], kind="stable")]

        self._neighbours = threads.map(
            nearest, np.hstack(threads.spans(squared, len(Z), _TASK_ROWS))
        )

    def draw(self, chances: Floats | float = 1.0) -> Indices:
        """A batch. Each row is eligible with its chance, near a chosen row as anywhere else."""
        n = len(self._Z)
        if n <= BATCH_ROWS:
            return np.arange(n)
        keys = self.rng.random(n) / chances
        for chosen in self.rng.choice(_SEARCHED, _NEIGHBOURHOODS, replace=False):
            near = self._neighbours[chosen]
            keys[near[keys[near] < 1][:_NEIGHBOURS]] = 0
        return np.argpartition(keys, BATCH_ROWS)[:BATCH_ROWS]
