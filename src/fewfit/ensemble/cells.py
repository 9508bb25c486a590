"""Kernel ridge regression on every row, with the rough kernel exp(-‖z - z′‖), in overlapping cells.

The Gaussian process is smooth, and has few centres. This member follows each row's nearest
neighbours, in the coordinates that the process has learned. A row is answered by the cells whose
centres are nearest, so the cost is linear in the rows, and each cell is a task of its own.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.caching import OnlyFieldsPickled
from fewfit.common.progress import report
from fewfit.compute.panels import as_panels
from fewfit.compute.threads import ThreadPool
from fewfit.ensemble import rough
from fewfit.ensemble.centres import Centres, Shares, find_cells
from fewfit.ensemble.members import Candidate, Training
from fewfit.gp import linalg
from fewfit.gp.ramps import Ramps

_REACH = 2.5  # median distances, over which the kernel falls to 1/e
_RIDGES = (0.003, 0.02, 0.1, 0.4, 1.5)
_TRIALS, _TRIAL_ROWS = 2, 400
_TASK_ROWS, _FEW_ROWS = 1_024, 16  # the few are not worth a thread
_LEAST_PROBABILITY = 0.02
_CACHED_VALUES = 1 << 24  # of the cells' coordinates, which predictions keep


@dataclass(frozen=True, eq=False)
class Cells(OnlyFieldsPickled):
    """Cell c has the rows `members[ends[c - 1]:ends[c]]`, each with a row of `coefficients`."""

    ramps: Ramps
    rows: Floats  # scaled features, which take a tenth of the room of their coordinates
    centres: Centres
    members: Indices
    ends: Indices
    coefficients: Floats
    means: Floats  # cells × outputs
    least_probability: float  # 0 for amounts

    title = "local kernel ridge"

    def predict(self, X: Floats, threads: ThreadPool) -> Floats:
        Z = self.ramps.transform(X, threads)
        tasks = [
            (cell, Shares(rows[at : at + _TASK_ROWS], weights[at : at + _TASK_ROWS]))
            for cell, (rows, weights) in self.centres.shares(Z, threads).items()
            for at in range(0, len(rows), _TASK_ROWS)
        ]

        def answer(task: tuple[int, Shares]) -> Floats:
            cell, (rows, _) = task
            own, coefficients = Z.take(rows, axis=0), self.coefficients[self._span(cell)]
            return self.means[cell] + rough.product(own, self._panels(cell), coefficients)

        answers = (threads if len(X) > _FEW_ROWS else ThreadPool(1)).map(answer, tasks)
        return _blended([shares for _, shares in tasks], answers, len(X), self.least_probability)

    def fits(self, n_features: int, n_outputs: int) -> bool:
        return (self.rows.shape[1], self.means.shape[1]) == (n_features, n_outputs)

    def _span(self, cell: int) -> slice:
        return slice(self.ends[cell - 1] if cell else 0, self.ends[cell])

    @cached_property
    def _panels(self) -> Callable[[int], Floats]:
        size = len(self.members) // len(self.ends) * len(self.ramps.origin)
        rows, members = self.rows, np.split(self.members, self.ends)
        panels_of = self.ramps.panels_for(rows)

        @lru_cache(_CACHED_VALUES // size)
        def panels(cell: int) -> Floats:
            return panels_of(rows.take(members[cell], axis=0))

        return panels


class _Cell(NamedTuple):
    """One task: the rows to learn from, and which of the judged rows it answers for."""

    number: int
    members: Indices
    judged: Indices
    ridge: float


class _FittedCell(NamedTuple):
    coefficients: Floats
    mean: Floats
    held_out: Floats


def fit_cells(
    training: Training, rng: np.random.Generator, threads: ThreadPool, work: float
) -> Candidate | None:
    """With cells as large as `work` multiply-adds allow. None if the time runs out."""
    X, ramps = training.X, _in_reaches(training, rng)
    centres, members = find_cells(X, ramps, work, rng, threads)
    tried = [members[at] for at in rng.permutation(len(members))[: _TRIALS + len(members) // 200]]
    errors = threads.map(partial(_errors_by_ridge, training, ramps), tried)
    ridge = _RIDGES[int(np.sum(errors, axis=0).argmin())]
    found = centres.shares(ramps.transform(X[training.judged], threads), threads)
    shares = [found.get(at, Shares(rows[:0], np.zeros(0))) for at, rows in enumerate(members)]
    tasks = [_Cell(at, rows, shares[at].rows, ridge) for at, rows in enumerate(members)]
    results = threads.tasks(partial(_fit_cell, len(tasks)), training._replace(ramps=ramps), tasks)
    if len(fitted := [own for own in results if own]) < len(tasks):
        return None
    coefficients, means, held_out = zip(*fitted, strict=True)
    stacked = np.vstack(coefficients), np.vstack(means)
    listed, ends = np.concatenate(members, dtype=np.int32), np.cumsum(list(map(len, members)))
    least = training.n_classes and _LEAST_PROBABILITY / max(training.n_classes / 2, 1)
    cells = Cells(ramps, X, centres, listed, ends, *stacked, least)
    return Candidate(cells, _blended(shares, held_out, len(training.judged), least))


def _fit_cell(n_cells: int, training: Training, cell: _Cell, _: ThreadPool) -> _FittedCell | None:
    if time.monotonic() > training.deadline:
        return None
    report("Fitting the cells", cell.number, n_cells)
    rows, judged = cell.members, training.judged[cell.judged]
    Z, Z_judged = np.split(training.ramps.transform(training.X[np.r_[rows, judged]]), [len(rows)])
    targets, weights = training.targets(rows), training.weights[rows]
    mean = np.average(targets, axis=0, weights=weights).astype(np.float32)
    noises = np.maximum(cell.ridge / weights, _RIDGES[0])
    K = linalg.add_to_diagonal(rough.lower_triangle(Z), noises)
    held_out = np.tile(mean.astype(np.float64), (len(judged), 1))
    with linalg.serial_blas():
        for is_trained, is_tested in training.folds:
            if (tested := is_tested[judged]).any() and (kept := is_trained[rows]).any():
                own = np.zeros_like(targets)
                system = K.compress(kept, axis=0).compress(kept, axis=1)
                own[kept] = linalg.solve(system, targets[kept] - mean)
                held_out[tested] += rough.product(Z_judged[tested], as_panels(Z), own)
        return _FittedCell(linalg.solve(K, targets - mean), mean, held_out)


def _blended(shares: list[Shares], answers: Any, n_rows: int, least: float) -> Floats:
    """The cells' answers by their shares: amounts as they are, and probabilities as log odds."""
    values = np.zeros((n_rows, answers[0].shape[1]))
    for (rows, weights), own in zip(shares, answers, strict=True):
        values[rows] += weights[:, None] * own
    if not least:
        return values
    values = values.clip(0, 1)
    logs = np.log(values + least)
    return logs if values.shape[1] > 1 else logs - np.log(1 - values + least)


def _in_reaches(training: Training, rng: np.random.Generator) -> Ramps:
    """The learned ramps, in units of the kernel's reach."""
    pairs = training.X[rng.integers(len(training.X), size=(2, 1_000))]
    distances = np.linalg.norm(np.subtract(*map(training.ramps.transform, pairs)), axis=1)
    factor = 1 / (_REACH * np.median(distances[distances > 0])) if distances.any() else 1.0
    return training.ramps.scaled(np.full(len(training.ramps.origin), factor))


def _errors_by_ridge(training: Training, ramps: Ramps, rows: Indices) -> list[float]:
    """The leave-one-out error of each ridge, among those of these rows that are near the first."""
    Z = ramps.transform(training.X[rows])
    near = np.argsort(np.linalg.norm(Z - Z[0], axis=1), kind="stable")[:_TRIAL_ROWS]
    K, targets = rough.lower_triangle(Z[near]), training.targets(rows[near])
    inverses = (linalg.invert(linalg.add_to_diagonal(K.copy(), ridge))[0] for ridge in _RIDGES)
    targets = targets - targets.mean(axis=0)
    return [np.square(A @ targets / A.diagonal()[:, None]).sum() for A in inverses]
