"""Accuracy on the spot checks, as the number of training labels grew.

A model is kept for each of a few sizes of the training set, and all are scored on all the spot
checks so far. So the points of the curve differ by their training alone, and a corrected label
corrects the whole curve.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from fewfit.common.arrays import Matrix

Examples = tuple[tuple[int, str], ...]
"""Rows with their labels."""

FEWEST_CHECKS = 20
_WORTHWHILE_GAIN = 0.02
_Z = 1.959964


class Point(NamedTuple):
    labels: int
    accuracy: float
    low: float
    high: float


class Advice(NamedTuple):
    trend: Literal["early", "rising", "level"]
    gain: float = 0.0
    since: int = 0


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% score interval of a proportion, which stays sound near 0 and 1."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4) / (total + _Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def milestones(last: int) -> list[int]:
    """0, 4, 8, 12, 16, 24, 32, 48... up to `last`, and `last` itself."""
    sizes = [0, 4, *(factor << power for power in range(2, 30) for factor in (2, 3))]
    return [*(size for size in sizes if size < last), last]


def advise(curve: Sequence[Point], checks: int) -> Advice:
    """Whether the later half of the training labels still bought accuracy."""
    earlier = [point for point in curve if 2 * point.labels <= curve[-1].labels]
    if checks < FEWEST_CHECKS or len(curve) < 2:
        return Advice("early")
    before = earlier[-1] if earlier else curve[0]
    gain = curve[-1].accuracy - before.accuracy
    return Advice("rising" if gain > _WORTHWHILE_GAIN else "level", gain, before.labels)


class LearningCurve:
    """`fit` trains on the examples it is passed, and on `n_file_labels` labels of its own."""

    def __init__(
        self, features: Matrix, fit: Callable[[Examples], Any], n_file_labels: int
    ) -> None:
        self.latest: Any = None
        """The classifier trained on the most recent examples, if there were any."""
        self._features, self._fit, self._n_file_labels = features, fit, n_file_labels
        self._models: dict[Examples, tuple[Any, dict[int, str]]] = {}

    def catch_up(self, examples: Examples) -> bool:
        """Train the two largest of the missing models. True if more are missing."""
        wanted = [
            examples[:size] for size in milestones(len(examples)) if size + self._n_file_labels
        ]
        self._models = {key: self._models[key] for key in wanted if key in self._models}
        missing = [key for key in reversed(wanted) if key not in self._models]
        for key in missing[:2]:
            self._models[key] = self._fit(key), {}
        self.latest = self._models[examples][0] if wanted else None
        return len(missing) > 2

    def curve(self, checks: Mapping[int, str]) -> list[Point]:
        points = []
        for examples, (model, guesses) in self._models.items() if checks else ():
            if unseen := [row for row in checks if row not in guesses]:
                guessed = model.predict(self._features[unseen]).tolist()
                guesses.update(zip(unseen, guessed, strict=True))
            right = sum(guesses[row] == label for row, label in checks.items())
            interval = wilson_interval(right, len(checks))
            points.append(
                Point(self._n_file_labels + len(examples), right / len(checks), *interval)
            )
        return sorted(points)
