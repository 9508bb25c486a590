"""The levels of a data set: validation rows set aside, and each class's hierarchy cut to size."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.coarsening import Coarsening
from fewfit.multilevel.hierarchy import Hierarchy, Nodes
from fewfit.multilevel.level import FOLDS, Level, Trial
from fewfit.multilevel.scoring import Judge

_FEW_ROWS = 1500  # up to here there is one level
_COARSEST_NODES, _COARSEST_NODES_A_CLASS = 1000, 30
_VALIDATION_ROWS, _VALIDATION_ROWS_A_CLASS = 8000, 50
_LONE_SHARE = 0.2  # of the rows, that are alone in their class
GRAPH_ROWS = 6000
_LEAST_GROWTH = 2.5


class Data(NamedTuple):
    """Labelled rows. `features(rows)` reads and scales some, so that no full copy is made."""

    features: Callable[[Indices], Matrix]
    codes: Indices
    weights: Floats


class Levels(Protocol):
    """A *rung* gives each class's depth in its hierarchy; `rungs` runs from coarse to fine."""

    rungs: list[list[int]]
    hierarchies: list[Hierarchy]
    squared_distance: float

    def level(self, rung: list[int], model: Trial | None) -> Level | None:
        """The level of `rung`, or only what lies near the model's margin; None if too large."""


class Ladder:
    """The whole levels of rows that are in this process."""

    def __init__(
        self,
        data: Data,
        judge: Judge,
        coarsening: Coarsening,
        sample: bool,
        rng: np.random.Generator,
        pool: ThreadPool,
    ) -> None:
        """With `sample`, a large class is thinned at random before its graph is built."""
        self._judge, self._rng = judge, rng
        n_classes = len(judge.classes)
        members = [_shuffled(rows, data, rng) for rows in class_members(data.codes, n_classes)]
        size = coarsest_size(len(data.codes), n_classes)

        def prepare(job: tuple[Indices, int, np.random.Generator]) -> tuple[Nodes, Hierarchy]:
            rows, n_held, stream = job
            graph_rows = GRAPH_ROWS if sample else math.inf
            hierarchy = Hierarchy(data.features, rows[n_held:], data.weights, graph_rows)
            hierarchy.coarsen(coarsening, size, stream, pool)
            return Nodes(data.features(rows[:n_held]), data.weights[rows[:n_held]]), hierarchy

        held_sizes = validation_sizes([len(rows) for rows in members], len(data.codes))
        jobs = zip(members, held_sizes, rng.spawn(n_classes), strict=True)
        # One large graph shares the threads better than a few classes do.
        prepared = pool.map(prepare, jobs) if sample else list(map(prepare, jobs))
        self._held = [held for held, _ in prepared]
        self.hierarchies = [hierarchy for _, hierarchy in prepared]
        self.rungs = rungs_of([hierarchy.sizes for hierarchy in self.hierarchies])
        some = data.features(rng.choice(np.concatenate([rows[:4096] for rows in members]), 512))
        self._layout, self.squared_distance = RowFormat.of(some), typical_squared_distance(some)

    def level(self, rung: list[int], model: Trial | None = None) -> Level:
        """The level of `rung`. Its fold 0 is the validation rows; only the finest has more."""
        classes: list[list[Nodes]] = []
        folds = []
        for hierarchy, depth, held in zip(self.hierarchies, rung, self._held, strict=True):
            nodes = hierarchy.nodes(depth)
            n = len(nodes.weights)
            if any(rung) or not len(held.weights):
                folds.append(np.full(n, -1))
            else:
                folds.append(1 + (self._rng.permutation(n) + len(classes)) % (FOLDS - 1))
            folds.append(np.zeros(len(held.weights), np.int64))
            classes.append([nodes, held])
        return Level(classes, np.concatenate(folds), self._layout, self._judge)


def _shuffled(rows: Indices, data: Data, rng: np.random.Generator) -> Indices:
    """A class's rows that have weight. If none has, one stays to keep the class's place."""
    counted = rows[data.weights[rows] > 0]
    return rng.permutation(counted) if len(counted) else rows[:1]


def validation_sizes(class_sizes: list[int], n_rows: int) -> list[int]:
    # The smallest class sets the error of a score, so that more rows of the others buy little.
    most = min(_VALIDATION_ROWS // len(class_sizes), max(1000, min(class_sizes)))
    most = max(most, _VALIDATION_ROWS_A_CLASS)
    if class_sizes.count(1) > _LONE_SHARE * n_rows:
        most = 0  # tuning would favour the few classes that can spare a row
    return [min(max(n // FOLDS, n > 1), most) for n in class_sizes]


def coarsest_size(n_rows: int, n_classes: int) -> int:
    """The most nodes that a class has on the coarsest level."""
    if n_rows <= _FEW_ROWS:
        return _FEW_ROWS
    return max(_COARSEST_NODES // n_classes, _COARSEST_NODES_A_CLASS)


def rungs_of(class_sizes: list[list[int]]) -> list[list[int]]:
    """The largest class sets the sizes, and the others come as near to them as they can."""
    sizes = max(class_sizes, key=lambda sizes: sizes[0])
    rungs, last = [[0] * len(class_sizes)], sizes[0]
    for size in sizes[1:]:
        if _LEAST_GROWTH * size <= last or size == sizes[-1]:
            rungs.append(
                [int(np.abs(np.log(np.array(own) / size)).argmin()) for own in class_sizes]
            )
            last = size
    return rungs[::-1]


def typical_squared_distance(sample: Matrix) -> float:
    gaps = (sample[1:] - sample[:-1]).astype(float)
    squared = np.ravel((gaps.multiply(gaps) if sparse.issparse(gaps) else gaps**2).sum(axis=1))
    return float(np.median(squared[squared > 0])) if squared.any() else 1.0
