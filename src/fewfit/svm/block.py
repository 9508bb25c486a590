"""Solves a *block*: a working set small enough for the kernel lines that it needs to be stored.

Most variables never leave their bounds, so lines are formed only for those that violate
optimality, the worst first, a batch at a time. SMO runs on the variables that have a line.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute import kernels
from fewfit.compute.jit import helper, leaf
from fewfit.compute.kernels import Kernel, new_lines, write_lines
from fewfit.compute.rows import Rows
from fewfit.compute.simd import maximum, minimum
from fewfit.compute.threads import ThreadPool
from fewfit.compute.tiles import Panel, layout_of, new_panel
from fewfit.svm.budget import ROUND_COST, STEP_COST, Budget
from fewfit.svm.gram import Computed, Gram
from fewfit.svm.kkt import measure
from fewfit.svm.selection import Ranking, worst_violators
from fewfit.svm.smo import SCRATCH_LINES, smo

_BATCH_UNIT = 32  # lines: a whole number of dense panels
_RANKING_COST = 1500  # multiply-adds for each variable, which a batch of lines should repay
_GROWTH = 4  # one part in so many of the lines may be added at once, and so be formed in vain
_REDUCTION = 0.3  # of the violation is all that is asked while some violators have no line
_STEPS_A_CALL = 20_000  # keeps a block interruptible
_PARALLEL_WORK = 8e6  # multiply-adds: a larger batch goes to the threads
_N_LINES, _N_WANTED, _STEPS = range(3)


class Lines(NamedTuple):
    """The stored lines of a block, and room to work. One may serve many blocks in turn."""

    values: Floats
    slots: Indices  # each variable's line, or -1
    formed: NDArray[np.bool_]  # whether it has one
    wanted: Indices  # the rows whose lines are being formed
    scratch: Floats
    ranking: Ranking
    counts: Indices  # by the names above

    @classmethod
    def of(cls, n: int, gram: Gram, used: "Lines | None" = None) -> "Lines":
        """For blocks of up to `n` variables, if possible in the memory of some `used` lines."""
        values = new_lines(n, n, gram.dtype, None if used is None else used.values)
        scratch = new_lines(SCRATCH_LINES, n, gram.dtype)
        slots, wanted = np.empty(n, np.int64), np.empty(n, np.int64)
        counts = np.zeros(3, np.int64)
        return cls(values, slots, np.empty(n, bool), wanted, scratch, Ranking.of(n), counts)


class LineInputs(NamedTuple):
    """Where a block's lines come from: variable k is row `positions[k]`.

    The positions are one run of consecutive rows, or two whose own matrices are known, as for a
    pair of classes. Then only the values between the two runs are computed.
    """

    function: Kernel
    rows: Rows
    panel: Panel
    positions: Indices
    first_known: Floats  # with one run, both have no lines
    second_known: Floats


def solve_block(
    gram: Gram,
    lines: Lines,
    state: Floats,
    tol: float,
    max_steps: int,
    budget: Budget,
    threads: ThreadPool,
) -> None:
    """Improve `state`, whose variables are the rows of `gram`, to a violation of `tol`."""
    n, max_steps = state.shape[1], min(max_steps, budget.steps_left)
    if not isinstance(gram, Computed):
        steps = smo(
            gram.whole(threads), np.arange(n), state, 0, lines.scratch, 0.99 * tol, max_steps
        )
        budget.spend(steps, n * (n * gram.cost + steps * STEP_COST))
        return
    positions, unknown = np.arange(n), np.empty((0, 0), gram.dtype)
    inputs = LineInputs(
        gram.function, gram.rows, new_panel(gram.rows, positions), positions, unknown, unknown
    )
    most_inline = int(_PARALLEL_WORK / n / gram.cost)
    n_lines, last_step = 0, budget.steps + max_steps
    while True:
        threads.check()
        allowed = min(_STEPS_A_CALL, last_step - budget.steps)
        steps, n_new = advance(gram, inputs, lines, state, 0, tol, allowed, most_inline)
        n_lines, n_wanted = n_lines + n_new, lines.counts[_N_WANTED]
        budget.spend(steps, ROUND_COST + n * (n_new * gram.cost + steps * STEP_COST))
        if budget.exhausted or budget.steps >= last_step or not (n_wanted or steps == allowed):
            return
        if n_wanted:
            kernels.fill_lines(
                gram.function, gram.rows, lines.wanted[:n_wanted], lines.values[n_lines:], threads
            )


def advance(
    gram: Computed,
    inputs: LineInputs,
    lines: Lines,
    state: Floats,
    first: int,
    tol: float,
    max_steps: int,
    most_inline: int,
) -> tuple[int, int]:
    """Go on solving the block that starts at `state[:, first]`. Returns its steps and new lines.

    It returns early where it wants more than `most_inline` lines at once. The caller forms those,
    after the lines that exist, and calls again. `lines.counts` must be zero for a new block.
    """
    before = lines.counts[_N_LINES]
    least = max(int(_RANKING_COST / gram.cost), inputs.panel.width)
    layout = layout_of(gram.rows)
    _advance(inputs, lines, state, first, tol, max_steps, least, most_inline, layout)
    return int(lines.counts[_STEPS]), int(lines.counts[_N_LINES] - before)


@leaf
def _advance(
    inputs: LineInputs,
    lines: Lines,
    state: Floats,
    first: int,
    tol: float,
    max_steps: int,
    least_batch: int,
    most_inline: int,
    layout: bool | None,
) -> None:
    n, counts, order = len(inputs.positions), lines.counts, lines.ranking.order
    n_lines, n_formed, n_new, steps = counts[_N_LINES], counts[_N_WANTED], 0, 0
    for k in range(0 if n_lines else n):
        lines.slots[k], lines.formed[k] = -1, False
    while steps < max_steps:
        violation, multiplier, second_multiplier, n_free, _, _ = measure(state, first, first + n)
        if not violation > tol:
            break
        # The first batch has all the free variables, and some partners.
        size = maximum(n_lines // _GROWTH if n_lines else n_free + n_free // _GROWTH, least_batch)
        size = (size + _BATCH_UNIT - 1) // _BATCH_UNIT * _BATCH_UNIT
        if n_formed:
            n_new, n_formed = n_formed, 0
        else:
            n_new = worst_violators(
                state, first, multiplier, second_multiplier, lines.formed[:n], size, lines.ranking
            )
            for k in range(n_new):
                lines.wanted[k] = inputs.positions[order[k]]
            if n_new > most_inline:
                n_formed = n_new
                break
            _form_lines(inputs, lines, n_lines, n_new, layout)
        for k in range(n_new):
            lines.slots[order[k]], lines.formed[order[k]] = n_lines + k, True
        n_lines += n_new
        goal = 0.99 * maximum(tol, violation * _REDUCTION * (n_new == size))
        more = smo(
            lines.values, lines.slots[:n], state, first, lines.scratch, goal, max_steps - steps
        )
        steps += more
        if not more + n_new:
            break
    counts[_N_LINES], counts[_N_WANTED], counts[_STEPS] = n_lines, n_formed, steps


@helper
def _form_lines(
    inputs: LineInputs, lines: Lines, n_lines: int, n_new: int, layout: bool | None
) -> None:
    """Write the wanted lines after the `n_lines` that exist."""
    n, split, values = len(inputs.positions), len(inputs.first_known), lines.values
    order, stride, begin = lines.ranking.order, values.shape[1], 0
    # For each run: its matrix, its first variable, and the columns that are not its own.
    for known, own, start, stop in (
        (inputs.first_known, 0, split, n),
        (inputs.second_known, split, 0, split),
    ):
        end = begin
        while end < n_new and (order[end] < own + len(known) or not split):
            end += 1
        row, wanted = inputs.positions[start], lines.wanted[begin:end]
        origin = (n_lines + begin) * stride + start - row
        write_lines(
            inputs.function,
            inputs.panel,
            inputs.rows,
            wanted,
            row,
            row + stop - start,
            values,
            origin,
            False,
            layout,
        )
        for k in range(begin, end):
            line, copied = np.uint64(n_lines + k), np.uint64(order[k] - own)
            for column in range(np.uint64(len(known))):
                values[line, np.uint64(own) + column] = known[copied, column]
            for column in range(np.uint64(n), np.uint64(minimum(n + _BATCH_UNIT, stride))):
                values[line, column] = 0
        begin = end
