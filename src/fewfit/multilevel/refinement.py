"""Which nodes of a finer level are worth training on, given the model of the coarser one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.kernels import RBF, Kernel, times_vector
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.hierarchy import Hierarchy
from fewfit.multilevel.level import Level, Trial, support_by_pair
from fewfit.svm.pairs import SMALL_PROBLEM
from fewfit.svm.problems import Problem, Problems

REFINEMENTS = ("margin", "support_vectors")

FEW_NODES = 4000  # a pair this small is cheaper to solve whole than to thin
SLACK = 0.1  # beyond the margin, for how far the boundary may move
ANCHOR_STRIDE = 8  # one in so many far nodes stays, so that no region is left empty


def near_margin(level: Level, coarse: Trial, threads: ThreadPool) -> Problems:
    """The level's problems, less most of the nodes that the coarse model gets clearly right."""
    if level.problems[0].sizes.max() <= FEW_NODES:
        return level.problems[0]
    problems = []
    for pair, (support, beta) in enumerate(support_by_pair(coarse.machines)):
        problem = level.problems[0][pair]
        if len(problem.positions) > FEW_NODES:
            margins = _margins(level, problem, coarse, pair, support, beta, threads)
            kept = margins < 1 + SLACK
            if level.anchors is None:
                kept[::ANCHOR_STRIDE] = True
            else:
                kept |= level.anchors[problem.positions]
            problem = problem.take(kept)
        problems.append(problem)
    return Problems.of(problems)


def children_of_support(
    level: Level, coarse: Trial, steps: Sequence[tuple[Hierarchy, int, int]]
) -> Problems:
    """KaSVM's rule: only what descends from a support vector. `steps` has each class's depths."""
    marks = np.zeros(coarse.level.rows.n)
    marks[coarse.machines.support] = 1
    used = np.zeros(level.rows.n, bool)
    for code, (hierarchy, coarse_depth, depth) in enumerate(steps):
        chosen = marks[(coarse.level.codes == code) & (coarse.level.folds != 0)]
        nodes = (level.codes == code) & (level.folds != 0)
        used[nodes] = depth == coarse_depth or hierarchy.children(chosen, coarse_depth, depth) > 0
    return level.pair_problems(level.masses_without(0) * used)


def readmit(
    trial: Trial, masses: Floats, returning: NDArray[np.bool_], threads: ThreadPool
) -> Problems:
    """The trial's problems with new `masses`, and the `returning` nodes inside its margin.

    Unless all are small, they start from the trial's solution.
    """
    level, problems = trial.level, []
    wider = level.pair_problems(masses)
    if wider.sizes.max() <= SMALL_PROBLEM:
        return wider
    for pair, (support, beta) in enumerate(support_by_pair(trial.machines)):
        problem = wider[pair]
        if len(problem.positions) > FEW_NODES:
            kept = np.isin(problem.positions, level.problems[0][pair].positions)
            others = ~kept & returning[problem.positions]
            margins = _margins(level, problem.take(others), trial, pair, support, beta, threads)
            kept[others] = margins < 1 + SLACK / 2
            problem = problem.take(kept)
        problems.append(started(problem, trial.C, support, beta))
    return Problems.of(problems)


def started(problem: Problem, C: float, nodes: Indices, beta: Floats) -> Problem:
    """The problem, to be solved at `C` from about this β of some of its nodes. Repeats add up."""
    start = np.bincount(np.searchsorted(problem.positions, nodes), beta, len(problem.positions))
    return problem._replace(start=_feasible(start.astype(float), problem.scaled(C)))


def _feasible(beta: Floats, problem: Problem) -> Floats:
    """β cut to the bounds, with Σβ = 0 restored from the smallest values of the heavier sign."""
    beta = np.clip(beta, problem.lower, problem.upper)
    excess = beta.sum()
    heavier = np.flatnonzero(beta * excess > 0)
    heavier = heavier[np.argsort(np.abs(beta[heavier]), kind="stable")]
    sizes = np.abs(beta[heavier])
    beta[heavier] = np.sign(excess) * np.clip(np.cumsum(sizes) - abs(excess), 0, sizes)
    return beta


def _margins(
    level: Level,
    problem: Problem,
    trial: Trial,
    pair: int,
    support: Indices,
    beta: Floats,
    threads: ThreadPool,
) -> Floats:
    """y · f(x) for the nodes of `problem`, under the trial's machine for that pair."""
    function, vectors = Kernel(RBF, trial.gamma), trial.level.rows.take(support)
    sums = times_vector(function, level.rows, problem.positions, vectors, beta, threads)
    return problem.linear * (sums + trial.machines.intercepts[pair])
