"""One level: every class at a like resolution, and the training of one (C, γ) on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import class_members
from fewfit.compute.kernels import RBF, Kernel
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.held_out import Decisions
from fewfit.multilevel.hierarchy import Hierarchy, Nodes
from fewfit.multilevel.scoring import Scorer, Validation
from fewfit.svm.gram import EPSILON, Computed
from fewfit.svm.pairs import Machines, solve_pairs
from fewfit.svm.problems import Problems, pair_problems
from fewfit.svm.solver import Limits

NEVER_HELD = -1  # the fold of a node that always trains

_ROUNDING = 1e-9  # relative, of a sum of bounds
_EXPONENT_ERROR = 1e-3  # that float32 may cause in a kernel value: far below a trial's tolerance
_OUTLYING_SHARE = 0.01  # of the nodes, whose error may be larger


class Trial(NamedTuple):
    """A model, trained without the first fold, and the validation of its parameters."""

    level: "Level"
    C: float
    gamma: float
    machines: Machines
    validation: Validation
    work: float
    tol: float  # the KKT violation that was asked for
    converged: bool


class UnsentRows(NamedTuple):
    """Each class's rows that belong to a level but stayed on the workers, far from the margin."""

    counts: Indices
    weights: Floats
    anchors: NDArray[np.bool_]  # the nodes that were sent wherever they lie


