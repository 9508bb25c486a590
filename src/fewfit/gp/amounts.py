"""The scale on which the Gaussian process models amounts."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from fewfit.common.arrays import Floats, Matrix
from fewfit.gp.ridge import fit_ridge, standardised
from fewfit.gp.rows import dense_columns, is_wide_sparse
from fewfit.gp.wild import UNBOUNDED

_BEND_A_SKEW = 1 / 6  # takes away about half of the skew; all of it costs squared error
_MOST_MAGNIFIED = 0.4  # 1 + bend · u stays above 1 - this, for every standardised amount u
_MARGIN = 1.0  # standard deviations beyond the labels, at which a bent scale ends
_MOST_SHIFT = 1.0  # median errors
_FARTHEST = 1e30
_JUDGED_ROWS, _JUDGED_FEATURES = 2_000, 128
_LINE_LEAVES = 0.2  # of the variance, at most, for a line to speak against a bend
_SIGN_ROWS = 20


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
    def straight(cls, y: Floats, weights: Floats) -> "Warp":
        return cls(*_moments(y, weights), 0.0, -_FARTHEST, _FARTHEST)

    @classmethod
    def of(cls, y: Floats, weights: Floats) -> "Warp":
        """The warp under which the amounts have mean 0, variance 1 and less skew."""
        straight = cls.straight(y, weights)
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

    @property
    def standard(self) -> "Warp":
        """The same bend, for amounts less `offset` and over `scale`."""
        return self._replace(offset=0.0, scale=1.0)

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

    def mean_shift(self, t: Floats, predicted: Floats) -> float:
        """The s that gives `amounts(predicted + s)` the mean of `amounts(t)`, within a limit.

        Where most rows are predicted well, a few large misses must not move them all.
        """
        if not (self.bend and len(t)):
            return 0.0
        shift = float(logsumexp(self.bend * t) - logsumexp(self.bend * predicted)) / self.bend
        most = _MOST_SHIFT * float(np.median(np.abs(t - predicted)))
        return min(max(shift, -most), most)


def choose_warp(X: Matrix, y: Floats, weights: Floats) -> Warp:
    """One that takes away some skew, unless the amounts are close to a line in the features."""
    straight, bent = Warp.straight(y, weights), Warp.of(y, weights)
    if not bent.bend or is_wide_sparse(X):
        return bent
    rows = np.union1d(np.arange(0, len(y), 1 + len(y) // _JUDGED_ROWS), [y.argmin(), y.argmax()])
    features, y = standardised(dense_columns(X[rows], slice(None))), y[rows]
    closest = np.argsort(-np.abs(straight.latent(y) @ features), kind="stable")[:_JUDGED_FEATURES]

    def misfit(warp: Warp) -> float:
        t = warp.latent(y)
        errors = fit_ridge(features[:, closest], (t - t.mean())[:, None]).errors[:, 0]
        return float(np.mean(np.square((warp.amounts(t - errors) - y) / straight.scale)))

    unexplained = _LINE_LEAVES * float(straight.latent(y).var())
    return straight if misfit(straight) < min(misfit(bent), unexplained) else bent


def sign_bounds(y: Floats) -> tuple[float, float]:
    """Amounts that never change sign in training are taken to be unable to."""
    has_enough = len(y) >= _SIGN_ROWS
    low = 0.0 if has_enough and y.min() >= 0 else UNBOUNDED[0]
    return low, 0.0 if has_enough and y.max() <= 0 else UNBOUNDED[1]


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    unit = float(np.abs(values - mean).max()) or 1.0  # keeps the squares of huge amounts finite
    spread = unit * float(np.sqrt(np.average(((values - mean) / unit) ** 2, weights=weights)))
    return mean, spread or 1.0
