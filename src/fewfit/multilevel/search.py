"""The search for (C, γ) on one level.

A point is (log₂ of a typical node's bound, log₂ γ). Its first coordinate is not C itself, because
the best bound of a node changes little from level to level, while the best C keeps growing.
"""

import math
import time
from collections.abc import Sequence
from typing import Any

from fewfit.common.progress import listening
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.level import Level, Trial
from fewfit.svm.solver import Limits

Point = tuple[float, float]

# Uniform designs: each coordinate is used once, and the points are spread over the square.
_NINE = [(0, 0), (-4, -1), (2, -2), (-2, 3), (3, 2), (4, -3), (-1, -4), (1, 4), (-3, 1)]
_FOUR = [(-1, 2), (2, 1), (1, -2), (-2, -1)]
# Along the axes, and along the ridge on which the product of C and γ is what matters.
_MOVES = [(2, 0), (0, 1), (2, -2), (0, -1), (-2, 0), (-2, 1)]
_USUAL_LOG_BOUND = 2.0
_PULL = 0.02  # towards the expected point, in standard errors per squared step
_ALONE_WORK = 2e10  # trials larger than this share the threads better than they split them


class Search:
    """Trials on one level, pulled towards the `expected` point until evidence outweighs that."""

    def __init__(
        self, level: Level, expected: Point, limits: Limits, deadline: float, pool: ThreadPool
    ) -> None:
        self.level, self.expected, self.limits, self.pool = level, expected, limits, pool
        self.deadline, self.unit = deadline, level.unit
        self.trials: dict[Point, Trial] = {}
        self.work = 0.0

    @property
    def point(self) -> Point:
        """The best point so far."""
        noise = min(trial.verdict.noise for trial in self.trials.values())

        def value(point: Point) -> float:
            steps = ((point[0] - self.expected[0]) / 2) ** 2 + (point[1] - self.expected[1]) ** 2
            return self.trials[point].verdict.merit - _PULL * noise * steps

        return max(self.trials, key=value)

    @property
    def best(self) -> Trial:
        return self.trials[self.point]

    def run(self, points: Sequence[Point], work: float = 0.0) -> None:
        """Try `points`, each expected to take `work`."""
        jobs = [
            (2 ** point[0] / self.unit, 2 ** point[1], self.limits, self.deadline)
            for point in points
        ]
        if not self.trials:  # the first is run however late, so that there is a model
            jobs[0] = (*jobs[0][:3], math.inf)
        outcomes = self.pool.tasks(_attempt, self.level, jobs, each_alone=work > _ALONE_WORK)
        for point, outcome in zip(points, outcomes, strict=True):
            if outcome:
                self.trials[point] = Trial(self.level, *outcome)
                self.work += self.trials[point].work

    def sweep(self) -> None:
        """Nested uniform design: nine points over the box, then four around the best."""
        for design, step in ((_NINE, 1.25), (_FOUR, 0.625)):
            bound, gamma = self.point if self.trials else self.expected
            self.run([(bound + step * i, gamma + step * j) for i, j in design])

    def climb(self, allowance: float, price: float) -> None:
        """Try the best point's neighbours, two at a time, while there is work to spare.

        Past the allowance it goes on only while a step gains more than `price` times its work.
        """
        pays = False
        while time.monotonic() < self.deadline:
            (bound, gamma), before = self.point, self.best
            points = [(bound + i, gamma + j) for i, j in _MOVES]
            points = [point for point in points if point not in self.trials][:2]
            if not points or (self.work + len(points) * before.work > allowance and not pays):
                return
            self.run(points, before.work)
            pays = self.best.verdict.merit - before.verdict.merit > price * 2 * self.best.work


def _attempt(
    level: Level, job: tuple[float, float, Limits, float], pool: ThreadPool
) -> tuple[Any, ...]:
    """A trial less its level, which need not travel back, or nothing if it is too late to start."""
    C, gamma, limits, deadline = job
    if time.monotonic() > deadline:
        return ()
    with listening(None):
        return level.attempt(C, gamma, limits, pool)[1:]


def first_guess(squared_distance: float) -> Point:
    """The middle of the box, for data whose rows typically lie this far apart."""
    return _USUAL_LOG_BOUND, math.log2(2 / squared_distance)
