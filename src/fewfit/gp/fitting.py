"""A whole fit: choose the prior, learn the covariance, choose centres, and find the mode."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices, Split
from fewfit.common.progress import listening
from fewfit.gp import defaults, newton, tasks
from fewfit.gp.basis import Basis, choose_centres
from fewfit.gp.batches import LearningTask
from fewfit.gp.covariance import Covariance, Points
from fewfit.gp.job import FitJob
from fewfit.gp.learning import learn
from fewfit.gp.likelihoods import Normal, for_classes
from fewfit.gp.linalg import negative_squared_distances, times_transposed
from fewfit.gp.posterior import Posterior
from fewfit.gp.prior_mean import likeliest_factor

_CENTRES = 1_000  # 2,000 lower the error by 0.3% on everyday tables, in 1.4 times the time
_FEWEST_CENTRES = 200
_OBSERVED_CENTRES = 512  # for the variance, where there are more rows than centres
_MEASURED_ROWS = 2_048
# The learned amplitudes are those of a difference of two outputs, which suggests half for each.
# But the mode understates a class's lead, the more so the more rivals it has.
_SOFTMAX_SHARES, _SHARE_A_CLASS = (0.6, 3.0), 1 / 6
_ROWS_A_SHARED_HESSIAN = 4  # with so many for each feature, a fold hardly changes the Hessian
_ABSENT_CLASS = 1e-6  # the rows that a class with no weight counts as
# The Hessian couples only the leading features: the more rows, the more of them matter.
_LEAST_LEADING, _ROWS_A_LEADING, _MOST_LEADING = 200, 12, 1_000


class HeldOut(NamedTuple):
    """The latent function at some training rows, each from a fit that lacked its label."""

    places: Indices  # in the sample
    means: Floats
    variances: Floats
    folds: Indices  # the first place of each row's fold


@dataclass(frozen=True, eq=False)
class Fit:
    """A posterior, with what it takes to fit it again on fewer labels."""

    job: FitJob
    points: Points
    chosen: Indices  # the centres among the points
    basis: Basis
    model: newton.LatentModel
    beta: Floats  # the mode, given the sample
    hessian: newton.Hessian
    base: Posterior | None = None  # whose values are the model's offsets

    def posterior(self) -> Posterior:
        """Given all rows."""
        return self._posterior(self.model, self.beta, self.job.rng)

    def held_out(
        self, splits: Sequence[Split], with_variances: bool = False, deadline: float = np.inf
    ) -> HeldOut:
        """For splits of all training rows. Every fold keeps the covariance and the centres.

        A search that the deadline ends still knows some of the held-out labels.
        """
        job, leading = self.job, len(self.hessian.whitenings[0])
        hessian = self.hessian if len(self.points) > _ROWS_A_SHARED_HESSIAN * leading else None

        def fold(task: tuple[Split, np.random.Generator]) -> HeldOut:
            split, rng = task
            is_training, is_test = (np.isin(job.sample.rows, own) for own in split)
            model = self.model._replace(weights=self.model.weights * is_training)
            beta = newton.find_mode(model, leading, deadline, rng, job.threads, self.beta, hessian)[
                0
            ]
            places = np.flatnonzero(is_test)
            variances: Floats = np.zeros(len(places))
            if with_variances and len(places):
                posterior = self._posterior(model, beta, rng)
                variances = posterior.variances(job.sample.X[places], job.threads)
            means = model.design.rows(places).times(beta) + model.means(places)
            return HeldOut(places, means, variances, places[:1].repeat(len(places)))

        with listening(None):
            folds = job.threads.map(fold, zip(splits, job.rng.spawn(len(splits)), strict=True))
        none = HeldOut(self.chosen[:0], self.beta[:0], np.zeros(0), self.chosen[:0])
        return HeldOut(*map(np.concatenate, zip(none, *folds, strict=True)))

    def left_out(self, posterior: Posterior, n_rows: int) -> HeldOut | None:
        """For about so many rows under normal noise, each without its own label, in closed form.

        None if the Hessian does not couple all features.
        """
        if len(self.hessian.diagonals):
            return None
        places = np.arange(0, len(self.points), 1 + len(self.points) // n_rows)
        design, y = self.model.design.rows(places), self.model.y[places, None]
        whitened = times_transposed(design.dense.copy(), self.hessian.whitenings[0])
        variances = np.einsum("ij,ij->i", whitened, whitened)
        # Without its label, a row's error and its latent variance both grow by 1 / (1 - leverage).
        precisions = self.model.likelihood.curvatures(y)[:, 0] * self.job.sample.weights[places]
        growth = 1 / np.maximum(1 - variances * precisions, 1e-3)
        means = y + (design.times(self.beta) + self.model.means(places) - y) * growth[:, None]
        if len(self.points) <= _CENTRES:
            return HeldOut(places, means, variances * growth, places)
        # A row's own label then counts for little, and new rows will get these rougher variances.
        variances = posterior.variances(self.job.sample.X[places], self.job.threads)
        return HeldOut(places, means, variances, places)

    def _posterior(
        self, model: newton.LatentModel, beta: Floats, rng: np.random.Generator
    ) -> Posterior:
        basis, Z = self.basis, self.points.arrays[0]
        alpha, precisions = basis.coefficients(beta), model.curvatures(beta)
        if len(Z) == len(self.chosen):
            precisions = precisions[self.chosen]
        else:  # each centre takes the precisions of the rows nearest to it
            rows = rng.permutation(len(Z))[: 2 * _MEASURED_ROWS]
            observed = basis.centres.arrays[0][: _OBSERVED_CENTRES if len(Z) > _CENTRES else None]
            sums = np.zeros((len(observed), beta.shape[1]))
            nearest = negative_squared_distances(Z[rows], observed).argmax(axis=1)
            np.add.at(sums, nearest, precisions[rows])
            precisions = sums * (len(Z) / len(rows))
        intercepts = model.mean + basis.covariance.bias**0.5 * alpha[0]
        coefficients = [alpha[span] for span in basis.spans]
        return Posterior(
            basis.covariance, basis.centres.arrays, coefficients, intercepts, precisions, self.base
        )


def fit_classes(job: FitJob, n_classes: int) -> Fit:
    """The prior's mean gives each class its share of the weight."""
    _, codes, weights, multiples, _ = job.sample
    task = tasks.Classes(codes, weights)
    covariance, _ = _learn_covariance(job, task, defaults.for_class_labels(len(codes)))
    mean = np.log(np.maximum(np.bincount(codes, weights * multiples, n_classes), _ABSENT_CLASS))
    if n_classes == 2:
        mean = np.diff(mean)
    else:
        share = np.clip(n_classes * _SHARE_A_CLASS, *_SOFTMAX_SHARES)
        covariance = covariance._replace(terms=[term.times(share) for term in covariance.terms])
    mean = mean if job.prior_mean is None else job.prior_mean.intercepts
    points, chosen, basis = _basis(job, task, covariance, len(mean))
    design = basis.shared_design(points, job.threads)
    model = newton.LatentModel(design, codes, weights * multiples, for_classes(n_classes), mean)
    leading = np.clip(len(codes) // _ROWS_A_LEADING, _LEAST_LEADING, _MOST_LEADING)
    return _fit(job, points, chosen, basis, model, basis.spans[0].start + int(leading))


def fit_amounts(job: FitJob) -> tuple[Fit, float]:
    """For amounts of mean 0 and variance 1. Also returns the variance of their noise."""
    _, t, weights, multiples, _ = job.sample
    task = tasks.Amounts(t, weights)
    covariance, noise = _learn_covariance(job, task, defaults.AMOUNTS)
    points, chosen, basis = _basis(job, task, covariance, 1)
    design = basis.shared_design(points, job.threads)
    some = slice(None, None, 1 + len(t) // _MEASURED_ROWS)
    variances, (dense, others) = covariance.diagonal(points[some]), design.rows(some)
    noise += tasks.LEAST_NOISE * float(np.median(variances))
    # To the centres, the variance that they cannot express is noise.
    expressed = np.square(dense).sum(axis=1).mean() + others.power(2).sum() / len(dense)
    likelihood = Normal(noise + max(float(variances.mean() - expressed), 0))
    model = newton.LatentModel(design, t, weights * multiples, likelihood, np.zeros(1))
    return _fit(job, points, chosen, basis, model, basis.spans[0].start + _MOST_LEADING), noise


def _learn_covariance(
    job: FitJob, task: LearningTask, beliefs: defaults.Beliefs
) -> tuple[Covariance, float]:
    """The covariance that explains the sample best. It may take half of the time that is left."""
    halfway = (time.monotonic() + job.deadline) / 2
    prior = defaults.default_prior(beliefs, job.sample.X, task.targets, job.layout, job.rng)
    points = prior.covariance.points(job.sample.X, job.threads)
    return learn(points, prior, task, halfway, job.rng, job.threads)


def _basis(
    job: FitJob, task: LearningTask, covariance: Covariance, n_outputs: int
) -> tuple[Points, Indices, Basis]:
    points = covariance.points(job.sample.X, job.threads)
    size = np.clip(job.work / (len(points) * n_outputs), _FEWEST_CENTRES, _CENTRES)
    chosen = choose_centres(points.arrays[0], task.priorities, int(size), job.rng)
    return points, chosen, Basis.on(covariance, points[chosen])


def _fit(
    job: FitJob,
    points: Points,
    chosen: Indices,
    basis: Basis,
    model: newton.LatentModel,
    leading: int,
) -> Fit:
    """The mode given the sample, and from there that given all rows."""
    model, settings = model._replace(offsets=job.offsets), (leading, job.deadline, job.rng)
    beta, hessian = newton.find_mode(model, *settings, job.threads)
    if job.prior_mean is not None:

        def mode(model: newton.LatentModel, start: Floats) -> Floats:
            return newton.find_mode(model, *settings, job.threads, start, hessian)[0]

        factor, beta = likeliest_factor(model, beta, mode)
        model = model._replace(offsets=factor * model.offsets)
        base = job.prior_mean.function.mapped(factor * np.eye(len(model.mean)))
        return Fit(job, points, chosen, basis, model, beta, hessian, base)
    if job.rows and job.sample.multiples.max() > 1 and time.monotonic() < job.deadline:
        beta = newton.refine_on_all(job.rows, basis, model, beta, hessian, job.deadline)
    return Fit(job, points, chosen, basis, model, beta, hessian)
