"""`GPRegressor`: a Gaussian process for amounts, with intervals."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from fewfit.common.arrays import Floats, Matrix
from fewfit.common.checks import FLOAT_MATRIX
from fewfit.compute.threads import workers
from fewfit.gp.amounts import Warp, choose_warp, sign_bounds
from fewfit.gp.base import GaussianProcess
from fewfit.gp.extent import Extent
from fewfit.gp.fitting import Fit, HeldOut, fit_amounts
from fewfit.gp.intervals import Intervals
from fewfit.gp.job import FitJob
from fewfit.gp.linalg import serial_blas
from fewfit.gp.local import with_fine_structure
from fewfit.gp.rows import Chunk, MappedRows
from fewfit.gp.wild import tame_amounts

_STD_LEVEL = 0.9  # the interval that the standard deviation is calibrated to
# A fold lacks a fifth of the rows, and errors fall with about the fifth root of the rows.
FULL_FIT = 0.8**0.2
_CALIBRATION_ROWS = 3_000  # fix each fifth's coverage to about a point


class GPRegressor(RegressorMixin, GaussianProcess):
    """A Gaussian process for amounts, with predictive intervals.

    Attributes
    ----------
    posterior_ : Posterior
    warp_ : Warp
        Maps latent values to amounts.
    shift_ : float
        Added to the latent mean before `warp_`, it gives the mean amount and not the median.
    noise_ : float
        The variance of a label about the latent function.
    intervals_ : Intervals
    extent_ : Extent or None
        The range of the training rows, beyond which intervals widen.
    bounds_ : (float, float)
        No prediction or interval passes these.
    tame_ : (float, float)
        Amounts beyond these were left out as wild.
    """

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean amount, and if asked the standard deviation of a new label about it."""
        X = self._checked(X)
        t = self._latent_amounts(X)
        if not return_std:
            return self._amounts(t)
        deviations = self._reaches(X, t, _STD_LEVEL).mean(axis=0) / ndtri(0.5 + _STD_LEVEL / 2)
        return self._amounts(t), deviations * self.warp_.slope(t)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The bounds that a new label falls between, with probability `level`."""
        X = self._checked(X)
        t = self._latent_amounts(X)
        (below, above), middle = self._reaches(X, t, level), t + self.intervals_.offset
        return self._amounts(middle - below), self._amounts(middle + above)

    def _latent_amounts(self, X: Matrix) -> Floats:
        """The predictions, before `warp_`."""
        with workers(self.n_jobs) as threads:
            return self.posterior_.mean(X, threads)[:, 0] + self.shift_

    def _amounts(self, t: Floats) -> Floats:
        return self.warp_.amounts(t).clip(*self.bounds_)

    def _reaches(self, X: Matrix, t: Floats, level: float) -> Floats:
        with serial_blas(), workers(self.n_jobs) as threads:
            variances = self.posterior_.variances(X, threads)
        drift = np.zeros(len(t)) if self.extent_ is None else self.extent_.drift(X)
        reaches = self.intervals_.reaches(X, t, variances + drift, level)
        # Small errors within the range may shrink the variances, but say nothing of the drift.
        return np.maximum(reaches, ndtri(0.5 + level / 2) * np.sqrt(drift))

    def _fit(self, job: FitJob) -> None:
        job = self._on_the_latent_scale(job)
        fit = self._fit_process(job)
        held = fit.left_out(self.posterior_, _CALIBRATION_ROWS) if job.are_independent else None
        shrinkage = 1.0 if held else FULL_FIT
        held = self._shifted(fit, held or fit.held_out(job.splits_testing(_CALIBRATION_ROWS), True))
        if job.are_independent and (
            local := with_fine_structure(fit, self.posterior_, self.noise_)
        ):
            # The errors that it leaves grow as the centres' did when their rows were held out.
            self.posterior_, before, after = local
            y = job.sample.y[held.places]
            growth = np.std(y - held.means[:, 0]) / before[held.places].std()
            held = held._replace(means=(y + self.shift_ - growth * after[held.places])[:, None])
        self._calibrate(fit, held, shrinkage)

    def _on_the_latent_scale(self, job: FitJob) -> FitJob:
        """The job without wild amounts, and with the others warped."""
        self.tame_ = low, high = tame_amounts(job.sample.X, job.sample.y)
        sample, is_tame = job.sample, (low <= job.sample.y) & (job.sample.y <= high)
        sample = sample if is_tame.all() else sample.take(np.flatnonzero(is_tame))
        self.warp_, self.bounds_ = choose_warp(*sample[:3]), sign_bounds(sample.y)
        rows = job.rows and MappedRows(job.rows, partial(_warped, self.warp_, self.tame_))
        return job._replace(rows=rows, sample=sample._replace(y=self.warp_.latent(sample.y)))

    def _fit_process(self, job: FitJob) -> Fit:
        fit, self.noise_ = fit_amounts(job)
        self.posterior_ = fit.posterior()
        self.extent_: Extent | None = Extent.of(*job.sample[:2], self.posterior_, job.threads)
        return fit

    def _shifted(self, fit: Fit, held: HeldOut) -> HeldOut:
        """Set `shift_` from these held-out values, and turn them into predictions."""
        self.shift_ = self.warp_.mean_shift(fit.job.sample.y[held.places], held.means[:, 0])
        return held._replace(means=held.means + self.shift_)

    def _calibrate(self, fit: Fit, held: HeldOut, shrinkage: float) -> None:
        X, y, *_ = fit.job.sample.take(held.places)
        t, folds = held.means[:, 0], None if fit.job.are_independent else held.folds
        self.intervals_ = Intervals.of(
            X, t, shrinkage * (y - t), held.variances, self.noise_, folds
        )

    def _checked_labels(self, X: Any, y: Any) -> tuple[Matrix, Floats]:
        X, y = validate_data(self, X, y, y_numeric=True, **FLOAT_MATRIX)
        return X, y.astype(np.float64)


def _warped(warp: Warp, tame: tuple[float, float], chunk: Chunk) -> Chunk:
    y = chunk.y.clip(*tame)
    return chunk._replace(y=warp.latent(y), weights=chunk.weights * (y == chunk.y))
