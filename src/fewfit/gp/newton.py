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
from fewfit.gp.likelihoods import Likelihood, Normal
from fewfit.gp.rows import Chunk, TrainingRows

Objective = Callable[[Floats], tuple[float, Floats]]

_HESSIANS, _STEPS_A_HESSIAN = 12, 12
_PASSES = 8
_TOLERANCE = 3e-5  # of the objective, that a further step must promise to gain
_PASS_TOLERANCE = 5e-4
_OWN_HESSIANS = 8  # past so many outputs, they share one
_TASK_ROWS = 1_024
_HALVINGS = 12
_HESSIAN_ROWS = 12_000  # at most: a sample of the rows gives a good enough Hessian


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

        curvatures = curvatures.astype(np.float32)
        others = features[:, leading:]

        def squares(start: int, stop: int) -> Floats:
            return np.square(others[start:stop]).T @ curvatures[start:stop]

        dense = sum(threads.spans(squares, len(others), _TASK_ROWS))
        diagonals = 1 + np.vstack([dense, design.sparse.power(2).T @ curvatures])
        return cls(threads.map(whitening, np.sqrt(curvatures.T)), diagonals)

    def solve(self, slope: Floats) -> Floats:
        """H⁻¹ times each output's column."""
        first, others = np.split(slope.astype(np.float32), [len(self.whitenings[0])])
        groups = np.hsplit(first, len(self.whitenings))
        first = np.hstack([W.T @ (W @ g) for W, g in zip(self.whitenings, groups, strict=True)])
        step = np.vstack([first, others / self.diagonals])
        # A shift of all classes changes no probability, so the mode has none.
        return step - step.mean(axis=1, keepdims=True) if step.shape[1] > 1 else step


class LatentModel(NamedTuple):
    """Rows whose features φ are in memory."""

    design: Design
    y: NDArray[Any]
    weights: Floats
    likelihood: Likelihood
    mean: Floats  # the prior's, for each output
    offsets: Any = None  # rows × outputs, where that mean varies with the row

    def means(self, rows: Any = slice(None)) -> Floats:
        return self.mean if self.offsets is None else self.mean + self.offsets[rows]

    def latent(self, beta: Floats) -> Floats:
        return self.design.times(beta) + self.means()

    def curvatures(self, beta: Floats) -> Floats:
        return self.likelihood.curvatures(self.latent(beta)) * self.weights[:, None]

    def objective(self, threads: ThreadPool) -> Objective:
        """The function of β that the mode minimises, with its gradient."""
        spans = [slice(start, start + _TASK_ROWS) for start in range(0, len(self.y), _TASK_ROWS)]
        parts = [
            (self.means(rows), self.design.rows(rows), self.y[rows], self.weights[rows])
            for rows in spans
        ]

        def at(beta: Floats) -> tuple[float, Floats]:
            sums = partial(_sums, self.likelihood, beta)
            total: Any = sum(threads.map(lambda part: sums(*part), parts))
            return total[0] + np.vdot(beta, beta) / 2, total[1:].reshape(beta.shape) + beta

        return at


def find_mode(
    model: LatentModel,
    leading: int,
    deadline: float,
    rng: np.random.Generator,
    threads: ThreadPool,
    start: Floats | None = None,
    hessian: Hessian | None = None,
) -> tuple[Floats, Hessian]:
    """β at the mode, and the last Hessian. The first may be given, from a problem much like it."""
    n_dense, n_sparse = (part.shape[1] for part in model.design)
    beta = np.zeros((n_dense + n_sparse, len(model.mean))) if start is None else start
    leading, objective = min(leading, n_dense), model.objective(threads)
    for done in range(_HESSIANS):
        report("Fitting", done)
        is_last = False
        if done or hessian is None:
            curvatures = _thinned(model.curvatures(beta), _HESSIAN_ROWS, rng)
            hessian = Hessian.of(model.design, curvatures, leading, threads)
            is_last = isinstance(model.likelihood, Normal)  # its Hessian is the same everywhere
        steps = _STEPS_A_HESSIAN * (_HESSIANS - done if is_last else 1)
        beta, converged = _descend(objective, hessian, beta, steps, _TOLERANCE, deadline)
        if converged or is_last or time.monotonic() > deadline:
            break
    assert hessian is not None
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
    return _sums(likelihood, alpha, mean, design, chunk.y, chunk.weights)


def _sums(
    likelihood: Likelihood, x: Floats, mean: Floats, A: Design, y: NDArray[Any], weights: Floats
) -> Floats:
    """The rows' loss at the latent values A·x + mean, followed by its derivative by x."""
    losses, slopes = likelihood.losses(A.times(x) + mean.astype(np.float32), y)
    return np.append(
        losses @ weights, A.transposed_times(slopes * weights[:, None].astype(np.float32))
    )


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
    scale = 1.0  # of H⁻¹, which overshoots where it leaves out how features couple
    for _ in range(steps):
        step = -_corrected_solve(hessian, scale, history, slope)
        promise = -np.vdot(step, slope)
        if promise < 2 * tolerance * scale * value:
            return beta + step, True
        for _ in range(_HALVINGS):
            new_value, new_slope = objective(beta + step)
            if new_value < value:
                break
            step = step / 4
        else:
            return beta, True  # what is left to gain is lost in rounding
        if (curvature := np.vdot(step, change := new_slope - slope)) > 0:
            history.append((step, change))
            scale = min(1.0, float(curvature / np.vdot(change, hessian.solve(change))))
        beta, value, slope = beta + step, new_value, new_slope
        if time.monotonic() > deadline:
            break
    return beta, False


def _corrected_solve(
    hessian: Hessian, scale: float, history: list[tuple[Floats, Floats]], slope: Floats
) -> Floats:
    """L-BFGS's two loops. `history` has each step with the change that it made in the gradient."""
    if not history:
        return scale * hessian.solve(slope).astype(np.float64)
    (step, change), inverse_curvature = history[-1], 1 / np.vdot(*history[-1])
    along = inverse_curvature * np.vdot(step, slope)
    rest = _corrected_solve(hessian, scale, history[:-1], slope - along * change)
    return rest + (along - inverse_curvature * np.vdot(change, rest)) * step