class Level:
    """Nodes of all classes in one matrix, class after class.

    A node's *weight* is that of the rows it stands for, its *mass* that times its class's weight,
    and its bound in the dual C times its mass. A node in fold f is held out when f is scored.
    `problems[f]` are the pairs' problems without fold f, at C = 1.
    """

    def __init__(
        self,
        classes: Sequence[Sequence[Nodes]],
        folds: Indices,
        row_format: RowFormat,
        scorer: Scorer,
        unsent: UnsentRows | None = None,
    ) -> None:
        parts = [part for parts in classes for part in parts]
        blocks = [part.X for part in parts]
        self.X = sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)
        self.weights = np.concatenate([part.weights for part in parts])
        sizes = [sum(len(part.weights) for part in parts) for parts in classes]
        self.codes = np.repeat(np.arange(len(classes)), sizes)
        self.folds, self.row_format, self.scorer = folds, row_format, scorer
        self.rows = row_format.rows(self.X, np.float32)
        self.masses = self.weights * scorer.training_weight[self.codes]
        self.anchors = unsent.anchors if unsent else None
        self._unsent_counts: Any = unsent.counts if unsent else 0
        self._unsent_weights: Any = unsent.weights if unsent else 0.0
        self._totals = np.bincount(self.codes, self.weights, len(classes)) + self._unsent_weights
        self._radius = -2 * float(np.quantile(self.rows.offsets, _OUTLYING_SHARE, method="lower"))
        self.problems = {0: self.pair_problems(self.masses_without(0))}

    @property
    def size(self) -> int:
        """The nodes that the first fold leaves for training."""
        return int(np.count_nonzero(self.folds) + np.sum(self._unsent_counts))

    @property
    def is_cross_validated(self) -> bool:
        return len(self.problems) > 1

    @property
    def typical_mass(self) -> float:
        """A typical node's bound at C = 1."""
        unsent = self._unsent_weights * self.scorer.training_weight / self._shares(self.folds != 0)
        return typical_mass(self.codes, self.masses_without(0), self._unsent_counts, unsent)

    def pair_problems(self, masses: Floats) -> Problems:
        """Each pair's problem at C = 1, on the nodes that have mass."""
        members = class_members(self.codes, len(self._totals))
        return pair_problems([nodes[masses[nodes] > 0] for nodes in members], masses)

    def masses_without(self, fold: int) -> Floats:
        return self.masses_on(self.folds != fold)

    def masses_on(self, used: NDArray[np.bool_]) -> Floats:
        """The `used` nodes of a class carry its whole mass, so all trainings balance alike."""
        return self.masses * used / self._shares(used)[self.codes]

    def _shares(self, used: NDArray[np.bool_]) -> Floats:
        """Of each class's weight, that the `used` nodes and the unsent rows have."""
        totals = np.bincount(self.codes, self.weights * used, len(self._totals))
        totals += self._unsent_weights
        return np.divide(totals, self._totals, out=np.ones(len(totals)), where=totals > 0)

    def cross_validate(self) -> None:
        """From now on, score on every fold."""
        for fold in range(1, self.folds.max() + 1):
            self.problems[fold] = self.pair_problems(self.masses_without(fold))

    def gram(self, gamma: float) -> Computed:
        """Float32 will do for tuning, unless γ‖x‖² is large for more than a few outliers."""
        rounded = EPSILON * gamma * self._radius < _EXPONENT_ERROR
        rounded = rounded and np.isfinite(self.rows.offsets.min())
        return Computed(
            Kernel(RBF, gamma), self.rows if rounded else self.row_format.rows(self.X, float)
        )

    def train(
        self,
        C: float,
        gram: Computed,
        masses: Floats,
        problems: Problems,
        limits: Limits,
        threads: ThreadPool,
    ) -> Machines:
        """Solve `problems`, which are stated at C = 1 on some or all nodes that have `masses`."""
        machines = solve_pairs(gram, self.rows.n, problems.scaled(C), limits, threads)
        return self._with_centred_intercepts(machines, gram, C * masses, threads)

    def attempt(self, C: float, gamma: float, limits: Limits, threads: ThreadPool) -> Trial:
        """Train on each fold's remainder, and score the held-out nodes together."""
        gram, models, held = self.gram(gamma), [], []
        for fold, problems in self.problems.items():
            models.append(self.train(C, gram, self.masses_without(fold), problems, limits, threads))
            held.append(
                self.decisions(gram, models[-1], np.flatnonzero(self.folds == fold), threads)
            )
        nodes = np.concatenate([fold.nodes for fold in held])
        validation = self.scorer(held, self.held_weights(nodes))
        work = sum(machines.work for machines in models) + sum(fold.work for fold in held)
        converged = all(machines.violations.max() <= limits.tol for machines in models)
        return Trial(self, C, gamma, models[0], validation, work, limits.tol, converged)

    def decisions(
        self, gram: Computed, machines: Machines, nodes: Indices, threads: ThreadPool
    ) -> Decisions:
        return Decisions(gram, machines, nodes, self.codes[nodes], self.scorer.own_pairs, threads)

    def held_weights(self, nodes: Indices) -> Floats:
        """Held-out nodes speak for their whole class, however many of them there are."""
        codes, weights = self.codes[nodes], self.weights[nodes]
        return weights * self._totals[codes] / np.bincount(codes, weights)[codes]

    def _with_centred_intercepts(
        self, machines: Machines, gram: Computed, bounds: Floats, threads: ThreadPool
    ) -> Machines:
        """Put the boundary of each saturated pair halfway between its classes' means.

        At a small C, two classes of equal mass M have every variable at its bound. The dual then
        allows any intercept from about -1 to 1, while the rest of the decision value is tiny, and a
        variable that rounding has left free would pick one end and so one class for all rows.
        With mᵢ = Σ boundₖ φ(xₖ) over class i, halfway is (‖m₂‖² - ‖m₁‖²) / 2M.
        """
        n_classes, table = len(self._totals), machines.weights
        first, second = np.triu_indices(n_classes, 1)
        mass = np.bincount(self.codes, bounds, n_classes)
        used = np.bincount(table.indices, np.abs(table.data), len(first))
        saturated = (used > (1 - _ROUNDING) * (mass[first] + mass[second])) & (mass[first] > 0)
        if not saturated.any():
            return machines
        first, second, norms = first[saturated], second[saturated], np.zeros(n_classes)
        members = class_members(self.codes, n_classes)
        for code in np.union1d(first, second):
            nodes = members[code]
            norms[code] = bounds[nodes] @ gram.times(nodes, nodes, bounds[nodes], threads)
        intercepts = machines.intercepts.copy()
        intercepts[saturated] = (norms[second] - norms[first]) / (2 * mass[first])
        return machines._replace(intercepts=intercepts)


class Levels(Protocol):
    """The levels of a data set, numbered from the coarsest."""

    depths: list[list[int]]  # for each level, each class's depth in its hierarchy
    hierarchies: list[Hierarchy]
    squared_distance: float  # between two rows, typically

    def level(self, index: int, model: Trial | None) -> Level | None:
        """That level, or only what lies near the model's margin; None if that is too large."""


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
