"""Whether the covariance gets a linear term, how far each feature's line goes, and its prior."""

from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.gp.linear import Linear
from fewfit.gp.ridge import Ridge, fit_ridge, standardised
from fewfit.gp.wild import far_bounds

_LEAST_GAIN, _LEAST_STEEP_GAIN = 1.0, 2.0  # in log evidence
# In standard deviations: a feature that ends within the first has no tail, and one that passes the
# second has a long one. An even spread ends at 1.73.
_ABRUPT, _LONG_TAIL = 2.2, 4.5
_LIGHT_KURTOSIS = 3.2  # a normal tail has 3, and a noisy trend's less
_TAIL_ROWS = 2_000  # from so many rows on, features with long tails have a line too
_CUTS = 0.002, 0.998  # the quantiles at which a line stops in a heavy tail
_EXACT = 0.02  # of the variance: a line that leaves less is followed anywhere
_TAILS_LEAVE = 0.2  # of the squared error, at most, for a line to follow long tails
_EXTREME_FEATURES = 64  # whose least and greatest rows are always looked at


class Line(NamedTuple):
    """A ridge regression on features that are cut at the bounds of `term`, and scaled by it."""

    term: Linear
    ridge: Ridge
    errors: Floats  # of all rows

    @property
    def unexplained(self) -> float:
        return float(np.mean(self.ridge.errors**2))

    def with_prior(self, unit: float) -> Linear:
        """The slopes get the ridge's prior, but no axis more variance than `unit`.

        So the differences of columns that nearly agree can count, and float32 resolves them.
        """
        term, ridge, _ = self
        slope = ridge.signal * ridge.noise
        shrinkage = 1 - (1 + slope * ridge.variances) ** -0.5
        root = np.eye(len(term.features)) - ridge.axes * shrinkage @ ridge.axes.T
        scales = term.projection.diagonal() * (unit * slope) ** 0.5
        return term._replace(projection=scales[:, None] * root)


def find_line(
    values: Floats,
    features: Indices,
    chances: Floats,
    targets: Floats,
    rows: Indices,
    is_amount: bool,
) -> Line | None:
    """For these `features` of all rows, judged on `rows`. None where ramps will do as well.

    Amounts get a line if it explains anything. It goes on past the training rows where a feature
    has no tail, as time, or a light one, as a noisy trend. It follows heavier tails only if they
    prove to be on it. Log odds need not go on rising, so classes get a line only for slopes that
    ramps cannot learn.
    """
    lows, highs, reaches = far_bounds(values)
    values = values.clip(lows, highs)
    extremes = (end(axis=0)[:_EXTREME_FEATURES] for end in (values.argmin, values.argmax))
    rows, centre = np.unique(np.concatenate([rows, *extremes])), values.mean(axis=0)

    def line(kept: Any, lows: Floats, highs: Floats) -> Line:
        own = values[:, kept].clip(lows[kept], highs[kept])
        scales = np.sqrt(chances[kept] + 1 / len(chances)) / np.maximum(own.std(axis=0), 1e-30)
        term = Linear(features[kept], lows[kept], highs[kept], centre[kept], np.diag(scales))
        own = (own - term.centre) * scales
        ridge = fit_ridge(*(part[rows] - part[rows].mean(axis=0) for part in (own, targets)))
        return Line(term, ridge, targets - own @ ridge.slopes)

    if not is_amount:
        found = line(slice(None), lows, highs)
        return found if found.ridge.steep_gain > _LEAST_STEEP_GAIN else None
    far = np.array([centre - reaches, centre + reaches])
    found = line(slice(None), *far)
    if found.unexplained > _EXACT:
        ends, kurtoses = _tails(values)
        kept = ends.max(axis=0) < _LONG_TAIL
        kept |= len(values) > _TAIL_ROWS or found.ridge.steep_gain > _LEAST_STEEP_GAIN
        if not kept.any():
            return found if found.unexplained < _TAILS_LEAVE else None
        goes_on = (ends < _ABRUPT) | ((ends < _LONG_TAIL) & (kurtoses < _LIGHT_KURTOSIS))
        cut = line(kept, *np.where(goes_on, far, np.quantile(values, _CUTS, axis=0)))
        found = found if found.unexplained < _TAILS_LEAVE * cut.unexplained else cut
    return found if found.ridge.gain > _LEAST_GAIN else None


def _tails(values: Floats) -> tuple[Floats, Floats]:
    """For the low and the high side of each feature: where it ends, in standard deviations, and
    its fourth moment if it were mirrored to the other side."""
    scores = standardised(values)
    fourths = np.square(np.square(scores))
    kurtoses = [2 * np.mean(fourths * side, axis=0) for side in (scores < 0, scores > 0)]
    return np.abs([scores.min(axis=0), scores.max(axis=0)]), np.array(kurtoses)
