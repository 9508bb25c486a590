"""The posterior's mode: the β that minimises the rows' losses at φ·β + mean, plus ½‖β‖².

A Hessian costs as much as hundreds of gradients, so Newton's method forms few of them, and between
two corrects the last by the changes that it sees in the gradient, as L-BFGS does.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.gp import linalg
from fewfit.gp.basis import Basis, Design
from fewfit.gp.likelihoods import Likelihood
from fewfit.gp.rows import Chunk, TrainingRows

Objective = Callable[[Floats], tuple[float, Floats]]

_HESSIANS, _STEPS_A_HESSIAN = 12, 12
_PASSES = 8
_TOLERANCE = 1e-5  # of the objective, that a further step must promise to gain
_PASS_TOLERANCE = 5e-4
_OWN_HESSIANS = 8  # past so many outputs, they share one
_TASK_ROWS = 1_024
_HALVINGS = 12
_HESSIAN_ROWS = 12  # for each centre, at most: a sample of the rows gives a good enough Hessian


class Hessian(NamedTuple):
    """I + Σ curvature · φφᵀ, for each output or one for all.

    Of the leading features it holds the inverse of the Cholesky factor, and of the rest only the
    diagonal.
    """

    whitenings: list[Floats]
    diagonals: Floats  # the other features × Hessians

    @classmethod
    def of(cls, design: Design, curvatures: Floats, leading: int, threads: ThreadPool) -> "Hessian":
        features = design.dense

        def whitening(roots: Floats) -> Floats:
            kept = np.flatnonzero(roots)

            def gram(start: int, stop: int) -> Floats:
                scaled = features[kept[start:stop], :leading]
                scaled *= roots[kept[start:stop], None]
                return scaled.T @ scaled

            H = sum(
                threads.spans(gram, len(kept), _TASK_ROWS), np.zeros((leading, leading), np.float32)
            )
            # The second term outweighs the rounding of the sums.
            return linalg.inverse_factor(linalg.add_to_diagonal(H, 1 + 1e-5 * H.diagonal()))

        leading, curvatures = min(leading, features.shape[1]), curvatures.astype(np.float32)
        squares = Design(np.square(features[:, leading:]), design.sparse.power(2))
        diagonals = 1 + squares.transposed_times(curvatures)
        return cls(threads.map(whitening, np.sqrt(curvatures.T)), diagonals)

    def solve(self, slope: Floats) -> Floats:
        """H⁻¹ times each output's column."""
        first, others = np.split(slope.astype(np.float32), [len(self.whitenings[0])])
        groups = np.hsplit(first, len(self.whitenings))
        first = np.hstack([W.T @ (W @ g) for W, g in zip(self.whitenings, groups, strict=True)])
        step = np.vstack([first, others / self.diagonals])
        # A shift of all classes changes no probability, so the mode has none.
        return step - step.mean(axis=1, keepdims=True) if step.shape[1] > 1 else step

    def variances(self, features: Floats) -> Floats:
        """φᵀH⁻¹φ of each row, if all features lead: the posterior variance of its first output."""
        whitened = linalg.times_transposed(features.copy(), self.whitenings[0])
        return np.einsum("ij,ij->i", whitened, whitened)


class LatentModel(NamedTuple):
    """Rows whose features φ are in memory."""

    design: Design
    y: NDArray[Any]
    weights: Floats
    likelihood: Likelihood
    mean: Floats  # the prior's, for each output

    def latent(self, beta: Floats) -> Floats:
        return self.design.times(beta) + self.mean

    def curvatures(self, beta: Floats) -> Floats:
        return self.likelihood.curvatures(self.latent(beta)) * self.weights[:, None]

    def objective(self, threads: ThreadPool, beta: Floats) -> tuple[float, Floats]:
        def sums(start: int, stop: int) -> Floats:
            rows = slice(start, stop)
            design, y, weights = self.design.rows(rows), self.y[rows], self.weights[rows]
            return _sums(self.likelihood, design, beta, self.mean, y, weights)

        total: Any = sum(threads.spans(sums, len(self.y), _TASK_ROWS))
        return total[0] + np.vdot(beta, beta) / 2, total[1:].reshape(beta.shape) + beta


