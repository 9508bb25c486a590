"""Kernel ridge regression on every row, with the rough kernel exp(-‖z - z′‖), in overlapping cells.

The Gaussian process is smooth, and has few centres. This member follows each row's nearest
neighbours, in the coordinates that the process has learned. A row is answered by the cell whose
centre is nearest, so the cost is linear in the rows.
"""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.ensemble.members import Candidate, Mask, Training
from fewfit.ensemble.partition import nearest_centres, partition
from fewfit.gp import linalg
from fewfit.gp.ramps import Ramps

_REACH = 2.5  # median distances, over which the kernel falls to 1/e
_RIDGES = (0.003, 0.02, 0.1, 0.4, 1.5)
_TRIALS, _TRIAL_ROWS = 2, 400
_TASK_ROWS = 2_048
_SPARSE_SHARE = 0.2  # of the features that are not zero, under which the rows are kept sparse
_LEAST_PROBABILITY = 0.02


class Cells(NamedTuple):
    """Cell c has the rows `members[ends[c - 1]:ends[c]]`, each with a row of `coefficients`."""

    ramps: Ramps
    rows: Matrix  # scaled features, which take a tenth of the room of their coordinates
    centres: Floats
    members: Indices
    ends: Indices
    coefficients: Floats
    means: Floats  # cells × outputs
    least_probability: float  # 0 for amounts

    @property
    def title(self) -> str:
        return "local kernel ridge"

    def predict(self, X: Floats, threads: ThreadPool) -> Floats:
        Z, out = self.ramps.transform(X), np.empty((len(X), self.means.shape[1]))
        nearest = nearest_centres(Z, self.centres.astype(np.float64), threads)

        def answer(task: tuple[int, Indices]) -> None:
            cell, rows = task
            own = slice(self.ends[cell - 1] if cell else 0, self.ends[cell])
            members = self.ramps.transform(self.rows[self.members[own]]).astype(np.float64)
            K = _kernel(Z[rows].astype(np.float64), members)
            out[rows] = self.means[cell] + K @ self.coefficients[own]

        by_cell = enumerate(class_members(nearest, len(self.centres)))
        threads.map(
            answer,
            [
                (cell, rows[at : at + _TASK_ROWS])
                for cell, rows in by_cell
                for at in range(0, len(rows), _TASK_ROWS)
            ],
        )
        return _as_outputs(out, self.least_probability)

    def fits(self, n_features: int, n_outputs: int) -> bool:
        return (self.rows.shape[1], self.means.shape[1]) == (n_features, n_outputs)


def fit_cells(
    training: Training, rng: np.random.Generator, threads: ThreadPool, work: float
) -> Candidate | None:
    """With cells as large as `work` multiply-adds allow. None if the time runs out."""
    X, ramps = training.X, _in_reaches(training, rng)
    centres, members, answered = partition(X, ramps, work, rng, threads)
    tried = [members[at] for at in rng.permutation(len(members))[:_TRIALS]]
    errors = threads.map(partial(_errors_by_ridge, training, ramps), tried)
    ridge = _RIDGES[int(np.sum(errors, axis=0).argmin())]
    held_out = np.zeros((len(X), training.n_outputs), np.float32)

    def fit(cell: int) -> tuple[Floats, Floats] | None:
        if time.monotonic() > training.deadline:
            return None
        report("Fitting the cells", cell, len(centres))
        rows, weights = members[cell], training.weights[members[cell]]
        Z, targets = ramps.transform(X[rows]) - centres[cell], training.targets(rows)
        mean = np.average(targets, axis=0, weights=weights).astype(np.float32)
        noises = np.maximum(ridge / weights, _RIDGES[0])
        whitening = linalg.inverse_factor(linalg.add_to_diagonal(_kernel(Z, Z), noises))
        coefficients = whitening.T @ (whitening @ (targets - mean))
        for is_trained, is_tested in training.folds:
            tested = answered[cell][is_tested[answered[cell]]]
            K = _kernel(ramps.transform(X[tested]) - centres[cell], Z)
            held_out[tested] = mean + K @ _without(whitening, coefficients, ~is_trained[rows])
        return coefficients, mean

    fitted = [own for own in threads.map(fit, range(len(centres))) if own]
    if len(fitted) < len(centres):
        return None
    coefficients, means = (np.vstack(own) for own in zip(*fitted, strict=True))
    listed, ends = np.concatenate(members, dtype=np.int32), np.cumsum(list(map(len, members)))
    least = training.n_classes and _LEAST_PROBABILITY / max(training.n_classes / 2, 1)
    rows = sparse.csr_array(X) if np.count_nonzero(X) < _SPARSE_SHARE * X.size else X
    cells = Cells(ramps, rows, centres, listed, ends, coefficients, means, least)
    return Candidate(cells, _as_outputs(held_out, least))


def _kernel(A: Floats, B: Floats) -> Floats:
    K = linalg.negative_squared_distances(A, B)
    np.sqrt(np.abs(K, out=K), out=K)
    return np.exp(np.negative(K, out=K), out=K)


def _as_outputs(values: Floats, least: float) -> Floats:
    """Amounts as they are, and least squares' probabilities as log odds."""
    if not least:
        return values
    values = values.clip(0, 1)
    logs = np.log(values + least)
    return logs if values.shape[1] > 1 else logs - np.log(1 - values + least)


def _without(whitening: Floats, coefficients: Floats, is_left_out: Mask) -> Floats:
    """The coefficients that the other rows alone would have, from the inverse factor of all."""
    if not is_left_out.any():
        return coefficients
    W = whitening[:, is_left_out]
    block = linalg.inverse_factor((W.T @ W).astype(np.float64))
    pulls = (block.T @ (block @ coefficients[is_left_out])).astype(np.float32)
    return coefficients - whitening.T @ (W @ pulls)


def _in_reaches(training: Training, rng: np.random.Generator) -> Ramps:
    """The learned ramps, in units of the kernel's reach."""
    pairs = training.X[rng.integers(len(training.X), size=(2, 1_000))]
    distances = np.linalg.norm(np.subtract(*map(training.ramps.transform, pairs)), axis=1)
    factor = 1 / (_REACH * np.median(distances[distances > 0])) if distances.any() else 1.0
    return training.ramps.scaled(np.full(len(training.ramps.origin), factor))


def _errors_by_ridge(training: Training, ramps: Ramps, rows: Indices) -> list[float]:
    """The leave-one-out error of each ridge, among those of these rows that are near the first."""
    Z = ramps.transform(training.X[rows])
    Z -= Z[0]
    near = np.argsort(np.linalg.norm(Z, axis=1), kind="stable")[:_TRIAL_ROWS]
    K, targets = _kernel(Z[near], Z[near]), training.targets(rows[near])
    inverses = (linalg.invert(linalg.add_to_diagonal(K.copy(), ridge))[0] for ridge in _RIDGES)
    targets = targets - targets.mean(axis=0)
    return [np.square(A @ targets / A.diagonal()[:, None]).sum() for A in inverses]
