"""The levels of a data set that lies in partitions.

The coarsest level is merged from the partitions' own. The finer ones are nested random samples, as
on one machine, but of each only the rows near the coarser model's margin are sent up, with a few
*anchors* from anywhere.
"""

import math
import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices, Matrix
from fewfit.compute.kernels import RBF, Kernel
from fewfit.compute.partitions import Part, RowSource, gathering_limit
from fewfit.compute.rows import RowFormat
from fewfit.compute.scaling import Scaler
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.coarsening import Coarsening
from fewfit.multilevel.hierarchy import Hierarchy, Nodes, coarsened, merge_copies, sample_sizes
from fewfit.multilevel.level import NEVER_HELD, Level, Trial, UnsentRows
from fewfit.multilevel.partition import RowOrder, coarsen, near_margin
from fewfit.multilevel.refinement import ANCHOR_STRIDE, FEW_NODES
from fewfit.multilevel.scoring import Scorer
from fewfit.multilevel.search import PROBE_ROWS, typical_squared_distance
from fewfit.multilevel.sizes import coarsest_size, level_depths, validation_sizes
from fewfit.svm.decision import Expansion

_FULL_SENDERS = 32  # past so many partitions, each sends only a share of its coarse nodes
_ANCHORS_SHARE = 0.1  # of the limit on a level
_SMALLEST_SAMPLE = 5  # times the coarsest level; the sample is then 1.7 to 5 times as large


class DistributedLevels:
    """`Levels` of which each takes one pass over the partitions."""

    def __init__(
        self,
        source: RowSource,
        counts: Indices,
        scaler: Scaler,
        scorer: Scorer,
        coarsening: Coarsening,
        rng: np.random.Generator,
        threads: ThreadPool,
    ) -> None:
        """`counts` has the rows of each partition and class."""
        self._source, self._scorer = source, scorer
        totals = counts.sum(axis=0).tolist()
        held = np.array(validation_sizes(totals, sum(totals)))
        size = coarsest_size(sum(totals), len(totals))
        before, seed = np.cumsum(counts, axis=0) - counts, int(rng.integers(2**31))
        self._order = RowOrder(scorer.classes, totals, before, held, seed, scaler)
        self._sizes = [sample_sizes(int(n), _SMALLEST_SAMPLE * size) for n in totals - held]

        share = min(1.0, _FULL_SENDERS / len(counts))
        probe = PROBE_ROWS // len(totals) + 1
        scan = partial(coarsen, self._order, coarsening, size, share, probe)
        by_class = zip(*source.scan(scan, "Coarsening"), strict=True)
        self._coarsest, self._held, probes = [], [], []
        for sent, stream in zip(by_class, rng.spawn(len(totals)), strict=True):
            coarse, held_out, some = (_stacked(nodes) for nodes in zip(*sent, strict=True))
            self._coarsest.append(coarsened(coarse, coarsening, size, stream, threads))
            self._held.append(held_out)
            probes.append(some.X)
        X = rng.permutation(np.vstack(probes))[:PROBE_ROWS]
        self._format = RowFormat.of(X, n_rows=sum(totals))
        self.squared_distance = typical_squared_distance(X)
        self.hierarchies: list[Hierarchy] = []  # they stay with the partitions
        # A class that nothing was merged in is at depth 0 from the start.
        depths = zip(self._coarsest, self._sizes, strict=True)
        first = [0 if len(nodes.weights) == sizes[0] else len(sizes) for nodes, sizes in depths]
        self.depths = [first, *level_depths(self._sizes)]

    def level(self, index: int, model: Trial | None) -> Level | None:
        """What lies near the model's margin on this level, or None if that is too much."""
        if model is None:
            return self._level([[nodes] for nodes in self._coarsest], None)
        depths = self.depths[index]
        sizes = np.array([own[depth] for own, depth in zip(self._sizes, depths, strict=True)])
        limit = gathering_limit(self._source.n_features)
        most_anchors = math.ceil(_ANCHORS_SHARE * limit / len(sizes))
        anchors = np.minimum(np.maximum(sizes // ANCHOR_STRIDE, FEW_NODES // 2), most_anchors)
        scan = partial(near_margin, self._order, _expansion(model), sizes, anchors)
        sent, n_sent = [], 0
        for blocks in self._source.scan(scan, "Scanning for rows near the margin"):
            sent.append(blocks)
            if (n_sent := n_sent + sum(len(block) for pair in blocks for block in pair)) > limit:
                warnings.warn(
                    f"Over {limit:,} rows of a sample of {sizes.sum():,} lie near the margin, "
                    "which is more than one process should hold, so refinement stops here.",
                    stacklevel=2,
                )
                return None

        classes, unsent = [], sizes.copy()
        weights = np.array([sizes[0] for sizes in self._sizes]) / sizes
        for code, pairs in enumerate(zip(*sent, strict=True)):
            both = [np.concatenate(blocks) for blocks in zip(*pairs, strict=True)]
            unsent[code] -= sum(map(len, both))
            classes.append([merge_copies(X, np.full(len(X), weights[code])) for X in both])
        is_anchor = [
            np.arange(len(far.X) + len(near.X) + len(held.X)) < len(far.X)
            for (far, near), held in zip(classes, self._held, strict=True)
        ]
        return self._level(classes, UnsentRows(unsent, unsent * weights, np.concatenate(is_anchor)))

    def _level(self, classes: list[list[Nodes]], unsent: UnsentRows | None) -> Level:
        classes = [[*parts, held] for parts, held in zip(classes, self._held, strict=True)]
        folds = [
            np.full(len(nodes.weights), 0 if nodes is parts[-1] else NEVER_HELD)
            for parts in classes
            for nodes in parts
        ]
        return Level(classes, np.concatenate(folds), self._format, self._scorer, unsent)


def gather(source: RowSource) -> tuple[Matrix, NDArray[Any]]:
    """All rows and labels, of a source that has no more than a coarse level would send."""
    blocks, labels = zip(*source.scan(_whole, "Reading labelled rows"), strict=True)
    return np.concatenate(blocks), np.concatenate(labels)


def _whole(part: Part) -> tuple[Matrix, NDArray[Any]]:
    return part.features(np.arange(part.n)), part.y


def _stacked(parts: Iterable[Nodes]) -> Nodes:
    blocks, weights, _ = zip(*parts, strict=True)
    return Nodes(np.concatenate(blocks), np.concatenate(weights))


def _expansion(trial: Trial) -> Expansion:
    machines = trial.machines
    vectors, weights = trial.level.X[machines.support], machines.weights[machines.support]
    return Expansion(Kernel(RBF, trial.gamma), vectors.astype(float), weights, machines.intercepts)
