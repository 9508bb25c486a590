"""The search for (C, γ) on one level.

A point is (log₂ of a typical node's bound, log₂ γ). Its first coordinate is not C itself, because
the best bound of a node changes little from level to level, while the best C keeps growing.
"""

import math
import time
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Matrix
from fewfit.common.progress import listening
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.level import Level, Trial
from fewfit.svm.solver import Limits

LogPoint = tuple[float, float]

PROBE_ROWS = 512  # put a median distance within a few percent

# Uniform designs: each coordinate is used once, and the points are spread over the square. Their
# steps make the first span a factor of 1,000 in both parameters, and the second fill its gaps.
_WIDE_DESIGN = [(0, 0), (-4, -1), (2, -2), (-2, 3), (3, 2), (4, -3), (-1, -4), (1, 4), (-3, 1)]
_NARROW_DESIGN = [(-1, 2), (2, 1), (1, -2), (-2, -1)]
_WIDE_STEP, _NARROW_STEP = 1.25, 0.625
# Along the axes, and along the ridge on which the product of C and γ is what matters.
_MOVES = [(2, 0), (0, 1), (2, -2), (0, -1), (-2, 0), (-2, 1)]
_USUAL_LOG_BOUND = 2.0  # so that the box spans bounds from 1/8 to 128
_NEARLY_LINEAR = 5, -3  # from the usual point, to a hard margin and a wide kernel
_PULL = 0.02  # standard errors per squared step: seven steps away, a trial must lead by one
_CELLS_PULL = 1.0  # cells favour a wider kernel than one SVM does, so they must lead clearly
# Twice the support vectors, and so twice the time to predict, must gain this many standard errors
# or this much merit.
_SIZE_PULL, _SIZE_PRICE = 0.5, 5e-4
_ALONE_WORK = 2e10  # trials larger than this share the threads better than they split them


class Trainer(Protocol):
    """What makes a level's trials: the level itself, or its cells."""

    def attempt(self, C: float, gamma: float, limits: Limits, threads: ThreadPool) -> Trial: ...


class Search:
    """Trials on one level, of which the `best` so far is kept, with its `point`.

    Trials are pulled towards the `expected` point, and towards fewer support vectors, until their
    merit outweighs that.
    """

    point: LogPoint
    best: Trial

    def __init__(
        self,
        level: Level,
        expected: LogPoint,
        limits: Limits,
        deadline: float,
        threads: ThreadPool,
        trainer: Trainer | None = None,
    ) -> None:
        self.level, self.expected, self.limits, self.threads = level, expected, limits, threads
        self.deadline, self._mass = deadline, level.typical_mass
        self._trainer, self._pull = (trainer, _CELLS_PULL) if trainer else (level, _PULL)
        self.tried: dict[LogPoint, float] = {}  # with their merits
        self.work, self._error = 0.0, math.inf

    def run(self, points: Sequence[LogPoint], work: float = 0.0) -> None:
        """Try `points`, each expected to take `work`."""
        jobs = [(*self.parameters(point), self.limits, self.deadline) for point in points]
        if not self.tried:  # the first is run however late, so that there is a model
            jobs[0] = (*jobs[0][:3], math.inf)
        outcomes = self.threads.tasks(_attempt, self._trainer, jobs, each_alone=work > _ALONE_WORK)
        trials = {self.point: self.best} if self.tried else {}
        for point, outcome in zip(points, outcomes, strict=True):
            if outcome:
                trials[point] = trial = Trial(self.level, *outcome)
                self.tried[point] = trial.validation.merit
                self.work += trial.work
                self._error = min(self._error, trial.validation.standard_error)
        self.point, self.best = max(trials.items(), key=lambda item: self._value(*item))

    def sweep(self) -> None:
        """Nested uniform design: nine points over the box, then four around the best."""
        for design, step in ((_WIDE_DESIGN, _WIDE_STEP), (_NARROW_DESIGN, _NARROW_STEP)):
            bound, gamma = self.point if self.tried else self.expected
            self.run([(bound + step * i, gamma + step * j) for i, j in design])

    def climb(self, budget: float, price: float) -> None:
        """Try the best point's neighbours, two at a time, while there is work to spare.

        Past the budget it goes on only while a step gains more than `price` times its work.
        """
        pays = False
        while time.monotonic() < self.deadline:
            (bound, gamma), before = self.point, self.best
            points = [(bound + i, gamma + j) for i, j in _MOVES]
            points = [point for point in points if point not in self.tried][:2]
            if not points or (self.work + len(points) * before.work > budget and not pays):
                return
            self.run(points, before.work)
            gain = self.best.validation.merit - before.validation.merit
            pays = gain > price * 2 * self.best.work

    @property
    def summit(self) -> LogPoint:
        """Midway from `point` to the next best if they all but tie, as the merit is concave."""
        others = [own for own in self.tried if own != self.point] or [self.point]
        rival = max(others, key=self.tried.__getitem__)
        if abs(self.tried[rival] - self.tried[self.point]) > self._error:
            return self.point
        return (rival[0] + self.point[0]) / 2, (rival[1] + self.point[1]) / 2

    def parameters(self, point: LogPoint) -> tuple[float, float]:
        """C and γ."""
        return 2 ** point[0] / self._mass, 2 ** point[1]

    def _value(self, point: LogPoint, trial: Trial) -> float:
        steps = ((point[0] - self.expected[0]) / 2) ** 2 + (point[1] - self.expected[1]) ** 2
        return net_merit(trial, self._error) - self._pull * self._error * steps


def net_merit(trial: Trial, standard_error: float) -> float:
    """The merit less a price for the model's size, so that ties go to fewer support vectors."""
    price = min(_SIZE_PULL * standard_error, _SIZE_PRICE)
    return trial.validation.merit - price * math.log2(1 + len(trial.machines.support))


def _attempt(
    trainer: Trainer, job: tuple[float, float, Limits, float], threads: ThreadPool
) -> tuple[Any, ...]:
    """A trial less its level, which need not travel back, or nothing if it is too late to start."""
    C, gamma, limits, deadline = job
    if time.monotonic() > deadline:
        return ()
    with listening(None):
        return trainer.attempt(C, gamma, limits, threads)[1:]


def first_guess(squared_distance: float, is_validated: bool = True) -> LogPoint:
    """The middle of the box, for data whose rows typically lie this far apart.

    Where nothing can be held out, the rows are so few that a nearly linear model suits them.
    """
    bound, gamma = _USUAL_LOG_BOUND, math.log2(2 / squared_distance)
    return (
        (bound, gamma) if is_validated else (bound + _NEARLY_LINEAR[0], gamma + _NEARLY_LINEAR[1])
    )


def typical_squared_distance(probe: Matrix) -> float:
    """The median among different rows that follow one another in a random `probe`."""
    gaps = (probe[1:] - probe[:-1]).astype(float)
    squared = np.ravel((gaps.multiply(gaps) if sparse.issparse(gaps) else gaps**2).sum(axis=1))
    return float(np.median(squared[squared > 0])) if squared.any() else 1.0
