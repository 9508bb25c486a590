"""A whole fit: cut the ramps, learn their weights, choose centres, and find the mode."""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.threads import ThreadPool
from fewfit.gp import newton
from fewfit.gp.basis import Basis, choose_centres
from fewfit.gp.covariance import negative_squared_distances
from fewfit.gp.learning import Batches, Hyperparameters, learn
from fewfit.gp.likelihoods import Likelihood
from fewfit.gp.posterior import Posterior
from fewfit.gp.ramps import Ramps, cut_features
from fewfit.gp.rows import Sample, TrainingRows

SAMPLE_ROWS = 32_768
_CENTRES = 1_000
_POOL_ROWS = 10_000
_COLLAPSED_ROWS = 4_096


class Features(NamedTuple):
    """What is known of the features without any label."""

    pool: Floats | None
    columns: Indices
    blocks: Indices


class Job(NamedTuple):
    """What all stages of one fit share."""

    rows: TrainingRows
    sample: Sample
    features: Features
    deadline: float
    rng: np.random.Generator
    pool: ThreadPool


class LearnedKernel(NamedTuple):
    ramps: Ramps
    hyperparameters: Hyperparameters
    Z: Floats  # the sample, in the kernel's space


def learn_kernel(job: Job, batches: Batches) -> LearnedKernel:
    """The kernel that explains the sample best. It may take half of the time that is left."""
    halfway = (time.monotonic() + job.deadline) / 2
    coordinates = cut_features(_rows_to_cut(job), job.features.columns, job.features.blocks)
    Z = coordinates.ramps.transform(job.sample.X)
    learned = learn(Z, coordinates, batches, halfway, job.rng, job.pool)
    factors = np.sqrt(learned.weights).astype(np.float32)
    Z *= factors
    return LearnedKernel(coordinates.ramps.scaled(factors), learned, Z)


def _rows_to_cut(job: Job) -> Floats:
    """The labelled rows, so that each of their values has a ramp, and rows of the pool."""
    parts = [X for X in (job.sample.X, job.features.pool) if X is not None]
    return np.concatenate(
        [
            X if len(X) <= _POOL_ROWS else X[job.rng.choice(len(X), _POOL_ROWS, replace=False)]
            for X in parts
        ]
    )


def fit_posterior(
    job: Job, kernel: LearnedKernel, likelihood: Likelihood, mean: Floats, priorities: Floats
) -> tuple[Posterior, newton.Problem, Floats]:
    """The posterior given all rows, with the sample's problem and the mode's β."""
    sample, Z, covariance = job.sample, kernel.Z, kernel.hyperparameters.covariance
    basis = Basis.on(Z[choose_centres(Z, priorities, _CENTRES, job.rng)], covariance)
    weights = sample.weights * sample.multiples
    problem = newton.Problem(basis.features(Z, job.pool), sample.y, weights, likelihood, mean)
    beta, _ = newton.find_mode(problem, job.deadline, job.rng, job.pool)
    if sample.multiples.max() > 1 and time.monotonic() < job.deadline:
        beta = newton.refine_on_all(
            job.rows, kernel.ramps, basis, problem, beta, job.deadline, job.pool
        )
    alpha = basis.coefficients(beta)
    posterior = Posterior(
        basis.centres,
        covariance.gammas,
        covariance.amplitudes[:, None, None] * alpha,
        mean + covariance.bias * alpha.sum(axis=0),
        covariance.amplitudes,
        covariance.bias,
        _collapsed(problem.curvatures(beta), Z, basis.centres, job.rng),
    )
    return posterior, problem, beta


def _collapsed(curvatures: Floats, Z: Floats, centres: Floats, rng: np.random.Generator) -> Floats:
    """For each centre, the summed curvatures of the rows that are nearest to it."""
    if len(Z) == len(centres):
        return curvatures
    rows = rng.permutation(len(Z))[:_COLLAPSED_ROWS]
    sums = np.zeros((len(centres), curvatures.shape[1]))
    np.add.at(sums, negative_squared_distances(Z[rows], centres).argmax(axis=1), curvatures[rows])
    return sums * (len(Z) / len(rows))


def leave_one_out(
    posterior: Posterior,
    Z: Floats,
    y: NDArray[Any],
    weights: Floats,
    likelihood: Likelihood,
    pool: ThreadPool,
) -> Floats:
    """Each training row's latent values after one Newton step that takes its label away."""
    basis = Basis.on(posterior.centres, posterior.prior)
    features, f = basis.features(Z, pool), posterior.mean(Z, pool)
    curvatures = likelihood.curvatures(f) * weights[:, None]
    variances = newton.Hessian.of(features, curvatures, pool).variances(features)
    slopes = likelihood.losses(f, y)[1] * weights[:, None]
    return f + variances * slopes / np.maximum(1 - variances * curvatures, 1e-3)
