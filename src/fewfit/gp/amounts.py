"""The scale on which the Gaussian process models amounts, and how far its errors there reach."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri

from fewfit.common.arrays import Floats

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])

_BEND_A_SKEW = 1 / 6  # takes away about half of the skew; all of it costs squared error
_MOST_MAGNIFIED = 0.4  # 1 + bend · u stays above 1 - this, for every standardised amount u
_MARGIN = 1.0  # standard deviations beyond the labels, at which a bent scale ends
_FARTHEST = 1e30
_PRIOR_ROWS = 20  # that count as normal errors, when intervals are calibrated


class Warp(NamedTuple):
    """amount = offset + scale · (exp(bend · t) - 1) / bend, for the latent t clipped to its range.

    Without a bend that is offset + scale · t. A positive bend makes t a shifted logarithm.
    """

    offset: float
    scale: float
    bend: float
    low: float
    high: float

    @classmethod
    def of(cls, y: Floats, weights: Floats) -> "Warp":
        """The warp under which the amounts have mean 0, variance 1 and less skew."""
        straight = cls(*_moments(y, weights), 0.0, -_FARTHEST, _FARTHEST)
        u = straight.latent(y)
        skew = float(np.average(u**3, weights=weights))
        if abs(skew) < 0.1 or u.min() >= 0 or u.max() <= 0:
            return straight
        bend = float(np.clip(_BEND_A_SKEW * skew, *-_MOST_MAGNIFIED / np.array([u.max(), u.min()])))
        t = straight._replace(bend=bend).latent(y)
        mean, std = _moments(t, weights)
        # A standardised t is again a warp of this form.
        return cls(
            straight.offset + straight.scale * float(np.expm1(bend * mean)) / bend,
            straight.scale * std * float(np.exp(bend * mean)),
            bend * std,
            float(t.min() - mean) / std - _MARGIN,
            float(t.max() - mean) / std + _MARGIN,
        )

    def latent(self, y: Floats) -> Floats:
        u = (y - self.offset) / self.scale
        if not self.bend:
            return u
        # An amount outside the sample that set the bend may lie beyond the logarithm's domain.
        return np.log(np.maximum(1 + self.bend * u, 0.1)) / self.bend

    def amounts(self, t: Floats) -> Floats:
        t = np.clip(t, self.low, self.high)
        return self.offset + self.scale * (np.expm1(self.bend * t) / self.bend if self.bend else t)

    def slope(self, t: Floats) -> Floats:
        """The derivative of the amount by t."""
        return self.scale * np.exp(self.bend * np.clip(t, self.low, self.high))

    def mean_shift(self, errors: Floats) -> float:
        """The s that makes `amounts(t + s)` the mean of `amounts(t + errors)`."""
        if not self.bend:
            return 0.0
        return float(logsumexp(self.bend * (errors - errors.mean()), b=1 / len(errors))) / self.bend


def interval_widths(errors: Floats) -> Floats:
    """For each of `LEVELS`, how much further standardised `errors` reach than normal ones."""
    ratios = np.quantile(np.abs(errors), LEVELS, method="weibull") / ndtri(0.5 + LEVELS / 2)
    return (len(errors) * ratios + _PRIOR_ROWS) / (len(errors) + _PRIOR_ROWS)


def normal_reach(level: float, widths: Floats) -> float:
    """How many standard deviations either side of the mean hold a share `level` of new labels."""
    quantiles = ndtri(0.5 + LEVELS / 2)
    reaches = np.maximum.accumulate(widths * quantiles)
    wanted = ndtri(0.5 + level / 2)
    inside = np.clip(wanted, quantiles[0], quantiles[-1])
    return float(np.interp(inside, quantiles, reaches) * wanted / inside)


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    unit = float(np.abs(values - mean).max()) or 1.0  # keeps the squares of huge amounts finite
    spread = unit * float(np.sqrt(np.average(((values - mean) / unit) ** 2, weights=weights)))
    return mean, spread or 1.0
