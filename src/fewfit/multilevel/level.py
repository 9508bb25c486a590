"""One level: every class at a like resolution, and the training of one (C, γ) on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import class_members
from fewfit.compute.kernels import RBF, Kernel, times_matrix, value_cost
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.hierarchy import Nodes
from fewfit.multilevel.scoring import Judge, Verdict
from fewfit.svm.gram import EPSILON, Computed, scrambled
from fewfit.svm.pairs import Machines, solve_pairs
from fewfit.svm.problems import Problems, pair_problems
from fewfit.svm.solver import Limits

FOLDS = 5
_SCORING_COST = 2e4  # multiply-adds that judging one held-out node is worth


class Trial(NamedTuple):
    """A model, trained without the first fold, and the verdict on its parameters."""

    level: "Level"
    C: float
    gamma: float
    machines: Machines
    verdict: Verdict
    work: float
    finished: bool


class Unsent(NamedTuple):
    """Each class's rows that belong to a level but stayed on the workers, far from the margin."""

    counts: Indices
    weights: Floats
    anchors: NDArray[np.bool_]  # the nodes that were sent wherever they lie


class Level:
    """Nodes of all classes in one matrix, class after class.

    A node in fold f ≥ 0 is held out when that fold is scored; one in fold -1 never is.
    """

    def __init__(
        self,
        classes: Sequence[Sequence[Nodes]],
        folds: Indices,
        layout: RowFormat,
        judge: Judge,
        unsent: Unsent | None = None,
    ) -> None:
        parts = [part for parts in classes for part in parts]
        blocks = [part.X for part in parts]
        self.X = sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)
        self.weights = np.concatenate([part.weights for part in parts])
        sizes = [sum(len(part.weights) for part in parts) for parts in classes]
        self.codes = np.repeat(np.arange(len(classes)), sizes)
        self.folds, self.layout, self.judge = folds, layout, judge
        self.rows = layout.rows(self.X, np.float32)
        self.masses = self.weights * judge.class_weight[self.codes]
        self.anchors = unsent.anchors if unsent else None
        self._unsent_counts: Any = unsent.counts if unsent else 0
        self._unsent_weights: Any = unsent.weights if unsent else 0.0
        self._totals = np.bincount(self.codes, self.weights, len(classes)) + self._unsent_weights
        self._radius = -2 * float(np.quantile(self.rows.offsets, 0.01, method="lower"))
        self.problems = {0: self.pair_problems(self.masses_without(0))}

    @property
    def size(self) -> int:
        """The nodes that the first fold leaves for training."""
        return int(np.count_nonzero(self.folds) + np.sum(self._unsent_counts))

    @property
    def unit(self) -> float:
        """A typical node's bound at C = 1."""
        unsent = self._unsent_weights * self.judge.class_weight * self._levelling(self.folds != 0)
        return typical_mass(self.codes, self.masses_without(0), self._unsent_counts, unsent)

    def pair_problems(self, masses: Floats) -> Problems:
        """Each pair's problem at C = 1, on the nodes that have mass."""
        members = class_members(self.codes, len(self._totals))
        return pair_problems([nodes[masses[nodes] > 0] for nodes in members], masses)

    def masses_without(self, fold: int) -> Floats:
        """Every class loses the same share of its mass, so that the balance stays as it will be."""
        used = self.folds != fold
        return self.masses * used * self._levelling(used)[self.codes]

    def _levelling(self, used: NDArray[np.bool_]) -> Floats:
        totals = np.bincount(self.codes, self.weights * used, len(self._totals))
        totals += self._unsent_weights
        shares = np.divide(totals, self._totals, out=np.ones(len(totals)), where=totals > 0)
        return shares.min() / shares

    def cross_validate(self) -> None:
        """From now on, score on every fold."""
        for fold in range(1, self.folds.max() + 1):
            self.problems[fold] = self.pair_problems(self.masses_without(fold))

    def gram(self, gamma: float) -> Computed:
        """Float32 will do for tuning, unless γ‖x‖² is large for more than a few outliers."""
        rounded = EPSILON * gamma * self._radius < 1e-3 and np.isfinite(self.rows.offsets.min())
        return Computed(
            Kernel(RBF, gamma), self.rows if rounded else self.layout.rows(self.X, float)
        )

    def train(
        self, C: float, gamma: float, problems: Problems, limits: Limits, pool: ThreadPool
    ) -> Machines:
        return solve_pairs(self.gram(gamma), self.rows.n, problems.scaled(C), limits, pool)

    def attempt(self, C: float, gamma: float, limits: Limits, pool: ThreadPool) -> Trial:
        """Train on each fold's remainder, and judge the held-out nodes together."""
        models, decisions, held, work = [], [], [], 0.0
        gram = self.gram(gamma)
        for fold, problems in self.problems.items():
            machines = self.train(C, gamma, problems, limits, pool)
            nodes = np.flatnonzero(self.folds == fold)
            support = machines.support[scrambled(len(machines.support))]
            vectors, weights = gram.rows.take(support), machines.weights[support]
            sums = times_matrix(gram.function, gram.rows, nodes, vectors, weights, pool)
            work += machines.work + len(nodes) * (
                len(support) * value_cost(vectors) + _SCORING_COST
            )
            models.append(machines)
            decisions.append(sums + machines.intercepts)
            held.append(nodes)
        nodes = np.concatenate(held)
        codes, weights = self.codes[nodes], self.weights[nodes]
        # Held-out nodes speak for their whole class, however many of them there are.
        weights = weights * self._totals[codes] / np.bincount(codes, weights)[codes]
        verdict = self.judge(np.concatenate(decisions), codes, weights)
        finished = all(machines.violations.max() <= limits.tol for machines in models)
        return Trial(self, C, gamma, models[0], verdict, work, finished)


def typical_mass(codes: Indices, masses: Floats, more_nodes: Any = 0, more_mass: Any = 0) -> float:
    """The classes' mean node masses, zeros aside, averaged geometrically by total mass."""
    counts, sums = (
        np.bincount(codes, masses > 0) + more_nodes,
        np.bincount(codes, masses) + more_mass,
    )
    has_mass = counts > 0
    return float(
        np.exp(np.average(np.log(sums[has_mass] / counts[has_mass]), weights=sums[has_mass]))
    )


def support_by_pair(machines: Machines) -> list[tuple[Indices, Floats]]:
    """Each pair's support vectors and their β."""
    table = machines.weights.tocsc()
    cuts = table.indptr[1:-1]
    return list(
        zip(np.split(table.indices.astype(np.int64), cuts), np.split(table.data, cuts), strict=True)
    )
