"""The levels of rows that are all in this process."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel import sizes
from fewfit.multilevel.coarsening import Coarsening
from fewfit.multilevel.hierarchy import Hierarchy, Nodes
from fewfit.multilevel.level import NEVER_HELD, Level, Trial
from fewfit.multilevel.scoring import Scorer
from fewfit.multilevel.search import PROBE_ROWS, typical_squared_distance

_PROBED_ROWS_A_CLASS = 4096  # so that one huge class does not set the typical distance alone


class WeightedRows(NamedTuple):
    """Labelled rows. `features(rows)` reads and scales some, so that no full copy is made."""

    features: Callable[[Indices], Matrix]
    codes: Indices
    weights: Floats


class LocalLevels:
    """`Levels` made by setting validation rows aside, and coarsening the rest of each class."""

    def __init__(
        self,
        data: WeightedRows,
        scorer: Scorer,
        coarsening: Coarsening,
        sample: bool,
        rng: np.random.Generator,
        threads: ThreadPool,
    ) -> None:
        """With `sample`, a large class is thinned at random before its graph is built."""
        self._scorer, self._rng = scorer, rng
        n_rows, n_classes = len(data.codes), len(scorer.classes)
        members = [_shuffled(rows, data, rng) for rows in class_members(data.codes, n_classes)]
        size = sizes.coarsest_size(n_rows, n_classes)

        def prepare(job: tuple[Indices, int, np.random.Generator]) -> tuple[Nodes, Hierarchy]:
            rows, n_held, stream = job
            graph_rows = sizes.GRAPH_ROWS if sample else math.inf
            hierarchy = Hierarchy(data.features, rows[n_held:], data.weights, graph_rows)
            hierarchy.coarsen(coarsening, size, stream, threads)
            return Nodes(data.features(rows[:n_held]), data.weights[rows[:n_held]]), hierarchy

        held_sizes = sizes.validation_sizes([len(rows) for rows in members], n_rows)
        jobs = zip(members, held_sizes, rng.spawn(n_classes), strict=True)
        # One large graph shares the threads better than a few classes do.
        prepared = threads.map(prepare, jobs) if sample else list(map(prepare, jobs))
        self._held = [held for held, _ in prepared]
        self.hierarchies = [hierarchy for _, hierarchy in prepared]
        self.depths = sizes.level_depths([hierarchy.sizes for hierarchy in self.hierarchies])
        probed = np.concatenate([rows[:_PROBED_ROWS_A_CLASS] for rows in members])
        probe = data.features(rng.choice(probed, PROBE_ROWS))
        self._format = RowFormat.of(probe, n_rows=n_rows)
        self.squared_distance = typical_squared_distance(probe)

    def level(self, index: int, model: Trial | None = None) -> Level:
        """A whole level. Its fold 0 is the validation rows; only the finest has more folds."""
        depths = self.depths[index]
        classes: list[list[Nodes]] = []
        folds = []
        for hierarchy, depth, held in zip(self.hierarchies, depths, self._held, strict=True):
            nodes = hierarchy.nodes(depth)
            n = len(nodes.weights)
            if any(depths) or not len(held.weights):
                folds.append(np.full(n, NEVER_HELD))
            else:
                folds.append(1 + (self._rng.permutation(n) + len(classes)) % (sizes.FOLDS - 1))
            folds.append(np.zeros(len(held.weights), np.int64))
            classes.append([nodes, held])
        return Level(classes, np.concatenate(folds), self._format, self._scorer)


def _shuffled(rows: Indices, data: WeightedRows, rng: np.random.Generator) -> Indices:
    """A class's rows that have weight. If none has, one stays to keep the class's place."""
    counted = rows[data.weights[rows] > 0]
    return rng.permutation(counted) if len(counted) else rows[:1]
