"""Learning the kernel: Adam's ascent of the evidence plus the log prior, a few batches a step."""

import time
from collections.abc import Callable

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.gp.batches import EvidenceBatch, LearningTask, RowDrawer
from fewfit.gp.covariance import Covariance, Points
from fewfit.gp.evidence import Evidence
from fewfit.gp.prior import Prior

# More labels pin the weights more exactly, and a step sees only a few hundred of them.
_STEP_ROWS, _STEPS = (1_000, 5_000, 30_000), (16, 20, 32)
_RATE = 0.5  # in standard deviations of the prior
_MOMENTUM, _MEMORY = 0.7, 0.95  # Adam's, shortened to suit so few steps
_DAMPING = 0.3  # a slope well under this moves its parameter less than a full step
_STEPS_A_SEARCH = 4  # for the neighbours that batches are made of


def learn(
    points: Points,
    prior: Prior,
    task: LearningTask,
    deadline: float,
    rng: np.random.Generator,
    threads: ThreadPool,
) -> tuple[Covariance, float]:
    """The most probable covariance and noise for the points, or those reached by the deadline."""
    drawer = RowDrawer(points.arrays[0], rng)
    n_steps = round(np.interp(np.log(len(points)), np.log(_STEP_ROWS), _STEPS))
    theta, mean, mean_square = np.zeros((3, prior.size))

    def slope_of(batch: EvidenceBatch) -> Floats:
        try:
            found = gradient(points[batch.rows], prior, theta, batch.evidence)
        except np.linalg.LinAlgError:  # rows that nearly agree, with next to no noise
            found = gradient(points[batch.rows].precise(), prior, theta, batch.evidence)
        return batch.share * found[1]

    for step in range(n_steps):
        if time.monotonic() > deadline:
            break
        report("Weighing the columns", step, n_steps)
        if step % _STEPS_A_SEARCH == 0:
            weights = prior.at(theta)[0][0][-points.arrays[0].shape[1] :]
            drawer.find_neighbours(weights, task.priorities, threads)
        slope = sum(threads.map(slope_of, task.batches(drawer)), -theta)
        mean += (1 - _MOMENTUM) * (slope - mean)
        mean_square += (1 - _MEMORY) * (slope**2 - mean_square)
        size = np.sqrt(mean_square / (1 - _MEMORY ** (step + 1))) + _DAMPING
        rate = _RATE * min(1.0, 2 * (1 - step / n_steps))  # falls in the second half, to settle
        theta += rate * mean / (1 - _MOMENTUM ** (step + 1)) / size
    report("Weighing the columns", n_steps, n_steps)
    factors, noise = prior.at(theta)
    return prior.covariance.scaled(factors), noise


def gradient(
    points: Points, prior: Prior, theta: Floats, evidence: Callable[[float, Floats], Evidence]
) -> tuple[float, Floats]:
    """The evidence of the points under the hyperparameters at θ, and its derivative by θ."""
    factors, noise = prior.at(theta)
    K, backwards = prior.covariance.differentiated(points, factors)
    found = evidence(noise, K)
    by_log_factors = [backward(found.sensitivity) for backward in backwards]
    return found.value, prior.by_theta(by_log_factors, found.by_log_noise)
