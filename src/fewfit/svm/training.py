"""Training all pairs' machines exactly, on the user's own rows."""

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.kernels import LINEAR, POLY, RBF, Kernel
from fewfit.compute.rows import RowFormat, Rows
from fewfit.compute.threads import ThreadPool
from fewfit.svm.gram import EPSILON, Computed, Gram, Rounded, Stored
from fewfit.svm.pairs import Machines, solve_pairs
from fewfit.svm.problems import pair_problems
from fewfit.svm.solver import Limits

_FEW_ROWS = 600  # float64 costs nothing worth saving, and repeats are not worth finding


def train(
    function: Kernel | None,
    X: Matrix,
    codes: Indices,
    bounds: Floats,
    limits: Limits,
    pool: ThreadPool,
) -> Machines:
    """Machines whose weights have a line for each row. Without `function`, X is the kernel."""
    n = len(codes)
    if function is None or n <= _FEW_ROWS:
        firsts = groups = np.arange(n)
    else:
        firsts, groups = distinct_rows(X, codes)
    totals = np.bincount(groups, bounds).astype(float)
    members = [nodes[totals[nodes] > 0] for nodes in class_members(codes[firsts], codes.max() + 1)]
    nodes = np.concatenate(members)
    members = np.split(np.arange(len(nodes)), np.cumsum([len(part) for part in members])[:-1])
    problems = pair_problems(members, totals[nodes])

    if function is None:
        machines = solve_pairs(Stored(X, nodes), len(nodes), problems, limits, pool)
    else:
        # With Σβ = 0, moving the origin under a linear kernel changes only the intercept.
        layout = RowFormat.of(X, function.kind in (RBF, LINEAR))._replace(
            distances=function.kind == RBF
        )
        gram = _gram(function, layout, X, firsts[nodes], bounds.max(), limits.tol)
        machines = solve_pairs(gram, len(nodes), problems, limits, pool)
        if function.kind == LINEAR:
            moved = layout.rows(X, np.float64, firsts[nodes[machines.support]]).matrix()
            shifts = machines.weights[machines.support].T @ (moved @ layout.origin)
            machines = machines._replace(intercepts=machines.intercepts - shifts)
    return machines._replace(weights=_spread(machines.weights, nodes, groups, bounds))


def _gram(
    function: Kernel, layout: RowFormat, X: Matrix, rows: Indices, largest_bound: float, tol: float
) -> Gram:
    """Float32, unless its errors would be too large for the solver to repair afterwards."""
    if len(rows) > _FEW_ROWS:
        rounded = Rounded(function, layout, X, rows)
        error = EPSILON * _magnitude(function, rounded.rows)
        if error < 0.05 and min(error, 1e-6) * max(largest_bound, 100) < 20 * tol:
            return rounded
    exact = layout.rows(X, np.float64, rows)
    if not _magnitude(function, exact) < 1e150:
        raise ValueError("The kernel's values are too large to compute with; scale the features.")
    return Computed(function, exact)


def _magnitude(function: Kernel, rows: Rows) -> float:
    """Roughly, the largest number met in forming a kernel value, which sets its rounding error."""
    kind, gamma, coef0, degree = function
    if kind == RBF:
        return 1 - 2 * gamma * float(rows.offsets.min())
    with np.errstate(over="ignore"):
        largest = np.float64(max(rows.values.max(initial=0), -rows.values.min(initial=0)))
        dot = largest**2 * np.sqrt(rows.cost)
        if kind == POLY:
            return float((gamma * dot + abs(coef0)) ** degree)
        return float(dot if kind == LINEAR else 1 + gamma * dot)


def _spread(weights: Matrix, nodes: Indices, groups: Indices, bounds: Floats) -> Matrix:
    """Hand each merged row's weight to its copies, filling one after another to its bound."""
    support = np.flatnonzero(np.diff(weights.indptr))
    line = np.full(groups.max() + 1, -1)
    line[nodes[support]] = support
    rows = np.flatnonzero((line[groups] >= 0) & (bounds > 0))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    copies = weights[line[groups[rows]]].tocoo()
    filled = np.cumsum(bounds[rows]) - bounds[rows]
    filled -= filled[np.searchsorted(groups[rows], groups[rows])]
    shares, room = np.abs(copies.data) - filled[copies.row], bounds[rows[copies.row]]
    rounding = 1e-9 * np.abs(copies.data)
    shares, kept = np.where(shares > room - rounding, room, shares), shares > rounding
    entries = np.copysign(shares, copies.data)[kept], (rows[copies.row[kept]], copies.col[kept])
    return sparse.csr_array(entries, shape=(len(groups), weights.shape[1]))
