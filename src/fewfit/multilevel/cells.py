"""A level solved in overlapping cells, each with an SVM of its own.

Under a narrow kernel most nodes of a coarse level are support vectors, so its model says little
about a finer level. Cells have that level's own resolution, at a cost that is linear in its nodes.
A sample of them finds C and γ. Then all of them say which nodes matter to the one SVM of the whole
level, and start it (Hsieh, Si and Dhillon, 2014).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import class_members
from fewfit.compute.cells import cut_into_cells
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.held_out import MOST_VALUES, Decisions
from fewfit.multilevel.level import Level, Trial
from fewfit.multilevel.refinement import ANCHOR_STRIDE, FEW_NODES, started
from fewfit.multilevel.sizes import FOLDS
from fewfit.svm.gram import Computed
from fewfit.svm.pairs import Machines, solve_pairs
from fewfit.svm.problems import Problem, Problems, pair_problems
from fewfit.svm.solver import Limits

_CELL_NODES = 2400  # the most that the solver takes as one block
_OVERLAP = 3  # a cell's members over its own nodes
_SCORED_NODES = 20_000  # put the standard error of the difference of two trials near 0.001


class _Cell(NamedTuple):
    members: Indices  # in order, and so class after class
    own: Indices


class Cells:
    """The cells of a level. Like its own trials, they never train on its validation nodes."""

    def __init__(self, level: Level, threads: ThreadPool) -> None:
        self._level, self._masses, n = level, level.masses_without(0), level.rows.n
        k, rng = math.ceil(_OVERLAP * n / _CELL_NODES), np.random.default_rng(n)
        _, members, nearest = cut_into_cells(level.X, k, _CELL_NODES, rng.permutation(n), threads)
        owns = zip(members, class_members(nearest, len(members)), strict=True)
        self._cells = [_Cell(np.union1d(near, own), own) for near, own in owns]
        self._is_held = rng.random(n) < 1 / FOLDS
        # The cells come in a random order, so the first are a fair sample.
        n_scored = min(_SCORED_NODES, MOST_VALUES / len(level.problems[0]))
        self._sample = self._cells[: math.ceil(len(members) * n_scored * FOLDS / n)]

    def attempt(self, C: float, gamma: float, limits: Limits, threads: ThreadPool) -> Trial:
        """Train the sampled cells without a fifth of their own nodes, and score those together."""
        level, gram = self._level, self._level.gram(gamma)
        held = [own[self._is_held[own]] for _, own in self._sample]

        def fold(at: int) -> tuple[Machines, Decisions]:
            members = self._sample[at].members
            part, is_held = gram.part(members), np.isin(members, held[at])
            machines = self._train(part, members, C * ~is_held, limits, threads)
            nodes, codes, own = (
                np.flatnonzero(is_held),
                level.codes[held[at]],
                level.scorer.own_pairs,
            )
            return machines, Decisions(part, machines, nodes, codes, own, threads)

        models, folds = zip(*threads.map(fold, range(len(held))), strict=True)
        validation = level.scorer(folds, level.held_weights(np.concatenate(held)))
        # Only the number of support vectors matters to a search, so the models are just stacked.
        stacked = models[0]._replace(weights=sparse.vstack([own.weights for own in models], "csr"))
        work = sum(own.work for own in (*models, *folds))
        return Trial(level, C, gamma, stacked, validation, work, limits.tol, True)

    def problems(self, C: float, gamma: float, limits: Limits, threads: ThreadPool) -> Problems:
        """The level's problems on what any cell found to be a support vector, and some anchors.

        Each node starts from its β in its own cell, so these problems are for this C alone.
        """
        level, gram = self._level, self._level.gram(gamma)

        def support_of(cell: _Cell) -> tuple[Indices, Indices, Floats]:
            members, own = cell
            table = self._train(gram.part(members), members, C, limits, threads).weights.tocoo()
            nodes = members[table.row]
            return nodes, table.col, table.data * np.isin(nodes, own)

        nodes, pairs, beta = map(
            np.concatenate, zip(*threads.map(support_of, self._cells), strict=True)
        )
        problems = []
        for pair, entries in enumerate(class_members(pairs, len(level.problems[0]))):
            problem = level.problems[0][pair]
            problem = problem.take(np.isin(problem.positions, nodes[entries]) | _anchors(problem))
            problems.append(started(problem, C, nodes[entries], beta[entries]))
        return Problems.of(problems)

    def _train(
        self,
        gram: Computed,
        members: Indices,
        C: float | Floats,
        limits: Limits,
        threads: ThreadPool,
    ) -> Machines:
        """The machines of all pairs, on the rows of `gram`. A class that is absent loses by 1."""
        bounds, n_classes = C * self._masses[members], len(self._level.scorer.classes)
        used = np.flatnonzero(bounds)
        classes = [used[own] for own in class_members(self._level.codes[members[used]], n_classes)]
        is_present = np.array([len(own) > 0 for own in classes])
        first, second = (is_present[codes] for codes in np.triu_indices(n_classes, 1))
        intercepts, solved = 1.0 * first - second, np.flatnonzero(first & second)
        weights, work, zeros = sparse.csr_array((len(members), len(first))), 0.0, 0 * intercepts
        if len(solved):
            problems = pair_problems([own for own in classes if len(own)], bounds)
            machines = solve_pairs(gram, len(members), problems, limits, threads)
            table, work, intercepts[solved] = machines.weights, machines.work, machines.intercepts
            weights = sparse.csr_array(
                (table.data, solved[table.indices], table.indptr), weights.shape
            )
        return Machines(weights, intercepts, zeros, zeros.astype(np.int64), work, zeros)


def _anchors(problem: Problem) -> NDArray[np.bool_]:
    """Nodes from everywhere, for the regions whose cells have only one of the two classes.

    Far from all support vectors the larger class wins, so it needs no more than the smaller.
    """
    sides = [np.flatnonzero(problem.linear == sign) for sign in (1, -1)]
    count = max(FEW_NODES, min(map(len, sides)) // ANCHOR_STRIDE)
    is_anchor = np.zeros(len(problem.positions), bool)
    for side in sides:
        is_anchor[side[:: max(1, len(side) // count)]] = True
    return is_anchor