def find_mode(
    model: LatentModel, leading: int, deadline: float, rng: np.random.Generator, threads: ThreadPool
) -> tuple[Floats, Hessian]:
    """β at the mode, and the last Hessian."""
    beta: Floats = np.zeros((sum(part.shape[1] for part in model.design), len(model.mean)))
    for done in range(_HESSIANS):
        report("Fitting", done)
        curvatures = _thinned(model.curvatures(beta), _HESSIAN_ROWS * len(beta), rng)
        hessian = Hessian.of(model.design, curvatures, leading, threads)
        objective = partial(model.objective, threads)
        beta, converged = _descend(objective, hessian, beta, _STEPS_A_HESSIAN, _TOLERANCE, deadline)
        if converged or time.monotonic() > deadline:
            break
    return beta, hessian


def refine_on_all(
    rows: TrainingRows,
    basis: Basis,
    model: LatentModel,
    beta: Floats,
    hessian: Hessian,
    deadline: float,
) -> Floats:
    """From the mode of a sample to that of all rows: a pass a step, with the sample's Hessian."""

    def objective(beta: Floats) -> tuple[float, Floats]:
        unwhitened, alpha = basis._replace(whitenings=[]), basis.coefficients(beta)
        sums = partial(_chunk_sums, unwhitened, model.likelihood, model.mean, alpha)
        total = rows.total(sums, "Fitting on all rows")
        slope = basis.by_beta(total[1:].reshape(beta.shape))
        return total[0] + np.vdot(beta, beta) / 2, slope + beta

    return _descend(objective, hessian, beta, _PASSES, _PASS_TOLERANCE, deadline)[0]


def _chunk_sums(
    basis: Basis, likelihood: Likelihood, mean: Floats, alpha: Floats, chunk: Chunk
) -> Floats:
    design = basis.design(basis.covariance.points(chunk.X))
    return _sums(likelihood, design, alpha, mean, chunk.y, chunk.weights)


def _sums(
    likelihood: Likelihood, A: Design, x: Floats, mean: Floats, y: NDArray[Any], weights: Floats
) -> Floats:
    """The rows' loss at the latent values A·x + mean, followed by its derivative by x."""
    losses, slopes = likelihood.losses(A.times(x) + mean, y)
    return np.append(losses @ weights, A.transposed_times(slopes * weights[:, None]))


def _thinned(curvatures: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Curvatures with the same expectation, of which each output keeps about `size` at most."""
    if curvatures.shape[1] > _OWN_HESSIANS:
        curvatures = curvatures.mean(axis=1, keepdims=True)
    if len(curvatures) <= size:
        return curvatures
    least = curvatures.sum(axis=0) / size
    kept = rng.random(len(curvatures))[:, None] * least < curvatures
    return np.where(kept, np.maximum(curvatures, least), 0.0)


def _descend(
    objective: Objective,
    hessian: Hessian,
    beta: Floats,
    steps: int,
    tolerance: float,
    deadline: float,
) -> tuple[Floats, bool]:
    """Up to `steps` of L-BFGS from `beta`: where they end, and whether that is the minimum."""
    value, slope = objective(beta)
    history: list[tuple[Floats, Floats]] = []
    for _ in range(steps):
        step = -_corrected_solve(hessian, history, slope)
        promise = -np.vdot(step, slope)
        if promise < 2 * tolerance * value:
            return beta + step, True
        for _ in range(_HALVINGS):
            new_value, new_slope = objective(beta + step)
            if new_value < value:
                break
            step = step / 4
        else:
            return beta, True  # what is left to gain is lost in rounding
        if np.vdot(step, new_slope - slope) > 0:
            history.append((step, new_slope - slope))
        beta, value, slope = beta + step, new_value, new_slope
        if time.monotonic() > deadline:
            break
    return beta, False


def _corrected_solve(
    hessian: Hessian, history: list[tuple[Floats, Floats]], slope: Floats
) -> Floats:
    """L-BFGS's two loops. `history` has each step with the change that it made in the gradient."""
    if not history:
        return hessian.solve(slope).astype(np.float64)
    (step, change), inverse_curvature = history[-1], 1 / np.vdot(*history[-1])
    along = inverse_curvature * np.vdot(step, slope)
    rest = _corrected_solve(hessian, history[:-1], slope - along * change)
    return rest + (along - inverse_curvature * np.vdot(change, rest)) * step
