"""The strategies by name.

A strategy is a function `(state, count, random, threads)` that returns `count` distinct open rows,
best first. There are always that many, and at least one is asked for.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from fewfit.active.auto import auto
from fewfit.active.coverage import coverage
from fewfit.active.farthest import farthest_first, traverse
from fewfit.active.minimax import minimax
from fewfit.active.state import PoolState
from fewfit.active.uncertainty import most_uncertain
from fewfit.common.arrays import Indices
from fewfit.compute.threads import ThreadPool

Strategy = Callable[[PoolState, int, Generator, ThreadPool], Indices]

SHORTLIST_PER_PICK = 5  # wide enough to spread a batch, and still only the uncertain rows


def uncertain_farthest_first(
    state: PoolState, count: int, random: Generator, threads: ThreadPool
) -> Indices:
    """Farthest-first among the most uncertain rows, or among all until two classes are known."""
    if not state.has_two_classes():
        return farthest_first(state, count, random, threads)
    rows = np.sort(most_uncertain(state, SHORTLIST_PER_PICK * count, threads))
    return traverse(state, rows, rows[:0], count, threads)


def margin(state: PoolState, count: int, random: Generator, threads: ThreadPool) -> Indices:
    """The most uncertain rows, or random ones until two classes are known."""
    if not state.has_two_classes():
        return at_random(state, count, random, threads)
    return most_uncertain(state, count, threads)


def at_random(state: PoolState, count: int, random: Generator, threads: ThreadPool) -> Indices:
    """Open rows, all equally likely."""
    return random.choice(np.flatnonzero(state.is_open), count, replace=False)


STRATEGIES: dict[str, Strategy] = {
    "auto": auto,
    "coverage": coverage,
    "farthest_first": farthest_first,
    "minimax": minimax,
    "uncertain_farthest_first": uncertain_farthest_first,
    "margin": margin,
    "random": at_random,
}
NEED_CLASSES = frozenset({"coverage", "uncertain_farthest_first", "margin"})  # and take no amounts
