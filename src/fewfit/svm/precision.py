"""In which arithmetic a kernel matrix is formed, and how far its products can be trusted.

There are three, each slower and surer than the last: tiled products in float32, the same in
float64, and for the RBF kernel `Differences`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches
from sklearn.utils.extmath import safe_sparse_dot

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.messages import InputError
from fewfit.compute.kernels import LINEAR, POLY, RBF, SIGMOID, Kernel
from fewfit.compute.rows import RowFormat, Rows
from fewfit.compute.threads import ThreadPool
from fewfit.svm.differences import Differences
from fewfit.svm.gram import EPSILON, Computed, Gram, Stored
from fewfit.svm.problems import Problem

# A few roundings go into each value. The factor was checked against extended precision.
FLOAT64_ERROR = 8 * float(np.finfo(np.float64).eps) / 2
NEAR_ORIGIN = 100.0  # an RBF magnitude up to which differences would be little better
FEW_ROWS = 600  # float64 costs nothing worth saving, and repeats are not worth finding
_SATURATING = 1e6  # a sigmoid's magnitude from which its flat ends are worth a pass over all pairs
_LARGEST_VALUE = 1e150  # its square is still a float64


class Reference(NamedTuple):
    """The kernel matrix in float64. Entry (i, j) errs by about ε · of_target[i] · of_centre[j]."""

    part: Callable[[Indices], Gram]  # K[positions][:, positions]
    of_target: Floats
    of_centre: Floats

    def gram(self) -> Gram:
        """All of the matrix."""
        return self.part(np.arange(len(self.of_target)))

    def times(
        self, targets: Indices, centres: Indices, weights: Floats, threads: ThreadPool
    ) -> Floats:
        """K[targets][:, centres] @ weights."""
        lines, n = np.arange(len(centres) + len(targets)), len(centres)
        return self.part(np.append(centres, targets)).times(lines[n:], lines[:n], weights, threads)

    def errors(self, problem: Problem, beta: Floats) -> Floats:
        """A bound on the rounding error of each gradient that is computed from this matrix.

        The terms' errors add like a random walk, and so do those of the partial sums, which grow
        to Σβ where that is not zero.
        """
        with np.errstate(over="ignore"):
            walk = np.sqrt(np.square(beta * self.of_centre[problem.positions]).sum())
            sizes = self.of_target[problem.positions] * (walk + abs(beta.sum()))
        return FLOAT64_ERROR * (sizes + np.abs(problem.linear))


def stored_matrix(matrix: Floats, rows: Indices) -> tuple[Gram, Reference]:
    """A precomputed kernel's lines at `rows`. Its values are exact, and only their sums err."""
    largest = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))[rows]
    _refuse_overflow(largest)
    reference = Reference(
        lambda positions: Stored(matrix, rows[positions]), largest + 1e-300, np.ones(len(rows))
    )
    return reference.gram(), reference


def computed_matrix(
    function: Kernel, layout: RowFormat, X: Matrix, rows: Indices, bounds: Floats, tol: float
) -> tuple[Gram, Reference]:
    """The kernel of `X[rows]` in the fastest arithmetic whose errors the solver can repair."""
    with np.errstate(over="ignore", invalid="ignore"):
        fast = layout.rows(X, np.float32 if _may_round(function, len(rows)) else np.float64, rows)
        of_target, of_centre = _magnitudes(function, fast.squared_norms())
        if fast.values.dtype == np.float32 and not _repairable(of_target, of_centre, bounds, tol):
            fast = layout.rows(X, np.float64, rows)
            of_target, of_centre = _magnitudes(function, fast.squared_norms())

        def tiled(positions: Indices) -> Gram:
            return Computed(function, layout.rows(X, np.float64, rows[positions]))

        def direct(positions: Indices) -> Gram:
            return Differences(function.gamma, X[rows[positions]])

        if function.kind != RBF or not _needs_differences(of_target, bounds, tol):
            _refuse_overflow(of_target * of_centre)
            if function.kind == SIGMOID and of_target.max() > _SATURATING:
                of_target = _sigmoid_magnitudes(function, fast)
            return Computed(function, fast), Reference(tiled, of_target, of_centre)
    reference = Reference(direct, of_centre, of_centre)
    return reference.gram(), reference


def fits_float32(gamma: float) -> bool:
    """Whether γ, and the squared distances at which the kernel varies, are well within range."""
    return 1e-25 < gamma < 1e25


def _may_round(function: Kernel, n: int) -> bool:
    return n > FEW_ROWS and (function.kind == LINEAR or fits_float32(function.gamma))


def _magnitudes(function: Kernel, squared_norms: Floats) -> tuple[Floats, Floats]:
    """Two factors of the largest number met in forming a kernel value, which sets its error."""
    kind, gamma, coef0, degree = function
    if kind in (LINEAR, POLY):
        own = squared_norms if kind == LINEAR else (gamma * squared_norms + abs(coef0)) ** degree
        root = np.sqrt(own * (1 if kind == LINEAR else max(degree, 1))) + 1e-150
        return root, root
    return 1 + gamma * squared_norms, np.ones(len(squared_norms))


def _sigmoid_magnitudes(function: Kernel, rows: Rows) -> Floats:
    """For each row, the largest magnitude that it meets times the slope of tanh there."""
    X, norms = rows.matrix(), np.sqrt(function.gamma * rows.squared_norms())
    largest = []
    for chunk in gen_batches(rows.n, 1 + (1 << 20) // rows.n):  # 8 MB at a time
        sizes = np.outer(norms[chunk], norms) + abs(function.coef0)
        products = safe_sparse_dot(X[chunk], X.T, dense_output=True)
        least = np.abs(function.gamma * products + function.coef0) - 1e-12 * sizes
        largest.append((sizes / np.cosh(least.clip(0, 300)) ** 2).max(axis=1))
    return 1 + np.concatenate(largest)


def _repairable(of_target: Floats, of_centre: Floats, bounds: Floats, tol: float) -> bool:
    """Whether float32 gets every value roughly right, and a typical one nearly to `tol` / C."""
    error, bound = (
        EPSILON * float((of_target * of_centre).max()),
        max(float(np.median(bounds)), 100),
    )
    return 1e-30 < error < 0.05 and min(error, 1e-6) * bound < 20 * tol


def _needs_differences(magnitudes: Floats, bounds: Floats, tol: float) -> bool:
    """Whether float64 products could err by a noticeable share of `tol`, and differences not."""
    largest = magnitudes.max()
    error = FLOAT64_ERROR * largest * max(math.sqrt(np.square(bounds).sum()), 1e4 * tol)
    return not (largest <= NEAR_ORIGIN or error <= tol / 50)


def _refuse_overflow(values: Floats) -> None:
    if not values.max() < _LARGEST_VALUE:
        raise InputError("The kernel's values are too large to compute with; scale the features.")
