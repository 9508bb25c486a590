"""A whole fit: cut the ramps, learn their weights, choose centres, and find the mode."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.threads import ThreadPool
from fewfit.gp import newton, tasks
from fewfit.gp.amounts import Warp
from fewfit.gp.basis import Basis, choose_centres
from fewfit.gp.batches import LearningTask
from fewfit.gp.coordinates import first_coordinates
from fewfit.gp.covariance import Covariance, negative_squared_distances
from fewfit.gp.learning import learn
from fewfit.gp.likelihoods import Warped, for_classes
from fewfit.gp.local import LocalFit, fit_local
from fewfit.gp.posterior import Posterior
from fewfit.gp.ramps import Ramps
from fewfit.gp.rows import Sample, TrainingRows, stacked

_CENTRES = 1_000  # 2,500 add under 0.001 of AUC on everyday tables, at three times the cost
_CUT_ROWS = 8_192  # of the labelled rows, and of the pool: 8 lie beyond each outer cut
_MEASURED_ROWS = 2_048
# The learned amplitudes are those of a difference of two outputs, which suggests half for each.
# But the mode understates a class's lead, the more so the more rivals it has.
_SOFTMAX_SHARES, _SHARE_A_CLASS = (0.6, 3.0), 1 / 6
_ABSENT_CLASS = 1e-6  # the rows that a class with no weight counts as
# The Hessian couples only the leading features: the more rows, the more of them matter.
_LEAST_LEADING, _ROWS_A_LEADING = 200, 12
_LOCAL_WORK = 3e11  # rows² × coordinates, at most: some seconds, and tens of MB of model


class FeatureLayout(NamedTuple):
    """What is known of the features without any label."""

    pool: Matrix | None
    columns: Indices
    blocks: Indices


class FitJob(NamedTuple):
    """What all stages of one fit share."""

    rows: TrainingRows
    sample: Sample
    features: FeatureLayout
    deadline: float
    rng: np.random.Generator
    threads: ThreadPool


class AmountFit(NamedTuple):
    """With the errors of some rows, each as if it had had no label, and their expected spreads."""

    ramps: Ramps
    posterior: Posterior
    warp: Warp
    noise: float
    errors: Floats
    spreads: Floats


class _LearnedKernel(NamedTuple):
    ramps: Ramps
    covariance: Covariance
    noise: float
    Z: Floats  # the sample, in the kernel's space


def fit_classes(job: FitJob, n_classes: int) -> tuple[Ramps, Posterior]:
    """The prior's mean gives each class its share of the weight."""
    _, codes, weights, multiples = job.sample
    task = tasks.Classes(codes, weights)
    ramps, covariance, _, Z = _learn_kernel(job, task)
    mean = np.log(np.maximum(np.bincount(codes, weights * multiples, n_classes), _ABSENT_CLASS))
    if n_classes == 2:
        mean = np.diff(mean)
    else:
        share = np.clip(n_classes * _SHARE_A_CLASS, *_SOFTMAX_SHARES)
        covariance = covariance._replace(amplitudes=covariance.amplitudes * share)
    chosen = choose_centres(Z, task.priorities, _CENTRES, job.rng)
    basis = Basis.on(Z[chosen], covariance)
    features = basis.features(Z, job.threads)
    model = newton.LatentModel(features, codes, weights * multiples, for_classes(n_classes), mean)
    beta, _ = _mode(job, ramps, basis, model, max(_LEAST_LEADING, len(Z) // _ROWS_A_LEADING))
    return ramps, _posterior(Z, chosen, basis, model, beta, job.rng)


def fit_amounts(job: FitJob) -> AmountFit:
    """On centres, and then, where that leaves fine structure, on every row of the sample."""
    _, amounts, weights, multiples = job.sample
    warp = Warp.of(amounts, weights)
    t = warp.latent(amounts)
    task = tasks.Amounts(t, weights)
    ramps, covariance, noise, Z = _learn_kernel(job, task)
    noise += tasks.LEAST_NOISE * covariance.variance
    chosen = choose_centres(Z, task.priorities, _CENTRES, job.rng)
    basis = Basis.on(Z[chosen], covariance)
    features = basis.features(Z, job.threads)

    # To the centres, the variance that they cannot express is noise.
    some = slice(None, None, 1 + len(Z) // _MEASURED_ROWS)
    missed = np.maximum(covariance.variance - np.square(features[some]).sum(axis=1), 0)
    likelihood = Warped(warp, noise + float(missed.mean()))
    model = newton.LatentModel(features, amounts, weights * multiples, likelihood, np.zeros(1))
    beta, hessian = _mode(job, ramps, basis, model, _CENTRES)
    posterior = _posterior(Z, chosen, basis, model, beta, job.rng)
    errors: Floats = t - model.latent(beta)[:, 0]

    has_other_rows = len(Z) > len(chosen) == _CENTRES
    if has_other_rows and len(Z) * Z.size <= _LOCAL_WORK and time.monotonic() < job.deadline:
        short = Covariance(covariance.amplitudes[-1:], covariance.gammas[-1:], 0.0)
        if local := fit_local(Z, errors, noise / weights, short, job.deadline, job.threads):
            posterior, errors = _with_local(posterior, Z, chosen, local), local.left_out_errors

    # Without its label, a row's error and its latent variance both grow by 1 / (1 - leverage).
    variances = hessian.variances(features[some])
    growth = 1 / np.maximum(1 - variances * weights[some] / likelihood.noise, 1e-3)
    spreads = np.sqrt(noise + missed + variances * growth)
    return AmountFit(ramps, posterior, warp, noise, errors[some] * growth, spreads)


def _learn_kernel(job: FitJob, task: LearningTask) -> _LearnedKernel:
    """The kernel that explains the sample best. It may take half of the time that is left."""
    halfway = (time.monotonic() + job.deadline) / 2
    X, (pool, columns, blocks) = job.sample.X, job.features
    parts = [X] if pool is None else [X, pool]
    cut = stacked([part[job.rng.permutation(part.shape[0])[:_CUT_ROWS]] for part in parts])
    coordinates = first_coordinates(cut, columns, blocks)
    Z = np.empty((X.shape[0], len(coordinates.groups)), np.float32)

    def fill(start: int, stop: int) -> None:
        Z[start:stop] = coordinates.ramps.transform(X[start:stop])

    job.threads.spans(fill, len(Z), _MEASURED_ROWS)
    weights, covariance, noise = learn(Z, coordinates, task, halfway, job.rng, job.threads)
    factors = np.sqrt(weights).astype(np.float32)
    Z *= factors
    return _LearnedKernel(coordinates.ramps.scaled(factors), covariance, noise, Z)


def _mode(
    job: FitJob, ramps: Ramps, basis: Basis, model: newton.LatentModel, leading: int
) -> tuple[Floats, newton.Hessian]:
    """The mode given the sample, and from there that given all rows."""
    beta, hessian = newton.find_mode(model, leading, job.deadline, job.rng, job.threads)
    if job.sample.multiples.max() > 1 and time.monotonic() < job.deadline:
        beta = newton.refine_on_all(job.rows, ramps, basis, model, beta, hessian, job.deadline)
    return beta, hessian


def _posterior(
    Z: Floats,
    chosen: Indices,
    basis: Basis,
    model: newton.LatentModel,
    beta: Floats,
    rng: np.random.Generator,
) -> Posterior:
    centres, (amplitudes, gammas, bias) = basis.centres, basis.covariance
    alpha, precisions = basis.coefficients(beta), model.curvatures(beta)
    if len(Z) == len(chosen):
        precisions = precisions[chosen]
    else:  # each centre takes the precisions of the rows nearest to it
        rows = rng.permutation(len(Z))[: 2 * _MEASURED_ROWS]
        sums = np.zeros(alpha.shape)
        np.add.at(
            sums, negative_squared_distances(Z[rows], centres).argmax(axis=1), precisions[rows]
        )
        precisions = sums * (len(Z) / len(rows))
    coefficients = amplitudes[:, None, None] * alpha
    intercepts = model.mean + bias * alpha.sum(axis=0)
    return Posterior(centres, gammas, coefficients, intercepts, amplitudes, bias, precisions)


def _with_local(posterior: Posterior, Z: Floats, chosen: Indices, local: LocalFit) -> Posterior:
    """The posterior with the other rows of Z as further centres of its last, shortest term."""
    order = np.append(chosen, np.delete(np.arange(len(Z)), chosen))
    coefficients = np.pad(posterior.coefficients, [(0, 0), (0, len(Z) - len(chosen)), (0, 0)])
    coefficients[-1, :, 0] += local.coefficients[order]
    return replace(posterior, centres=Z[order], coefficients=coefficients)
