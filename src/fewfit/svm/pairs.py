"""Solves several problems on one kernel matrix, side by side: one for each pair of classes."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.common.progress import listening, report
from fewfit.compute.threads import ThreadPool
from fewfit.svm.batch import SMALL_PROBLEM, solve_batch
from fewfit.svm.gram import Gram
from fewfit.svm.precision import Reference
from fewfit.svm.problems import Problems
from fewfit.svm.solver import Limits, solve

_BATCH_SPAN = 400  # positions: small problems whose ends lie this close share a block


class Machines(NamedTuple):
    """Problem p decides by Σᵢ weights[i, p] · K(rowᵢ, x) + intercepts[p]."""

    weights: Matrix  # CSR
    intercepts: Floats
    violations: Floats
    steps: Indices
    work: float
    margins: Floats  # see `kkt.Status`

    @property
    def support(self) -> Indices:
        """The rows that have a weight in any problem."""
        return np.flatnonzero(np.diff(self.weights.indptr))


class _Task(NamedTuple):
    """What all the batches of one call share."""

    gram: Gram
    reference: Reference | None
    problems: Problems
    limits: Limits
    n_batches: int
    finished: list[None]


class _Solved(NamedTuple):
    """A batch's non-zero β with their rows and problems, and a `Solution`'s numbers for each."""

    beta: Floats
    rows: Indices
    owners: Indices
    outcomes: Floats


def solve_pairs(
    gram: Gram,
    n: int,
    problems: Problems,
    limits: Limits,
    pool: ThreadPool,
    reference: Reference | None = None,
) -> Machines:
    """Solve problems on a kernel matrix of `n` rows, as `solver.solve` would solve each."""
    batches = _batches(problems)
    task = _Task(gram, reference, problems, limits, len(batches), [])
    solved = pool.tasks(_solve, task, batches)
    beta, rows, owners, unordered = map(np.concatenate, zip(*solved, strict=True))
    outcomes = np.empty_like(unordered)
    outcomes[np.concatenate(batches)] = unordered
    intercepts, margins, violations, steps, work = outcomes.T.copy()
    weights = sparse.csr_array((beta, (rows, owners)), (n, len(problems)))
    weights.eliminate_zeros()  # a row's two variables may cancel
    steps = steps.astype(np.int64)
    return Machines(weights, intercepts, violations, steps, float(work.sum()), margins)


def _batches(problems: Problems) -> list[Indices]:
    """The problems of each batch, the largest first. Only small problems share one."""
    sizes, spans = problems.sizes, problems.ends // _BATCH_SPAN
    keys = np.where(
        sizes <= SMALL_PROBLEM, spans[:, 0] << 32 | spans[:, 1], -1 - np.arange(len(sizes))
    )
    distinct, codes = np.unique(keys, return_inverse=True)
    return sorted(class_members(codes, len(distinct)), key=lambda batch: -sizes[batch[0]])


def _solve(task: _Task, batch: Indices, pool: ThreadPool) -> _Solved:
    gram, reference, problems, limits, n_batches, finished = task
    joined, edges = problems.joined(batch), np.append(0, np.cumsum(problems.sizes[batch]))
    # One problem reports its own progress, and several report how many are solved.
    with listening(None) if n_batches > 1 else nullcontext():
        if edges[1] > SMALL_PROBLEM:
            beta, *outcome = solve(gram, joined, limits, pool, reference)
            outcomes = np.array([outcome])
        else:
            beta, outcomes = solve_batch(gram, joined, edges, limits, pool, reference)
    if n_batches > 1:
        finished.append(None)
        report("Solving", len(finished), n_batches)
    support = np.flatnonzero(beta)
    owners = batch[np.searchsorted(edges, support, "right") - 1]
    rows = joined.positions[support]
    return _Solved(beta[support], rows.astype(np.int32), owners.astype(np.int32), outcomes)
