"""The score on the spot checks, as the number of training labels grew.

A model is kept for each of a few sizes of the training set, and all are scored on all the spot
checks so far. So the points of the curve differ by their training alone, and a corrected label
corrects the whole curve.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from fewfit.common.arrays import Floats, Indices
from fewfit.labelling.known import Examples
from fewfit.scores import wilson_interval

_FITS_A_STEP = 2  # then the newest labels come first again
_LEAST_GROWTH = 1 / 8  # of the file's labels: a smaller step is not worth a point on the curve

Checks = Mapping[int, Any]
"""The class or the amount of each spot check."""
Training = tuple[int, Examples]
"""How many of the file's labels a model learns from, and which of the page's."""


class Point(NamedTuple):
    labels: int
    score: float
    """The accuracy, or for amounts the mean absolute error."""
    low: float
    high: float


def error_interval(errors: Floats) -> list[float]:
    """The 95% interval of a mean absolute error, as if the errors had a gamma distribution.

    Few errors seldom include the large ones, so they count as at least as spread as exponential.
    """
    if not (mean := errors.mean()):
        return [0.0, 0.0]
    shape = len(errors) / max(np.var(errors / mean), 1)
    return (mean * shape / gammaincinv(shape, [0.975, 0.025])).tolist()


def milestones(last: int) -> list[int]:
    """0, 4, 8, 12, 16, 24, 32, 48... up to `last`, and `last` itself."""
    sizes = [0, 4, *(factor << power for power in range(2, 30) for factor in (2, 3))]
    return [*(size for size in sizes if size < last), last]


class Checkpoint:
    """A model of the first `n_labels` labels, which remembers what it has predicted."""

    def __init__(self, model: Any, n_labels: int, curve: "LearningCurve") -> None:
        self.model, self.n_labels, self._curve = model, n_labels, curve
        self.has_amounts = not hasattr(model, "classes_")
        self._predicted: dict[int, Any] = {}

    def predict(self, rows: Sequence[int]) -> NDArray[Any]:
        if unseen := [row for row in rows if row not in self._predicted]:
            predicted = self.model.predict(self._curve.features_of(unseen)).tolist()
            self._predicted.update(zip(unseen, predicted, strict=True))
        return np.array([self._predicted[r] for r in rows], float if self.has_amounts else object)

    def outputs(self, rows: Any) -> Floats:
        """A column for each class's probability, or one for the amount."""
        X = self._curve.features_of(rows)
        return self.model.predict(X)[:, None] if self.has_amounts else self.model.predict_proba(X)

    @cached_property
    def sample_outputs(self) -> Floats:
        return self.outputs(self._curve.sample)

    @cached_property
    def sample_answers(self) -> NDArray[Any]:
        outputs = self.sample_outputs
        return outputs[:, 0] if self.has_amounts else self.model.classes_[outputs.argmax(axis=1)]

    @cached_property
    def sample_ranges(self) -> tuple[Floats, Floats]:
        """The ends of each amount's 90% range."""
        return self.model.predict_interval(self._curve.features_of(self._curve.sample))

    def point(self, checks: Checks) -> Point:
        predicted, truth = self.predict(list(checks)), list(checks.values())
        if self.has_amounts:
            errors = np.abs(predicted - truth)
            return Point(self.n_labels, float(errors.mean()), *error_interval(errors))
        accuracy = float(np.mean(predicted == truth))
        return Point(self.n_labels, accuracy, *wilson_interval(accuracy, len(checks)))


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
            model = self._fit(training[1], training[0])
            checkpoint = None if model is None else Checkpoint(model, _size(training), self)
            self._checkpoints[training] = checkpoint
        self.latest, self.earlier = self._checkpoints[latest], self._checkpoints[earlier]
        return len(missing) > _FITS_A_STEP

    def points(self, checks: Checks) -> list[Point]:
        fitted = filter(None, self._checkpoints.values()) if checks else ()
        return sorted(each.point(checks) for each in fitted)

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
