"""What one partition contributes to a level. This runs on the workers.

A row's *place* is its rank in a random order of its class: validation rows have the negative
places, and a sample of size s has the places from 0 to s - 1.
"""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.compute.partitions import Part
from fewfit.compute.scaling import Scaler
from fewfit.compute.threads import ThreadPool, workers
from fewfit.multilevel.coarsening import Coarsening
from fewfit.multilevel.hierarchy import Nodes, coarsened, sample_sizes
from fewfit.multilevel.refinement import SLACK
from fewfit.multilevel.sizes import GRAPH_ROWS
from fewfit.svm.calibration import own_pairs
from fewfit.svm.decision import Expansion, in_chunks

_LEAST_GRAPH_SHARE = 0.2  # of the usual rows, which a partition coarsens however few it sends


class RowOrder(NamedTuple):
    """All that a partition needs to work out its rows' places, and to scale them."""

    classes: NDArray[Any]
    totals: list[int]
    before: Indices  # for each partition and class, its rows in earlier partitions
    held: Indices
    seed: int
    scaler: Scaler

    def places(self, part: Part) -> Iterable[tuple[Indices, Indices]]:
        """For each class, the partition's rows and their places.

        A stride of about n/φ shares the places evenly among the partitions; within one, a shuffle.
        """
        rng = np.random.default_rng([self.seed, part.number])
        members = class_members(np.searchsorted(self.classes, part.y), len(self.classes))
        for code, (rows, n) in enumerate(zip(members, self.totals, strict=True)):
            stride = next(k for k in range(int(n * 0.618034), n) if math.gcd(k, n) == 1)
            start = (self.seed + stride * int(self.before[part.number, code])) % n
            yield rows, (start + stride * rng.permutation(len(rows))) % n - self.held[code]

    def features(self, part: Part, groups: Sequence[Indices]) -> list[Matrix]:
        """The scaled features of each group of rows, in one read."""
        X = self.scaler.apply(part.features(np.concatenate(groups)))
        return np.split(X, np.cumsum([len(rows) for rows in groups[:-1]]))


def coarsen(
    order: RowOrder, coarsening: Coarsening, size: int, share: float, probe: int, part: Part
) -> list[tuple[Nodes, Nodes, Nodes]]:
    """For each class: its `share` of `size` coarse nodes, the validation rows, and a probe."""
    rng = np.random.default_rng([order.seed, part.number, 1])
    thinning = max(share, _LEAST_GRAPH_SHARE)
    groups, totals = [], []
    for rows, places in order.places(part):
        training = rng.permutation(rows[places >= 0])
        sample = training[: sample_sizes(len(training), thinning * GRAPH_ROWS)[-1]]
        groups += [sample, rows[places < 0], rows[(places >= 0) & (places < probe)]]
        totals.append(len(training))
    read = [Nodes(X, np.ones(len(X))) for X in order.features(part, groups)]

    sent = []
    for nodes, held, some, total in zip(read[::3], read[1::3], read[2::3], totals, strict=True):
        if total:
            with workers(1) as threads:
                nodes = coarsened(nodes, coarsening, math.ceil(thinning * size), rng, threads)
            kept = rng.permutation(len(nodes.weights))[: math.ceil(share * size)]
            weights = nodes.weights[kept]
            nodes = Nodes(nodes.X[kept], weights * (total / weights.sum()))
        sent.append((nodes, held, some))
    return sent


def near_margin(
    order: RowOrder, model: Expansion, sizes: Indices, anchors: Indices, part: Part
) -> list[tuple[Matrix, Matrix]]:
    """For each class: its anchors, and the rest of its sample that is near any of its margins."""
    own, signs = own_pairs(len(sizes))
    samples, marks, sent = [], [], []

    def margins(code: int, threads: ThreadPool, X: Matrix) -> Floats:
        return (model.decide(X, True, threads)[:, own[code]] * signs[code]).min(axis=1)

    for code, (rows, places) in enumerate(order.places(part)):
        sampled = (places >= 0) & (places < sizes[code])
        samples.append(rows[sampled])
        marks.append(places[sampled] < anchors[code])
    for code, (X, is_anchor) in enumerate(zip(order.features(part, samples), marks, strict=True)):
        is_near = ~is_anchor
        if is_near.any():
            with workers(1) as threads:
                values = in_chunks(
                    partial(margins, code, threads), X, len(model.intercepts), threads
                )
            is_near &= values < 1 + SLACK
        sent.append((X[is_anchor], X[is_near]))
    return sent
