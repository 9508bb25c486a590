"""A prior mean that varies with the row: a given function, times a factor that the labels set."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.gp.newton import LatentModel
from fewfit.gp.posterior import Posterior

# The factor's prior is normal. Its mean is under 1, since the covariance explains some of the same.
_MEAN, _SPREAD = 0.75, 0.4
_SECANTS = 3


class PriorMean(NamedTuple):
    """`intercepts` + factor · `function`, with a column for each output."""

    function: Posterior
    values: Floats  # of the function at the training rows, which must all fit in memory
    intercepts: Floats


def likeliest_factor(
    model: LatentModel, beta: Floats, mode: Callable[[LatentModel, Floats], Floats]
) -> tuple[float, Floats]:
    """The factor on the model's offsets at the joint mode, and β there.

    `beta` is the mode under the factor 1, and `mode` finds another from it. The least objective
    is convex in the factor, so secants find the root of its slope.
    """
    values = model.offsets

    def slope(factor: float, beta: Floats) -> float:
        f = model._replace(offsets=factor * values).latent(beta)
        by_row = (model.likelihood.losses(f, model.y)[1] * values).sum(axis=1)
        return float(by_row @ model.weights) + (factor - _MEAN) / _SPREAD**2

    factor, here = 1.0, slope(1.0, beta)
    step = -np.sign(here) * _SPREAD
    for _ in range(_SECANTS):
        if abs(step := max(step, -factor)) < 0.02:
            break
        factor, before = float(factor + step), here
        here = slope(factor, beta := mode(model._replace(offsets=factor * values), beta))
        step = -here / max((here - before) / step, _SPREAD**-2)
    return factor, beta
