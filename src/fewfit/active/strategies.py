"""The table of strategies. To add one, write its function and give it a line in `STRATEGIES`."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from fewfit.active.auto import auto
from fewfit.active.coverage import coverage
from fewfit.active.farthest import farthest_first, traverse
from fewfit.active.minimax import minimax
from fewfit.active.state import PoolState
from fewfit.active.uncertainty import most_uncertain
from fewfit.common.arrays import Indices
from fewfit.common.messages import InputError
from fewfit.compute.threads import ThreadPool

SHORTLIST_PER_PICK = 5  # wide enough to spread a batch, and still only the uncertain rows


class Strategy(NamedTuple):
    """`pick(state, count, random, threads)` returns up to `count` open rows, best first.

    At least one is asked for, and no more than are open. Where the others only repeat covered or
    picked points it may stop short, and the learner fills the batch at random.
    """

    pick: Callable[[PoolState, int, Generator, ThreadPool], Indices]
    # What a pool in partitions must send up for it. With "all", it cannot run there.
    candidates: Literal["subsample", "uncertain", "farthest", "none", "all"] = "subsample"
    needs_classes: bool = False
    until_two_classes: str | None = None  # the strategy that stands in for it
    most_rows: int | None = None


def uncertain_farthest_first(
    state: PoolState, count: int, random: Generator, threads: ThreadPool
) -> Indices:
    rows = most_uncertain(state, SHORTLIST_PER_PICK * count, threads)
    picks = traverse(state, np.sort(rows), rows[:0], count, threads)
    return np.append(picks, rows[~np.isin(rows, picks)])[:count]


def margin(state: PoolState, count: int, random: Generator, threads: ThreadPool) -> Indices:
    return most_uncertain(state, count, threads)


def at_random(state: PoolState, count: int, random: Generator, threads: ThreadPool) -> Indices:
    """A row stands for its copies, and is as much likelier, so that the sample is fair to all."""
    rows = np.flatnonzero(state.is_open)
    sizes = np.bincount(state.copies)[state.copies[rows]]
    return random.choice(rows, count, False, sizes / sizes.sum() if np.ptp(sizes) else None)


def any_but(taken: Indices, n: int, count: int, random: Generator) -> Indices:
    """`count` random rows of `n`: it draws ranks among the free ones, and steps over the rest."""
    ranks = random.choice(n - len(taken), count, replace=False)
    return ranks + np.searchsorted(np.sort(taken) - np.arange(len(taken)), ranks, "right")


STRATEGIES = {
    "auto": Strategy(auto),
    "coverage": Strategy(coverage, needs_classes=True),
    "farthest_first": Strategy(farthest_first, "farthest"),
    # Ties can take in every row, and each tied row is then measured against the whole pool.
    "minimax": Strategy(minimax, "all", most_rows=20_000),
    "uncertain_farthest_first": Strategy(
        uncertain_farthest_first, "uncertain", True, until_two_classes="farthest_first"
    ),
    "margin": Strategy(margin, "uncertain", True, until_two_classes="random"),
    "random": Strategy(at_random, "none"),
}
NEED_CLASSES = frozenset(name for name, each in STRATEGIES.items() if each.needs_classes)


def check_pool(name: str, n_rows: int, is_in_partitions: bool = False) -> None:
    """Refuse a pool that this strategy cannot take."""
    strategy, cure = STRATEGIES[name], "use coverage or farthest_first"
    if is_in_partitions and strategy.candidates == "all":
        raise InputError(f"{name} would have to gather all rows in one process; {cure}.")
    if strategy.most_rows and n_rows > strategy.most_rows:
        raise InputError(
            f"{name} takes pools of up to {strategy.most_rows:,} rows, and this one has "
            f"{n_rows:,}; {cure}, or a sample of the rows."
        )
