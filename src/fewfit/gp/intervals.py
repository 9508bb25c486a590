"""How far a new amount may lie from its prediction, learned from the errors on held-out rows.

On the latent scale, a row's spread is √(noise + the posterior's variance + drift) times a factor
that a ridge regression learns from the errors' sizes. How many spreads each side of an interval
reaches is then counted on those errors, as in conformal prediction, for each fifth of the
predictions.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.gp.error_sizes import fit_sizes
from fewfit.gp.ramps import Ramps

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])

_NORMAL = ndtri(0.5 + LEVELS / 2)
_EVENINGS = np.array([0, 0.3, 1, 3])  # times the mean variance, that may count as noise
_FREEDOM_A_ROW = 0.4  # under 1, since the covariance was learned from the same labels
_PRIOR_ROWS = 20  # that count as normal errors among all rows
_PRIOR_ROWS_A_KNOT = 100  # that count as all rows' errors among a fifth's
_KNOTS = np.array(
    [0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98]
)  # quantiles; the inner five are the fifths'


class Intervals(NamedTuple):
    """Tables over `knots`, which are predictions, are interpolated between them."""

    noise: float
    offset: float  # from a prediction to the point that its interval is built around
    knots: Floats
    log_sizes: Floats  # for each knot
    sizes: Ramps | None  # its one coordinate adds to the logarithm of the size
    widths: Floats  # knots × (low, high) × `LEVELS`, as multiples of a normal error's

    @classmethod
    def of(
        cls,
        X: Matrix,
        t: Floats,
        errors: Floats,
        variances: Floats,
        noise: float,
        folds: Indices | None,
    ) -> "Intervals":
        """From held-out rows X, with their predictions t, errors and latent variances.

        `folds` has each row's, if the errors of one fold's rows may go together.
        """
        if not len(t):
            return cls(noise, 0.0, np.zeros(1), np.zeros(1), None, np.ones((1, 2, len(LEVELS))))
        # The covariance was learned from all groups, so even held-out ones flatter its variances.
        evenings = _EVENINGS if folds is None else _EVENINGS[-1:]
        noise = _likeliest_noise(errors, variances, noise + evenings * variances.mean())
        errors = errors / np.sqrt(noise + variances)
        knots = np.unique(np.quantile(t, _KNOTS))
        log_sizes, sizes, left_out = fit_sizes(X, t, knots, np.abs(errors), folds)
        errors = errors / np.exp(left_out)
        normal = np.full((2, len(LEVELS)), np.sqrt(np.mean(errors**2)) if len(t) > 4 else 1.0)
        overall = _widths(errors, normal, _PRIOR_ROWS)
        fifths = np.array_split(errors[np.argsort(t, kind="stable")], 5)
        each = [
            _widths(own, overall, _PRIOR_ROWS_A_KNOT) if folds is None else overall
            for own in fifths
        ]
        places = (np.sort(t).searchsorted(knots) * 5 // len(t)).clip(0, 4)
        # The errors' size is itself an estimate, so the normal quantiles become Student's.
        students = stdtrit(max(_FREEDOM_A_ROW * len(t), 2), 0.5 + LEVELS / 2) / _NORMAL
        return cls(noise, 0.0, knots, log_sizes, sizes, np.array(each)[places] * students)

    def reaches(self, X: Matrix, t: Floats, variances: Floats, level: float) -> Floats:
        """How far below and above `t + offset` a share `level` of new labels lie."""
        wanted = ndtri(0.5 + level / 2)
        inside = np.clip(wanted, _NORMAL[0], _NORMAL[-1])
        tables = np.maximum.accumulate(self.widths * _NORMAL, axis=2)
        at_knots = np.apply_along_axis(lambda own: np.interp(inside, _NORMAL, own), 2, tables)
        log_sizes = np.interp(t, self.knots, self.log_sizes)
        if self.sizes is not None:
            log_sizes += self.sizes.transform(X)[:, 0]
        spreads = np.sqrt(self.noise + variances) * np.exp(log_sizes) * wanted / inside
        return np.array([np.interp(t, self.knots, side) * spreads for side in at_knots.T])


def _likeliest_noise(errors: Floats, variances: Floats, noises: Floats) -> float:
    """The noise under which the errors are likeliest, at their best scale.

    A covariance that is too sure of its own shape gives variances that differ more than errors do.
    """
    spreads = np.sqrt(noises[:, None] + variances)
    sizes = np.mean(np.abs(errors) / spreads, axis=1) + 1e-300
    return float(noises[np.argmin(np.log(sizes) + np.log(spreads).mean(axis=1))])


def _widths(errors: Floats, prior: Floats, prior_rows: int) -> Floats:
    """How much further the errors reach on each side than normal ones, shrunk towards `prior`."""
    if not len(errors):
        return prior
    ends = np.quantile([-errors, errors], 0.5 + LEVELS / 2, axis=1, method="median_unbiased").T
    ratios = np.maximum(ends / _NORMAL, 0)
    return (len(errors) * ratios + prior_rows * prior) / (len(errors) + prior_rows)
