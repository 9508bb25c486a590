"""Solves several problems on one kernel matrix, side by side: one for each pair of classes."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.common.progress import listening, report
from fewfit.compute.threads import ThreadPool
from fewfit.svm.batch import Batch, solve_class_pairs, solve_small
from fewfit.svm.decomposition import WHOLE_BLOCK
from fewfit.svm.gram import Computed, Gram
from fewfit.svm.precision import Reference
from fewfit.svm.problems import Problems
from fewfit.svm.solver import Limits, solve

_SMALL, _ALONE, _CLASS_PAIR = range(3)  # the ways to solve a problem
_FEWEST_CLASSES = 4  # with fewer, a class's matrix serves too few pairs to repay forming it whole
_LONGEST_PAIR = 8e9  # multiply-adds, between two chances for Ctrl-C
_BATCH_VARIABLES = 10_000  # of pairs of classes: enough to repay the calls around a batch
_BATCH_SPAN = 512  # positions: small problems whose ends lie this close share a matrix
# Variables up to which a problem's whole matrix costs less than choosing which lines to form.
SMALL_PROBLEM, _SMALL_WIDE_PROBLEM = 600, 256
_WIDE = 100  # multiply-adds a value; it counts only where the batches do not share one matrix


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
    kinds: Indices
    matrices: dict[int, Floats]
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
    threads: ThreadPool,
    reference: Reference | None = None,
) -> Machines:
    """Solve problems on a kernel matrix of `n` rows, as `solver.solve` would solve each."""
    kinds = _kinds(gram, n, problems)
    batches, matrices = _batches(problems, kinds), _class_matrices(gram, problems, kinds, threads)
    task = _Task(gram, reference, problems, limits, kinds, matrices, len(batches), [])
    solved = threads.tasks(_solve, task, batches)
    beta, rows, owners, unordered = map(np.concatenate, zip(*solved, strict=True))
    outcomes = np.empty_like(unordered)
    outcomes[np.concatenate(batches)] = unordered
    intercepts, margins, violations, steps, work = outcomes.T.copy()
    weights = sparse.csr_array((beta, (rows, owners)), (n, len(problems)))
    weights.eliminate_zeros()  # a row's two variables may cancel
    steps = steps.astype(np.int64)
    return Machines(weights, intercepts, violations, steps, float(work.sum()), margins)


def _kinds(gram: Gram, n: int, problems: Problems) -> Indices:
    """The way in which each problem is best solved."""
    sizes, wide = problems.sizes, gram.cost > _WIDE and n > 2 * _BATCH_SPAN
    kinds = np.where(sizes <= (_SMALL_WIDE_PROBLEM if wide else SMALL_PROBLEM), _SMALL, _ALONE)
    if isinstance(gram, Computed) and kinds.any() and len(problems.runs) >= _FEWEST_CLASSES:
        brief = (sizes <= WHOLE_BLOCK) & (sizes**2 * gram.cost < _LONGEST_PAIR)
        kinds[(kinds == _ALONE) & brief] = _CLASS_PAIR
    return kinds


def _batches(problems: Problems, kinds: Indices) -> list[Indices]:
    """The problems of each batch, all of one kind, the largest first."""
    sizes, spans = problems.sizes, problems.ends // _BATCH_SPAN
    small_keys, pair_keys = spans[:, 0] << 28 | spans[:, 1], np.cumsum(sizes) // _BATCH_VARIABLES
    keys = np.choose(kinds, [small_keys, np.arange(len(sizes)), pair_keys]) << 2 | kinds
    distinct, codes = np.unique(keys, return_inverse=True)
    return sorted(class_members(codes, len(distinct)), key=lambda batch: -sizes[batch[0]])


def _class_matrices(
    gram: Gram, problems: Problems, kinds: Indices, threads: ThreadPool
) -> dict[int, Floats]:
    """By its first row, the kernel matrix of each class that is in a `_CLASS_PAIR`."""
    ends = set(problems.ends[kinds == _CLASS_PAIR].ravel().tolist())
    runs = [run for run in problems.runs if ends & {run[0], run[-1]}] if ends else []
    return dict(threads.map(lambda run: (run[0], gram.part(run).whole(threads)), runs))


def _solve(task: _Task, indices: Indices, threads: ThreadPool) -> _Solved:
    gram, reference, problems, limits, kinds, matrices, n_batches, finished = task
    joined, edges = problems.joined(indices), np.append(0, np.cumsum(problems.sizes[indices]))
    batch, kind = Batch(joined, edges, limits, gram, reference), kinds[indices[0]]
    # One problem reports its own progress, and several report how many are solved.
    with listening(None) if n_batches > 1 else nullcontext():
        if kind == _SMALL:
            beta, outcomes = solve_small(batch, threads)
        elif kind == _CLASS_PAIR and isinstance(gram, Computed):
            beta, outcomes = solve_class_pairs(batch, gram, matrices, threads)
        else:
            beta, *outcome = solve(gram, joined, limits, threads, reference)
            outcomes = np.array([outcome])
    if n_batches > 1:
        finished.append(None)
        report("Solving", len(finished), n_batches)
    support = np.flatnonzero(beta)
    owners = indices[np.searchsorted(edges, support, "right") - 1]
    rows = joined.positions[support]
    return _Solved(beta[support], rows.astype(np.int32), owners.astype(np.int32), outcomes)
