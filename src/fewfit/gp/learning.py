"""Learning the kernel: Adam's ascent of the evidence plus the log prior, a few batches a step."""

import time
from functools import partial

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.gp.batches import EvidenceBatch, LearningTask, RowDrawer
from fewfit.gp.coordinates import Coordinates
from fewfit.gp.evidence import gradient
from fewfit.gp.prior import Hyperparameters, Parametrisation

_STEPS = 16  # 40 smaller ones gain nothing on held-out rows
_RATE = 0.5  # in standard deviations of the prior
_MOMENTUM, _MEMORY = 0.7, 0.95  # Adam's, shortened to suit so few steps
_DAMPING = 0.3  # a slope well under this moves its parameter less than a full step
_STEPS_A_SEARCH = 4  # for the neighbours that batches are made of


def learn(
    Z: Floats,
    coordinates: Coordinates,
    task: LearningTask,
    deadline: float,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> Hyperparameters:
    """The most probable hyperparameters for the rows Z, or those reached by the deadline."""
    parametrisation, drawer = Parametrisation(coordinates, task.prior), RowDrawer(Z, rng)
    theta, mean, mean_square = np.zeros((3, parametrisation.size))

    def slope_of(current: Hyperparameters, batch: EvidenceBatch) -> Floats:
        weighted = Z[batch.rows] * np.sqrt(current.weights).astype(Z.dtype)
        evidence = partial(batch.evidence, current.noise)
        try:
            found = gradient(weighted, current.covariance, evidence)
        except np.linalg.LinAlgError:  # copies of rows with next to no noise
            found = gradient(weighted.astype(np.float64), current.covariance, evidence)
        return batch.share * parametrisation.by_theta(found)

    for step in range(_STEPS):
        if time.monotonic() > deadline:
            break
        report("Weighing the columns", step, _STEPS)
        current = parametrisation.at(theta)
        if step % _STEPS_A_SEARCH == 0:
            drawer.find_neighbours(current.weights, task.priorities, pool)
        slope = sum(pool.map(partial(slope_of, current), task.batches(drawer)), -theta)
        mean += (1 - _MOMENTUM) * (slope - mean)
        mean_square += (1 - _MEMORY) * (slope**2 - mean_square)
        size = np.sqrt(mean_square / (1 - _MEMORY ** (step + 1))) + _DAMPING
        rate = _RATE * min(1.0, 2 * (1 - step / _STEPS))  # falls in the second half, to settle
        theta += rate * mean / (1 - _MOMENTUM ** (step + 1)) / size
    report("Weighing the columns", _STEPS, _STEPS)
    return parametrisation.at(theta)
