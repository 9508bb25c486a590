"""The strategies by name.

A strategy is a function `(state, count, random, pool)` that returns `count` distinct open rows,
best first. There are always that many, and at least one is asked for.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from fewfit.active.coverage import coverage
from fewfit.active.farthest import farthest_first, traverse
from fewfit.active.minimax import minimax
from fewfit.active.state import State
from fewfit.active.uncertainty import most_uncertain
from fewfit.common.arrays import Indices
from fewfit.compute.threads import ThreadPool

Strategy = Callable[[State, int, Generator, ThreadPool], Indices]

SHORTLIST_PER_PICK = 5


def uncertain_farthest_first(
    state: State, count: int, random: Generator, pool: ThreadPool
) -> Indices:
    """Farthest-first among the most uncertain rows, or among all until two classes are known."""
    if not state.has_two_classes():
        return farthest_first(state, count, random, pool)
    rows = np.sort(most_uncertain(state, SHORTLIST_PER_PICK * count, pool))
    return traverse(state, rows, rows[:0], count, pool)


def margin(state: State, count: int, random: Generator, pool: ThreadPool) -> Indices:
    """The most uncertain rows, or random ones until two classes are known."""
    if not state.has_two_classes():
        return at_random(state, count, random, pool)
    return most_uncertain(state, count, pool)


def at_random(state: State, count: int, random: Generator, pool: ThreadPool) -> Indices:
    return random.choice(np.flatnonzero(state.is_open), count, replace=False)


STRATEGIES: dict[str, Strategy] = {
    "coverage": coverage,
    "farthest_first": farthest_first,
    "minimax": minimax,
    "uncertain_farthest_first": uncertain_farthest_first,
    "margin": margin,
    "random": at_random,
}
