"""Training exactly, on the user's own rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.kernels import LINEAR, RBF, Kernel
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.svm.formulations import classification
from fewfit.svm.pairs import Machines, solve_pairs
from fewfit.svm.precision import FEW_ROWS, computed_matrix, stored_matrix
from fewfit.svm.problems import Problems
from fewfit.svm.repeats import MergedRows
from fewfit.svm.solver import Limits

Formulation = Callable[[Indices, Floats], Problems]


def train(
    function: Kernel | None,
    X: Matrix,
    codes: Indices,
    bounds: Floats,
    limits: Limits,
    threads: ThreadPool,
    formulation: Formulation | None = None,
    sums_to_zero: bool = True,
) -> Machines:
    """Certified machines, whose weights have a line for each row.

    Without `function`, X is the kernel matrix. Without `formulation`, the codes are classes.
    `sums_to_zero` says whether the formulation holds Σβ = 0.
    """
    formulation = formulation or partial(classification, n_classes=codes.max() + 1)
    merged = MergedRows(X, codes, bounds, merge=function is not None and len(codes) > FEW_ROWS)
    rows, problems = merged.firsts, formulation(merged.codes, merged.bounds)
    if function is None:
        gram, reference = stored_matrix(X, rows)
    else:
        # With Σβ = 0, moving the origin under a linear kernel changes only the intercept.
        centred = function.kind == RBF or (function.kind == LINEAR and sums_to_zero)
        layout = RowFormat.of(X, centred)._replace(distances=function.kind == RBF)
        gram, reference = computed_matrix(function, layout, X, rows, merged.bounds, limits.tol)
    machines = solve_pairs(gram, len(rows), problems, limits, threads, reference)
    if function is not None and function.kind == LINEAR:
        moved = layout.rows(X, np.float64, rows[machines.support]).matrix()
        shifts = (machines.weights[machines.support].T @ moved) @ layout.origin
        machines = machines._replace(intercepts=machines.intercepts - shifts)
    return machines._replace(weights=merged.spread(machines.weights))
