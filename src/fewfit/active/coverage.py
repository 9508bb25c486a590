"""The default strategy: greedy facility location, weighted by doubt.

It lowers Σᵢ uᵢ · dᵢ, where dᵢ is the distance of row i to the covered and picked rows and uᵢ is the
row's doubt to a power. The gain of a pick is submodular, so the greedy can be lazy. It runs on a
weighted sample of fixed size, so neither its time nor its memory grows with the pool.
"""

import numpy as np
from numpy.random import Generator

from fewfit.active.farthest import STAGE, traverse
from fewfit.active.state import State
from fewfit.active.uncertainty import doubts, trust
from fewfit.common.arrays import Floats, Indices
from fewfit.common.progress import report
from fewfit.compute.jit import inner, kernel
from fewfit.compute.nearest import Found, Sources
from fewfit.compute.simd import fma, lanes, load, maximum, splat, total
from fewfit.compute.threads import ThreadPool

VIEW_ROWS = 65_536  # open rows whose distances and doubts are kept up to date
_SAMPLE_ROWS = 4096  # of those, the rows that one round's greedy sees
_EXPLORING_SAMPLE_ROWS = 1024
_ROUND_PICKS = 128
_HIGHEST_POWER = 4
_LEAST_WEIGHT = 1e-6
_LEAST_OWN_SHARE = 0.05
_BROAD_DOUBT = 0.5  # a share of the pool
_REGISTERS = 4


def coverage(state: State, count: int, random: Generator, pool: ThreadPool) -> Indices:
    """Rows that bring many doubtful rows near to a label."""
    view = np.sort(state.shuffled[state.is_open[state.shuffled]][:VIEW_ROWS])
    reach = state.reach.update(view, state.covered, pool)
    even = weights = np.ones(len(view))
    belief = 0.0
    if state.has_two_classes():
        # Where labels look like noise, so does doubt: the weights fade to plain coverage.
        belief = trust(state, pool)
        weights = doubts(state, view, pool) ** (_HIGHEST_POWER * belief) + _LEAST_WEIGHT
    exploring = int(count * _exploring_share(weights) + random.random())
    rounds = [(weights, _SAMPLE_ROWS, count - exploring), (even, _EXPLORING_SAMPLE_ROWS, count)]

    picks = latest = view[:0]
    for round_weights, size, goal in rounds:
        while len(picks) < goal:
            if len(latest):
                state.reach.search(view, latest, reach, pool)
            sample, distances, masses = _sample(reach, round_weights, size, random)
            if not len(sample):  # all in view are copies of covered rows, but the pool may be more
                return traverse(state, np.flatnonzero(state.is_open), picks, count, pool)
            features = state.features(view[sample])
            between = Sources(features).distances(features, pool)
            own = max(belief, _LEAST_OWN_SHARE) * round_weights[sample]
            wanted = min(goal - len(picks), _ROUND_PICKS)
            latest = view[sample[_pick(between, distances, masses, own, wanted)]]
            picks = np.concatenate([picks, latest])
            report(STAGE, len(picks), count)
    return picks


def _exploring_share(weights: Floats) -> float:
    """The share of picks that ignore doubt. It grows as doubt gathers in a small part of the pool,
    which may be a patch of noise that no number of labels would clear up."""
    doubtful_share = weights.mean() ** 2 / np.mean(weights**2)
    return max(0.0, float(_BROAD_DOUBT - doubtful_share))


def _sample(
    reach: Found, weights: Floats, size: int, random: Generator
) -> tuple[Indices, Floats, Floats]:
    """Priority sampling by uᵢ · dᵢ: places in the view, their distances, and weights that keep any
    sum over the sample unbiased."""
    distances = np.sqrt(reach.squared[:, 0])
    mass = weights * (distances if np.isfinite(distances).all() else 1.0)
    priorities = mass / (1 - random.random(len(mass)))
    threshold = np.partition(priorities, -size - 1)[-size - 1] if len(mass) > size else 0.0
    sample = np.flatnonzero(priorities > threshold)
    return sample, distances[sample], weights[sample] * np.maximum(1, threshold / mass[sample])


def _pick(between: Floats, distances: Floats, weights: Floats, own: Floats, count: int) -> Indices:
    """Up to `count` places in the sample.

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


@kernel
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
