"""A whole fit: cut the ramps, learn their weights, choose centres, and find the mode."""

import time
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.threads import ThreadPool
from fewfit.gp import defaults, newton, tasks
from fewfit.gp.amounts import Warp
from fewfit.gp.basis import Basis, choose_centres
from fewfit.gp.batches import LearningTask
from fewfit.gp.coordinates import first_coordinates
from fewfit.gp.covariance import Points
from fewfit.gp.learning import learn
from fewfit.gp.likelihoods import Normal, for_classes
from fewfit.gp.linalg import negative_squared_distances
from fewfit.gp.local import LocalFit, fit_local
from fewfit.gp.posterior import Posterior
from fewfit.gp.radial import Radial
from fewfit.gp.rows import Chunk, MappedRows, Sample, TrainingRows, stacked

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

    posterior: Posterior
    warp: Warp
    noise: float
    errors: Floats
    spreads: Floats


def fit_classes(job: FitJob, n_classes: int) -> Posterior:
    """The prior's mean gives each class its share of the weight."""
    X, codes, weights, multiples = job.sample
    task = tasks.Classes(codes, weights)
    covariance, _ = _learn_covariance(job, task, defaults.for_class_labels(len(codes)))
    mean = np.log(np.maximum(np.bincount(codes, weights * multiples, n_classes), _ABSENT_CLASS))
    if n_classes == 2:
        mean = np.diff(mean)
    else:
        share, radial = np.clip(n_classes * _SHARE_A_CLASS, *_SOFTMAX_SHARES), covariance.terms[0]
        covariance = covariance._replace(
            terms=[radial._replace(amplitudes=radial.amplitudes * share)]
        )
    points = covariance.points(X, job.threads)
    chosen = choose_centres(points.arrays[0], task.priorities, _CENTRES, job.rng)
    basis = Basis.on(covariance, points[chosen])
    design = basis.shared_design(points, job.threads)
    model = newton.LatentModel(design, codes, weights * multiples, for_classes(n_classes), mean)
    beta, _ = _mode(job, job.rows, basis, model, max(_LEAST_LEADING, len(codes) // _ROWS_A_LEADING))
    return _posterior(points, chosen, basis, model, beta, job.rng)


def fit_amounts(job: FitJob) -> AmountFit:
    """On centres, and then, where that leaves fine structure, on every row of the sample."""
    X, amounts, weights, multiples = job.sample
    warp = Warp.of(amounts, weights)
    t = warp.latent(amounts)
    task = tasks.Amounts(t, weights)
    covariance, noise = _learn_covariance(job, task, defaults.AMOUNTS)
    points = covariance.points(X, job.threads)
    variances, Z = covariance.diagonal(points), points.arrays[0]
    noise += tasks.LEAST_NOISE * float(np.median(variances))
    chosen = choose_centres(Z, task.priorities, _CENTRES, job.rng)
    basis = Basis.on(covariance, points[chosen])
    design = basis.shared_design(points, job.threads)

    # To the centres, the variance that they cannot express is noise.
    some = slice(None, None, 1 + len(Z) // _MEASURED_ROWS)
    missed = np.maximum(variances[some] - np.square(design.dense[some]).sum(axis=1), 0)
    likelihood = Normal(noise + float(missed.mean()))
    model = newton.LatentModel(design, t, weights * multiples, likelihood, np.zeros(1))
    rows = MappedRows(job.rows, partial(_warped, warp))
    beta, hessian = _mode(job, rows, basis, model, basis.size)
    posterior = _posterior(points, chosen, basis, model, beta, job.rng)
    errors: Floats = t - model.latent(beta)[:, 0]

    has_other_rows = len(Z) > len(chosen) == _CENTRES
    if has_other_rows and len(Z) * Z.size <= _LOCAL_WORK and time.monotonic() < job.deadline:
        ramps, amplitudes, gammas = covariance.terms[0]
        short = Radial(ramps, amplitudes[-1:], gammas[-1:])
        if local := fit_local(Z, errors, noise / weights, short, job.deadline, job.threads):
            posterior, errors = _with_local(posterior, Z, chosen, local), local.left_out_errors

    # Without its label, a row's error and its latent variance both grow by 1 / (1 - leverage).
    variances = hessian.variances(design.dense[some])
    growth = 1 / np.maximum(1 - variances * weights[some] / likelihood.noise, 1e-3)
    spreads = np.sqrt(noise + missed + variances * growth)
    return AmountFit(posterior, warp, noise, errors[some] * growth, spreads)


def _warped(warp: Warp, chunk: Chunk) -> Chunk:
    return chunk._replace(y=warp.latent(chunk.y))


def _learn_covariance(
    job: FitJob, task: LearningTask, beliefs: defaults.Beliefs
) -> tuple[Any, float]:
    """The covariance that explains the sample best. It may take half of the time that is left."""
    halfway = (time.monotonic() + job.deadline) / 2
    X, (pool, columns, blocks) = job.sample.X, job.features
    parts = [X] if pool is None else [X, pool]
    cut = stacked([part[job.rng.permutation(part.shape[0])[:_CUT_ROWS]] for part in parts])
    prior = defaults.default_prior(beliefs, first_coordinates(cut, columns, blocks))
    points = prior.covariance.points(X, job.threads)
    return learn(points, prior, task, halfway, job.rng, job.threads)


def _mode(
    job: FitJob, rows: TrainingRows, basis: Basis, model: newton.LatentModel, leading: int
) -> tuple[Floats, newton.Hessian]:
    """The mode given the sample, and from there that given all rows."""
    beta, hessian = newton.find_mode(model, leading, job.deadline, job.rng, job.threads)
    if job.sample.multiples.max() > 1 and time.monotonic() < job.deadline:
        beta = newton.refine_on_all(rows, basis, model, beta, hessian, job.deadline)
    return beta, hessian


def _posterior(
    points: Points,
    chosen: Indices,
    basis: Basis,
    model: newton.LatentModel,
    beta: Floats,
    rng: np.random.Generator,
) -> Posterior:
    alpha, precisions = basis.coefficients(beta), model.curvatures(beta)
    if len(points) == len(chosen):
        precisions = precisions[chosen]
    else:  # each centre takes the precisions of the rows nearest to it
        rows = rng.permutation(len(points))[: 2 * _MEASURED_ROWS]
        closeness = negative_squared_distances(points.arrays[0][rows], basis.centres.arrays[0])
        sums = np.zeros((len(chosen), beta.shape[1]))
        np.add.at(sums, closeness.argmax(axis=1), precisions[rows])
        precisions = sums * (len(points) / len(rows))
    intercepts = model.mean + basis.covariance.bias**0.5 * alpha[0]
    coefficients = [alpha[span] for span in basis.spans]
    return Posterior(basis.covariance, basis.centres.arrays, coefficients, intercepts, precisions)


def _with_local(posterior: Posterior, Z: Floats, chosen: Indices, local: LocalFit) -> Posterior:
    """The posterior with the other rows of Z as further centres of its last, shortest term."""
    order = np.append(chosen, np.delete(np.arange(len(Z)), chosen))
    padded = np.pad(posterior.coefficients[0], [(0, len(Z) - len(chosen)), (0, 0)])
    coefficients = np.array([padded, padded + local.coefficients[order, None]])
    return replace(posterior, centres=[Z[order]], coefficients=[coefficients])
