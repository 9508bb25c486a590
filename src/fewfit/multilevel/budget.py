"""How much work tuning may do.

Work is counted in multiply-adds, never in seconds, so a seed gives one model under any load. Each
level may spend a *budget* that grows with the data. Beyond it, work goes on only where the expected
gain in score covers its price: 0.001 for one budget.

The constants trade time against score on the tasks of `benchmarks/svm_tasks.py`. After changing
one, run `benchmarks.quality` and `benchmarks.speed`.
"""

import math
from collections.abc import Sequence

from fewfit.compute.kernels import value_cost
from fewfit.multilevel.level import Trial

# A laptop core does about 2.5e10 a second: a fifth of a second, and three more a million rows.
BASE_BUDGET, _BUDGET_A_ROW = 5e9, 7.5e4
_CLASS_EXPONENT = 0.75  # a row is in a pair with each other class, but most pairs are easy
PRICE = 0.001
_PASSING_SHARE = 0.2  # of the budget, for a level that a finer one will surely replace
_SEARCH_SHARE_OF_GAIN = 0.1  # of what a level's gain is worth, spent on its search
# From one level to the next, the nodes about triple, and so a trial's work grows about fivefold.
LEVEL_SIZE_GROWTH, _LEVEL_WORK_GROWTH = 3, 5
_WORK_EXPONENT = 1.3  # of a trial's work in its nodes, of which only those near the margin count
# KKT violations at which a trial stops, for scores settle long before the coefficients do. On
# 40,000 rows of covertype, 0.3 and 0.6 saved 29% and 48% of the work at 0.1, and cost 0 and 0.001.
_TRIAL_TOL, _DEAR_TRIAL_TOL = 0.1, 0.5
_DEAR_TRIAL = 4  # budgets
# Cells take over after a gain of this size, where this share of the nodes are support vectors, and
# the finest level is no more than so many times as large.
_CELLS_GAIN, _CELLS_SUPPORT_SHARE, _CELLS_GROWTH = 0.015, 0.5, 30


def level_budget(n_rows: int, n_classes: int) -> float:
    """The work that one level may spend."""
    return float((BASE_BUDGET + _BUDGET_A_ROW * n_rows) * (n_classes - 1) ** _CLASS_EXPONENT)


def expected_work(coarse: Trial, size: int) -> float:
    """The work of a trial like `coarse` on a level of `size` nodes."""
    return float(coarse.work * (size / coarse.level.size) ** _WORK_EXPONENT)


def trial_tol(work: float, budget: float) -> float:
    """The tolerance for trials that are expected to take `work`."""
    return _DEAR_TRIAL_TOL if work > _DEAR_TRIAL * budget else _TRIAL_TOL


def last_gain(bests: Sequence[Trial]) -> float:
    """What the latest level's best trial added to the merit of the one before."""
    merits = [trial.validation.merit for trial in bests[-2:]]
    return merits[-1] - merits[0]


def search_share(bests: Sequence[Trial], is_last: bool, budget: float) -> float:
    """How many budgets the search on the latest level may spend."""
    if is_last:
        return 2 if bests[-1].level.is_cross_validated else 1
    if _LEVEL_WORK_GROWTH * bests[-1].work < budget / 2:
        return _PASSING_SHARE
    # While levels gain much, dearer ones will follow, and it pays to reach them well tuned.
    return max(1.0, _SEARCH_SHARE_OF_GAIN * last_gain(bests) / PRICE)


def is_worth_refining(bests: Sequence[Trial], budget: float) -> bool:
    """Whether the next level's expected gain covers the price of its work.

    Gains about halve from level to level, and are noisy, so the last two each have a say. A gain
    may also be too small for validation to show.
    """
    best = bests[-1]
    latest = last_gain(bests) / 2
    smoothed = (latest + last_gain(bests[:-1] or bests) / 4) / 2
    expected = max(latest, smoothed, best.validation.standard_error / 4)
    # The next level also scans its nodes twice: to thin them, and to readmit.
    scan = best.level.size * len(best.machines.support) * value_cost(best.level.rows)
    work = _LEVEL_WORK_GROWTH * best.work + 2 * LEVEL_SIZE_GROWTH * scan
    return len(bests) < 2 or pays(expected, work, budget)


def pays(gain: float, work: float, budget: float) -> bool:
    """Whether a gain covers the price of `work`, which past one budget rises as its square root."""
    return gain >= PRICE * min(work / budget, math.sqrt(work / budget))


def suits_cells(bests: Sequence[Trial], finest_size: int, budget: float) -> bool:
    """Whether levels gain so much, and thin so little, that the finest had better come next."""
    best = bests[-1]
    return (
        last_gain(bests) >= _CELLS_GAIN
        and len(best.machines.support) >= _CELLS_SUPPORT_SHARE * best.level.size
        and 0 < finest_size <= _CELLS_GROWTH * best.level.size
        and expected_work(best, finest_size) > _DEAR_TRIAL * budget
    )
