"""Accuracy on the spot checks, as the number of training labels grew.

A model is kept for each of a few sizes of the training set, and all are scored on all the spot
checks so far. So the points of the curve differ by their training alone, and a corrected label
corrects the whole curve.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.labelling.known import Examples
from fewfit.scores import wilson_interval

_FITS_A_STEP = 2  # then the newest labels come first again
_LEAST_GROWTH = 1 / 8  # of the file's labels: a smaller step is not worth a point on the curve

Training = tuple[int, Examples]
"""How many of the file's labels a model learns from, and which of the page's."""


class Point(NamedTuple):
    labels: int
    accuracy: float
    low: float
    high: float


@cache
def interval(right: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval of a proportion."""
    low, high = wilson_interval(right / total, total)
    return low, high


def milestones(last: int) -> list[int]:
    """0, 4, 8, 12, 16, 24, 32, 48... up to `last`, and `last` itself."""
    sizes = [0, 4, *(factor << power for power in range(2, 30) for factor in (2, 3))]
    return [*(size for size in sizes if size < last), last]


class Checkpoint:
    """A model of the first `n_labels` labels, which remembers what it has predicted."""

    def __init__(self, model: Any, n_labels: int, curve: "LearningCurve") -> None:
        self.model, self.n_labels, self._curve = model, n_labels, curve
        self._predicted: dict[int, str] = {}

    def predict(self, rows: Sequence[int]) -> NDArray[Any]:
        if unseen := [row for row in rows if row not in self._predicted]:
            predicted = self.model.predict(self._curve.features_of(unseen)).tolist()
            self._predicted.update(zip(unseen, predicted, strict=True))
        return np.array([self._predicted[row] for row in rows], object)

    @cached_property
    def sample_probabilities(self) -> Floats:
        return self.model.predict_proba(self._curve.features_of(self._curve.sample))

    @cached_property
    def sample_classes(self) -> NDArray[Any]:
        return self.model.classes_[self.sample_probabilities.argmax(axis=1)]

    def point(self, checks: Mapping[int, str]) -> Point:
        right = int((self.predict(list(checks)) == list(checks.values())).sum())
        return Point(self.n_labels, right / len(checks), *interval(right, len(checks)))


class LearningCurve:
    """Checkpoints along the labels, the file's first and then the page's.

    `fit(examples, n_from_file)` gives a model, or None if there is nothing to learn. `sample` is
    some random rows of the pool, and `features_of(rows)` what a model takes for them.
    """

    def __init__(
        self,
        features_of: Callable[[Any], Any],
        sample: Indices,
        fit: Callable[[Examples, int], Any],
        n_in_file: int = 0,
    ) -> None:
        self.features_of, self.sample = features_of, sample
        self.latest: Checkpoint | None = None
        self.earlier: Checkpoint | None = None
        """The last with at most half the labels of `latest`."""
        self._fit, self._n_in_file = fit, n_in_file
        self._checkpoints: dict[Training, Checkpoint | None] = {}

    def catch_up(self, examples: Examples) -> bool:
        """Fit some missing models, `latest` and `earlier` first. True if more are missing."""
        wanted = self._trainings(examples)
        half = _size(wanted[-1]) / 2
        latest, earlier = wanted[-1], max((t for t in wanted if _size(t) <= half), key=_size)
        self._checkpoints = {t: self._checkpoints[t] for t in wanted if t in self._checkpoints}
        by_need = dict.fromkeys([latest, earlier, *reversed(wanted)])
        missing = [training for training in by_need if training not in self._checkpoints]
        for training in missing[:_FITS_A_STEP]:
            model = self._fit(training[1], training[0]) if _size(training) else None
            checkpoint = None if model is None else Checkpoint(model, _size(training), self)
            self._checkpoints[training] = checkpoint
        self.latest, self.earlier = self._checkpoints[latest], self._checkpoints[earlier]
        return len(missing) > _FITS_A_STEP

    def points(self, checks: Mapping[int, str]) -> list[Point]:
        """From the file's labels on."""
        fitted = filter(None, self._checkpoints.values()) if checks else ()
        return sorted(each.point(checks) for each in fitted if each.n_labels >= self._n_in_file)

    def _trainings(self, examples: Examples) -> list[Training]:
        """In order of size. If the file has over half the labels, the first has part of those."""
        n_in_file, last = self._n_in_file, len(examples)
        sizes = [n for n in milestones(last) if n in (0, last) or n >= _LEAST_GROWTH * n_in_file]
        trainings: list[Training] = [(n_in_file, examples[:size]) for size in sizes]
        if n_in_file > last:
            trainings.insert(0, (milestones((n_in_file + last) // 2 + 1)[-2], ()))
        return trainings


def _size(training: Training) -> int:
    return training[0] + len(training[1])
