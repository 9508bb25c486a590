"""Gaussian processes whose answers are blended with those of other members."""

import time
from collections import defaultdict
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Matrix
from fewfit.compute.threads import ThreadPool, workers
from fewfit.ensemble.efforts import EFFORTS, candidates
from fewfit.ensemble.members import Member, Training, learned_columns, loss_of
from fewfit.ensemble.stacking import stack
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.gp.base import GaussianProcess, sample_size
from fewfit.gp.contrasts import widened
from fewfit.gp.fitting import Fit, HeldOut, fit_classes
from fewfit.gp.job import FitJob
from fewfit.gp.linalg import serial_blas
from fewfit.gp.regressor import FULL_FIT

_SAMPLE_ROWS, _SAMPLE_CELLS = 500_000, 1 << 25  # at most, that the other members learn from
# Past the first count, a held-out row says more and costs more. Past the second, each has few rows.
_FEW_CLASSES, _MANY_CLASSES = 4, 25
_TIME_WAS_UP = "the time was up"
_PROCESS_WORK, _BACKGROUND_SAVING = 5e7, 1.7
_FEWEST_PROCESS_ROWS = 16_384
_ROWS_WORTH_PASSES = 4  # times the members' sample, from which the process passes over all rows
_PROCESS_SHARE = 0.5  # of a time limit


class _Ensemble(GaussianProcess):
    """`weights_` has the Gaussian process's weight, and then that of each of `members_`."""

    members_: list[Member]
    weights_: Floats
    reason_: str  # completes "That method was chosen because"

    def __init__(
        self,
        time_limit: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
        effort: str = "auto",
    ) -> None:
        super().__init__(time_limit, n_jobs, random_state)
        self.effort = effort

    @property
    def _n_classes(self) -> int:
        return len(getattr(self, "classes_", ()))

    def _sample_size(self) -> int:
        return max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // self.n_features_in_), super()._sample_size())

    def _stays_alone(self, job: FitJob) -> bool:
        """Whether no other member is to be tried. `reason_` then says why."""
        self.members_, self.weights_, self.reason_ = [], np.ones(1), ""
        few = EFFORTS[self.effort].few_labels * max(1, self._n_classes / _MANY_CLASSES)
        if len(job.sample.y) <= few or not job.splits:
            self.reason_ = "other members add nothing with so few labels"
        elif sparse.issparse(job.sample.X):
            self.reason_ = "the features are sparse"
        elif time.monotonic() > job.deadline:
            self.reason_ = _TIME_WAS_UP
        return bool(self.reason_)

    def _process_job(self, job: FitJob, has_classes: bool) -> FitJob:
        """The job for the process: a smaller sample, part of the time, and the folds to be run."""
        size = sample_size(self.n_features_in_) // max(1, self._n_classes // 2)
        size = max(size, _FEWEST_PROCESS_ROWS)
        # Where the other members see far more rows, they take the detail.
        work = _PROCESS_WORK / (_BACKGROUND_SAVING if len(job.sample.y) > 2 * size else 1)
        sample = job.sample.thinned(size, has_classes, job.rng)
        deadline = _PROCESS_SHARE * job.deadline + (1 - _PROCESS_SHARE) * time.monotonic()
        rows = job.rows if job.sample.multiples.mean() > _ROWS_WORTH_PASSES else None
        own = job._replace(rows=rows, sample=sample, deadline=deadline, work=work)
        n_rows = EFFORTS[self.effort].held_out_rows / max(1, self._n_classes / _FEW_CLASSES)
        return own._replace(splits=own.splits_testing(n_rows))

    def _add_members(
        self, job: FitJob, fit: Fit, held: HeldOut, y: NDArray[Any], n_classes: int
    ) -> Floats:
        """Fit and weigh the members, given the process's held-out answers. Returns their blend."""
        X, _, weights, multiples, rows = job.sample
        folds = [(np.isin(rows, own), np.isin(rows, test)) for own, test in fit.job.splits]
        weights, learned = (
            weights * multiples / multiples.mean(),
            learned_columns(fit.basis.covariance),
        )
        places = rows.searchsorted(fit.job.sample.rows[held.places])
        X = widened(np.asarray(X, np.float32), fit.basis.covariance.contrasts)
        judged = (fit.job.sample.weights * fit.job.sample.multiples)[held.places]
        loss = loss_of(n_classes).losses(held.means, y[places])[0] @ judged / judged.sum()
        training = Training(X, y, weights, n_classes, folds, places, *learned, job.deadline, loss)
        if not (found := list(candidates(EFFORTS[self.effort], training, job.rng, job.threads))):
            self.reason_ = _TIME_WAS_UP
            return held.means
        answers = np.array([held.means, *(candidate.held_out for candidate in found)])
        shares = stack(answers, y[places], judged / judged.mean(), n_classes)
        self.members_ = [own.member for own, share in zip(found, shares[1:], strict=True) if share]
        if not self.members_:
            self.reason_ = "no other member added anything on held-out rows"
            return held.means
        self.weights_ = np.append(shares[0], shares[1:][shares[1:] > 0])
        self.reason_ = _weights_in_words(self.members_, self.weights_)
        return np.tensordot(shares, answers, 1)

    def _blend(self, X: Floats, answers: Floats | float, threads: ThreadPool) -> Floats:
        """The process's answers for X, blended with the members'."""
        X = widened(np.asarray(X, np.float32), self.posterior_.prior.contrasts)
        with serial_blas() if len(X) > 1 else nullcontext():
            pairs = zip(self.weights_[1:], self.members_, strict=True)
            others = [weight * member.predict(X, threads) for weight, member in pairs]
        return sum(others, self.weights_[0] * answers)


