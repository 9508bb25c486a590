"""Finding sharp rules, such as a fee above some weight. Ramps between quantiles would blur them.

A small tree takes the other features' effects out of the targets, and shows where a feature
matters only to some rows. A feature has a step where one jump explains what is left better than a
cubic in its ranks.
"""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.gp.ridge import standardised

_LIMIT = 3.0  # standard deviations
_FEATURES, _SPLITS = 16, 7  # at most
_SIDE_ROWS, _FEW_VALUES = 5, 6  # on each side of a step; that ramps tell apart
_SPLIT_EVIDENCE = 8.0  # in χ²
_STEP_LEAD, _STEP_EVIDENCE = 1.1, 10.0  # a factor on what the cubic explains; then in χ²


class _Split(NamedTuple):
    gain: float
    feature: int
    at: int  # the last of the lower side
    orders: Indices  # the node's rows, sorted by each feature


def sharp_steps(X: Floats, targets: Floats, chances: Floats) -> dict[int, tuple[float, float]]:
    """For each feature that has a step, the values on either side of it."""
    features = np.argsort(-chances, kind="stable")[:_FEATURES]
    values, targets = X[:, features].T.copy(), standardised(targets, _LIMIT)
    everyone = np.argsort(values, axis=1, kind="stable")
    splits, effects = _tree(values, targets, everyone)
    errors, steps = targets - effects.sum(axis=0), {}
    for place, feature in enumerate(features.tolist()):
        nodes = [own.orders[place] for own in splits if own.feature == place]
        nodes += [everyone[place]] * int(chances[feature] > 0.5)
        if nodes and len(np.unique(values[place])) > _FEW_VALUES:
            left = errors + effects[place]
            evidence, *sides = max(_step(values[place, rows], left[rows]) for rows in nodes)
            if evidence > _STEP_EVIDENCE:
                steps[feature] = sides[0], sides[1]
    return steps


def _tree(values: Floats, targets: Floats, everyone: Indices) -> tuple[list[_Split], Floats]:
    """Its splits, best first, and the part of each row's answer that each feature makes."""

    def best(orders: Indices) -> _Split:
        gains = _gains(np.take_along_axis(values, orders, 1), targets[orders])
        feature, at = divmod(int(gains.argmax()), gains.shape[1])
        return _Split(gains[feature, at], feature, at, orders)

    splits, effects = list[_Split](), np.zeros((len(values), *targets.shape))
    leaves, left = [best(everyone)], float(np.square(targets).sum())
    while len(splits) < _SPLITS:
        leaves.sort(key=lambda own: own.gain)
        gain, feature, at, orders = split = leaves.pop()
        if gain <= _SPLIT_EVIDENCE * (left := max(left - gain, 0)) / len(targets):
            break
        splits.append(split)
        for side in np.split(orders[feature], [at + 1]):
            effects[feature, side] += targets[side].mean(axis=0) - targets[orders[0]].mean(axis=0)
            is_inside = np.bincount(side, minlength=len(targets)).astype(bool)
            leaves.append(best(orders[is_inside[orders]].reshape(len(orders), -1)))
    return splits, effects


def _gains(values: Floats, targets: Floats) -> Floats:
    """What a jump after each sorted value would explain; 0 where there can be none."""
    n, before = values.shape[-1], np.arange(1, values.shape[-1] + 1)
    sums = targets.cumsum(axis=-2)
    sums -= sums[..., -1:, :] * (before / n)[:, None]
    is_cut = (np.roll(values, -1, -1) > values) & (np.minimum(before, n - before) >= _SIDE_ROWS)
    return np.einsum("...k,...k", sums, sums) * is_cut * (n / np.maximum(before * (n - before), 1))


def _step(values: Floats, targets: Floats) -> tuple[float, float, float]:
    """The best jump's evidence against a cubic, and the sorted values on either side of it."""
    targets, gains = targets - targets.mean(axis=0), _gains(values, targets)
    at, cubics = int(gains[:-1].argmax()), np.vander(np.linspace(-1, 1, len(values)), 4)
    smooth = np.square(np.linalg.qr(cubics)[0].T @ targets).sum()
    noise = max(np.square(targets).sum() - gains[at], 1e-9 * targets.size) / targets.size
    return (gains[at] - _STEP_LEAD * smooth) / noise, values[at], values[at + 1]
