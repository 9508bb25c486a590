"""The `coverage` strategy: greedy facility location, weighted by uncertainty.

It lowers Σᵢ uᵢ · dᵢ, where dᵢ is the distance of row i to the covered and picked rows and uᵢ is the
row's uncertainty to a power. The gain of a pick is submodular, so the greedy can be lazy. It runs
on a weighted sample of fixed size, so neither its time nor its memory grows with the pool.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fewfit.active.farthest import STAGE, traverse
from fewfit.active.state import PoolState
from fewfit.active.uncertainty import label_consistency, uncertainties
from fewfit.common.arrays import Floats, Indices
from fewfit.common.progress import report
from fewfit.compute.jit import compiled, inner
from fewfit.compute.nearest import ExactIndex, Found
from fewfit.compute.simd import fma, lanes, load, maximum, splat, total
from fewfit.compute.threads import ThreadPool

# Open rows whose distances are kept up to date. A cluster of 0.01% of the pool has six among them.
SUBSAMPLE_ROWS = 65_536
_SAMPLE_ROWS = 4096  # of those, the rows that one round's greedy sees: a matrix of 64 MB
_EXPLORING_SAMPLE_ROWS = 1024  # exploring needs only the large gaps, which a small sample shows
_ROUND_PICKS = 128  # leaves 32 sampled rows a pick; with fewer, the greedy would fit the sample
_LEAST_WEIGHT = 1e-6  # keeps rows of no uncertainty in the running
_FAR_SHARE = 0.1  # of the rows count as far: few enough that a cluster of 0.2% stands out
_REGISTERS = 4  # independent sums, to hide the latency of a multiply-add
# Chosen by 1-NN accuracy on USPS, Letter, Scene-13, adult, covertype and sleep.
_HIGHEST_POWER = 4
_LEAST_OWN_SHARE = 0.05
_BROAD_UNCERTAINTY = 0.5  # a share of the pool


class _Goal(NamedTuple):
    """A part of a batch: it is filled up to `n_picks`, from samples of `sample_size` rows."""

    weights: Floats  # uᵢ for each row of the subsample
    own_share: float  # see `_pick`
    sample_size: int
    n_picks: int


def coverage(state: PoolState, count: int, random: Generator, threads: ThreadPool) -> Indices:
    """Rows that bring many uncertain rows near to a label, then some that ignore uncertainty."""
    measure = partial(uncertainties, state, threads=threads)
    return weighted_by(measure, state, count, random, threads)


def weighted_by(
    uncertainty: Callable[[Indices], Floats],
    state: PoolState,
    count: int,
    random: Generator,
    threads: ThreadPool,
    trust: float = 0.0,
) -> Indices:
    """`coverage`, with a function that gives some rows' uncertainty, from 0 to 1.

    That counts as far as the labels are consistent, or as far as guesses have earned `trust`.
    """
    rows = state.subsample(SUBSAMPLE_ROWS)
    nearest = state.nearest_covered.update(rows, state.covered, threads)
    even = weights = np.ones(len(rows))
    # Where labels look like noise, so does uncertainty: the weights fade to plain coverage.
    consistency = max(trust, label_consistency(state, threads) if state.has_two_classes() else 0.0)
    if trust or state.has_two_classes():
        weights = uncertainty(rows) ** (_HIGHEST_POWER * consistency) + _LEAST_WEIGHT
    n_exploring = int(count * _exploring_share(weights) + random.random())
    own_share = max(consistency, _LEAST_OWN_SHARE)
    goals = [
        _Goal(weights, own_share, _SAMPLE_ROWS, count - n_exploring),
        _Goal(even, own_share, _EXPLORING_SAMPLE_ROWS, count),
    ]
    return _fill(state, rows, nearest, rows[:0], goals, random, threads)


def exploring(
    state: PoolState,
    picks: Indices,
    n_far: int,
    count: int,
    random: Generator,
    threads: ThreadPool,
) -> Indices:
    """`picks`, extended to `count` by distance alone. The first `n_far` of the new ones serve
    only the rows that are farthest from every label."""
    rows = state.subsample(SUBSAMPLE_ROWS)
    nearest = state.nearest_covered.update(rows, state.covered, threads)
    is_far = nearest.squared[:, 0] >= np.quantile(nearest.squared[:, 0], 1 - _FAR_SHARE)
    goals = [
        _Goal(is_far + _LEAST_WEIGHT, _LEAST_OWN_SHARE, _EXPLORING_SAMPLE_ROWS, len(picks) + n_far),
        _Goal(np.ones(len(rows)), _LEAST_OWN_SHARE, _SAMPLE_ROWS, count),
    ]
    return _fill(state, rows, nearest, picks, goals, random, threads)


def _fill(
    state: PoolState,
    rows: Indices,
    nearest: Found,
    picks: Indices,
    goals: list[_Goal],
    random: Generator,
    threads: ThreadPool,
) -> Indices:
    """`picks`, extended from `rows` to each goal in turn. `nearest` learns of them on the way."""
    latest, count = picks, goals[-1].n_picks
    for weights, own_share, sample_size, n_picks in goals:
        while len(picks) < n_picks:
            if len(latest):
                state.nearest_covered.search(rows, latest, nearest, threads)
            sample, distances, masses = _sample(nearest, weights, sample_size, random)
            if not len(sample):  # the subsample has only copies of covered rows; the pool may not
                return traverse(state, np.flatnonzero(state.is_open), picks, count, threads)
            features = state.features(rows[sample])
            between = ExactIndex(features).distances(features, threads)
            own, wanted = own_share * weights[sample], min(n_picks - len(picks), _ROUND_PICKS)
            latest = rows[sample[_pick(between, distances, masses, own, wanted)]]
            picks = np.concatenate([picks, latest])
            report(STAGE, len(picks), count)
    return picks


def _exploring_share(weights: Floats) -> float:
    """The share of picks that ignore uncertainty. It grows as the weights gather in a small part
    of the pool, which may be a patch of noise that no number of labels would clear up."""
    uncertain_share = weights.mean() ** 2 / np.mean(weights**2)
    return max(0.0, float(_BROAD_UNCERTAINTY - uncertain_share))


def _sample(
    nearest: Found, weights: Floats, size: int, random: Generator
) -> tuple[Indices, Floats, Floats]:
    """Priority sampling by uᵢ · dᵢ: places in the subsample, their distances, and weights that
    keep any sum over the sample unbiased."""
    distances = np.sqrt(nearest.squared[:, 0])
    mass = weights * (distances if np.isfinite(distances).all() else 1.0)
    sample, multiples = priority_sample(mass, size, random)
    return sample, distances[sample], weights[sample] * multiples


def priority_sample(mass: Floats, size: int, random: Generator) -> tuple[Indices, Floats]:
    """Up to `size` places of positive mass, heavy ones likelier, and how many each stands for."""
    priorities = mass / (1 - random.random(len(mass)))
    threshold = np.partition(priorities, -size - 1)[-size - 1] if len(mass) > size else 0.0
    sample = np.flatnonzero(priorities > threshold)
    return sample, np.maximum(1, threshold / mass[sample])


def _pick(between: Floats, distances: Floats, weights: Floats, own: Floats, count: int) -> Indices:
    """Up to `count` places in the sample, by greatest gain, given the distances `between` them.

    A pick removes its own distance, but a new row is never that very row. Counted in full, this
    gain would favour outliers, which noisy labels make useless, so it gets the weight `own`.
    """
    if not np.isfinite(distances).all():
        distances = np.full(len(distances), 2 * between[0].max() or 1.0)  # beyond any pair
    return _greedy(between, *np.array([distances, weights, own], np.float32), count)


@inner
def _gain(between: Floats, candidate: int, distances: Floats, weights: Floats) -> float:
    """Σᵢ uᵢ · max(0, dᵢ - ‖xᵢ - candidate‖)."""
    zero = sums = splat(0, load(weights, 0, _REGISTERS))
    whole = len(weights) - len(weights) % lanes(weights, _REGISTERS)
    for at in range(0, whole, lanes(weights, _REGISTERS)):
        line = load(between, candidate * len(weights) + at, _REGISTERS)
        nearer = maximum(load(distances, at, _REGISTERS) - line, zero)
        sums = fma(load(weights, at, _REGISTERS), nearer, sums)
    gain = float(total(sums))
    for at in range(whole, len(weights)):
        gain += weights[at] * max(distances[at] - between[candidate, at], 0)
    return gain


@compiled
def _greedy(
    between: Floats, distances: Floats, weights: Floats, own: Floats, count: int
) -> Indices:
    """Gains only fall, so a candidate whose last gain cannot beat the best is not measured."""
    gains, picks = np.full(len(own), np.inf), np.empty(count, np.int64)
    runner_up = 0
    for done in range(count):
        best, best_gain, next_gain, first = -1, 0.0, 0.0, runner_up
        # The last runner-up goes first, to set the bar high.
        for turn in range(-1, len(own)):
            candidate = first if turn < 0 else turn
            if turn == first or gains[candidate] <= best_gain or distances[candidate] == 0:
                continue
            weight, weights[candidate] = weights[candidate], own[candidate]
            gains[candidate] = gain = _gain(between, candidate, distances, weights)
            weights[candidate] = weight
            if gain > best_gain:
                runner_up, next_gain = max(best, 0), best_gain
                best, best_gain = candidate, gain
            elif gain > next_gain:
                runner_up, next_gain = candidate, gain
        if best < 0:
            return picks[:done]
        picks[done] = best
        for row in range(len(own)):
            distances[row] = min(distances[row], between[best, row])
    return picks
