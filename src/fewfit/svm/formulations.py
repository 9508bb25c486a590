"""LIBSVM's five machines as set-ups of the one problem in `problems`.

Each takes the rows' codes (their classes, or their targets' ranks) and bounds (C times their
weights). The scale of β is LIBSVM's.
"""

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import class_members
from fewfit.common.messages import InputError, parameter
from fewfit.svm.gram import scrambled
from fewfit.svm.problems import Problem, Problems, pair_problems, two_class


def classification(codes: Indices, bounds: Floats, n_classes: int) -> Problems:
    """For each pair of classes: p = y, 0 ≤ yβ ≤ C and Σβ = 0."""
    return pair_problems(class_members(codes, n_classes), bounds)


def nu_classification(codes: Indices, bounds: Floats, n_classes: int, nu: float) -> Problems:
    """For each pair of classes: p = 0, and each class holds ν/2 of the pair's total bound."""
    totals = np.bincount(codes, bounds, n_classes)
    largest_nu = 2 * totals.min() / (totals.min() + totals.max())
    if nu > largest_nu * (1 + 1e-12):
        raise InputError(
            f"The specified nu is infeasible: these classes' sizes allow {parameter('nu')} "
            f"up to {np.floor(largest_nu * 1e4) / 1e4:g}, got {nu:g}."
        )
    pairs = classification(codes, bounds, n_classes)
    return Problems.of(
        _with_fixed_sums(pair._replace(linear=np.zeros(len(pair.linear))), nu / 2)
        for pair in map(pairs.__getitem__, range(len(pairs)))
    )


def one_class(codes: Indices, bounds: Floats, nu: float) -> Problems:
    """p = 0, 0 ≤ β ≤ 1, and Σβ is ν of the total bound."""
    zeros, start = np.zeros(len(bounds)), _filled(bounds, nu * bounds.sum())
    return Problems.of([Problem(np.arange(len(bounds)), zeros, zeros, bounds, start)])


def regression(codes: Indices, bounds: Floats, targets: Floats, epsilon: float) -> Problems:
    """Two variables a row: α in [0, C] with p = y - ε, and -α* in [-C, 0] with p = y + ε."""
    signs = np.tile([1.0, -1.0], len(bounds))
    problem = two_class(np.arange(len(bounds)).repeat(2), signs * bounds.repeat(2))
    return Problems.of([problem._replace(linear=targets[codes].repeat(2) - signs * epsilon)])


def nu_regression(codes: Indices, bounds: Floats, targets: Floats, nu: float) -> Problems:
    """`regression` with no ε, and Σα = Σα* = ν/2 of the rows' total bound."""
    return Problems.of([_with_fixed_sums(regression(codes, bounds, targets, 0.0)[0], nu / 4)])


def _with_fixed_sums(problem: Problem, share: float) -> Problem:
    """Group the variables by sign, and start each group with `share` of all their bounds."""
    negative, bounds = problem.lower < 0, problem.upper - problem.lower
    start, total = np.zeros(len(bounds)), share * bounds.sum()
    start[~negative] = _filled(bounds[~negative], total)
    start[negative] = -_filled(bounds[negative], total)
    return problem._replace(start=start, groups=negative)


def _filled(bounds: Floats, total: float) -> Floats:
    """Values that add up to `total`: an even sample of them at their bounds, the others zero."""
    order, values = scrambled(len(bounds)), np.empty(len(bounds))
    before = np.cumsum(bounds[order]) - bounds[order]
    values[order] = np.clip(total - before, 0, bounds[order])
    return values
