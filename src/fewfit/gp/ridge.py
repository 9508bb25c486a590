"""Ridge regression whose penalty the evidence chooses: a quick first look at the labels."""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats

# The prior variance of all columns' effects together, over the noise's.
_SIGNALS = np.logspace(-4, 8, 49)
_GENTLE = 4.0  # times the labels' variance: that prior variance needs no effects to cancel


class Ridge(NamedTuple):
    """The slopes' prior is normal and round. Along each of `axes` it has a variance of its own."""

    axes: Floats  # columns × principal axes
    variances: Floats  # of the rows along each axis
    signal: float  # the slopes' prior variance, over the noise's
    noise: float
    gain: float  # in log evidence, over no slopes at all
    steep_gain: float  # the part of it that needs slopes which cancel, in columns that nearly agree
    slopes: Floats  # columns × outputs
    errors: Floats  # of each row, had it been left out


def fit_ridge(A: Floats, targets: Floats) -> Ridge:
    """For centred columns and centred targets, rows × outputs, in float64."""
    n, width = A.shape
    if width <= n:
        squares, axes = np.linalg.eigh(A.T @ A)
    else:
        squares, lefts = np.linalg.eigh(A @ A.T)
        axes = A.T @ lefts / np.sqrt(np.maximum(squares, 1e-300))
    kept = squares > max(1e-12 * squares[-1], 1e-200)
    squares, axes = squares[kept], axes[:, kept]
    lefts = A @ axes / np.sqrt(squares)
    along, total = lefts.T @ targets, max(float(np.vdot(targets, targets)), 1e-300)

    signals = _SIGNALS * n / max(squares.sum(), 1e-300)
    shares = 1 - 1 / (1 + signals[:, None] * squares)
    misfits = np.maximum(total - shares @ np.square(along).sum(axis=1), 1e-12 * total)
    gains = ((n - 1) * np.log(total / misfits) + np.log1p(-shares + 1e-16).sum(axis=1)) / 2
    best = int(gains.argmax())
    share = shares[best]
    leverages = 1 / n + np.square(lefts) @ share
    errors = (targets - lefts * share @ along) / np.maximum(1 - leverages, 1e-9)[:, None]
    slopes = axes * (share / np.sqrt(squares)) @ along
    noise, gain = misfits[best] / targets.size, gains[best] * targets.shape[1]
    is_gentle = _SIGNALS * misfits <= _GENTLE * total
    steep_gain = gain - gains[is_gentle].max() * targets.shape[1]
    return Ridge(axes, squares / n, signals[best], noise, gain, steep_gain, slopes, errors)


def standardised(values: Floats, limit: float = np.inf) -> Floats:
    """Columns of mean 0 and variance 1, or of zeros, after cutting them at `limit` deviations."""
    values = values - values.mean(axis=0, dtype=np.float64).astype(values.dtype)
    values /= np.maximum(np.sqrt(np.einsum("ij,ij->j", values, values) / len(values)), 1e-30)
    return values if limit == np.inf else standardised(values.clip(-limit, limit))