def _weights_in_words(members: list[Member], weights: Floats) -> str:
    totals: dict[str, float] = defaultdict(float)
    for title, weight in zip(
        ["Gaussian process", *(m.title for m in members)], weights, strict=True
    ):
        totals[title] += weight / weights.sum()
    shown = ", ".join(f"{title} {share:.0%}" for title, share in totals.items())
    return f"held-out rows gave its members these weights: {shown}"


class EnsembleClassifier(_Ensemble, GPClassifier):
    """The members' log odds are blended."""

    def _fit(self, job: FitJob) -> None:
        if self._stays_alone(job):
            return super()._fit(job)
        fit = fit_classes(self._process_job(job, has_classes=True), len(self.classes_))
        self.posterior_ = fit.posterior()
        # Should the deadline cut these folds short, no member follows that could be misjudged.
        held = fit.held_out(fit.job.splits, deadline=job.deadline)
        self._add_members(job, fit, held, job.sample.y, len(self.classes_))
        return None

    def _log_odds(self, X: Any) -> Floats:
        if not self.members_:
            return self.latent(X)
        X = _dense(self._checked(X))
        with workers(self.n_jobs) as threads:
            own = self.posterior_.mean(X, threads) if self.weights_[0] else 0.0
            return self._blend(X, own, threads)


class EnsembleRegressor(_Ensemble, GPRegressor):
    """The members' amounts are blended. Beyond the training rows, the process carries the trend."""

    def _fit(self, job: FitJob) -> None:
        if self._stays_alone(job):
            return super()._fit(job)
        job = self._on_the_latent_scale(job)
        fit, warp = (
            self._fit_process(self._process_job(job, has_classes=False)),
            self.warp_.standard,
        )
        held = self._shifted(fit, fit.held_out(fit.job.splits, with_variances=True))
        own = held._replace(means=warp.amounts(held.means))
        blend = self._add_members(job, fit, own, warp.amounts(job.sample.y), 0)
        return self._calibrate(fit, held._replace(means=warp.latent(blend)), FULL_FIT)

    def _latent_amounts(self, X: Matrix) -> Floats:
        if not (self.members_ and self.extent_):
            return super()._latent_amounts(X)
        X, warp = _dense(X), self.warp_.standard
        inside = X.clip(self.extent_.lows, self.extent_.highs).astype(X.dtype)
        outside = np.flatnonzero((inside != X).any(axis=1))
        with workers(self.n_jobs) as threads:
            t = self.posterior_.mean(np.concatenate([inside, X[outside]]), threads) + self.shift_
            own = warp.amounts(t)
            blend = self._blend(inside, own[: len(X)], threads)
        blend[outside] += own[len(X) :] - own[outside]
        return warp.latent(blend[:, 0])


def _dense(X: Matrix) -> Floats:
    return X.toarray() if sparse.issparse(X) else X
