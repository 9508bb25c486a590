"""What a table in memory and a folder of partitions both offer to a model."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.partitions import RowSource
from fewfit.compute.scaling import Scale
from fewfit.datasets.fingerprints import Fingerprints
from fewfit.datasets.folds import Folds
from fewfit.datasets.guesses import Guesses
from fewfit.datasets.target import Target
from fewfit.datasets.units import Units
from fewfit.features import ColumnChoices, Features, Transform
from fewfit.gp.prior_mean import PriorMean
from fewfit.tables import Table

Result = TypeVar("Result")

# A model keeps so many of its training rows, to compare new rows with: 16 MB in float32 at most.
_KEPT_ROWS, _KEPT_VALUES = 10_000, 1 << 22


class GuessedRows(NamedTuple):
    """All rows of a table that has guesses."""

    guesses: Guesses
    X: Matrix  # unscaled
    training: Indices  # those of the `TrainingSet`


class Merged(NamedTuple):
    """For each training row, the copies that it stands for, itself among them."""

    counts: Indices
    weights: Floats  # their sum


class TrainingSet(NamedTuple):
    """The labelled rows' scaled features. A `RowSource` brings its own `y`."""

    transform: Transform
    X: Matrix | RowSource
    y: NDArray[Any] | None  # positions in the target's classes, or amounts
    weights: Floats | None
    pool: Matrix  # a sample of all rows, labelled or not
    reference: Matrix  # a sample of the labelled rows, which the model keeps
    fingerprints: Fingerprints
    target: Target  # `for_estimator`, whose classes are not sorted; its rows are the table's
    picked: bool
    units: Units | None = None  # of the rows of X; a `RowSource` has none
    guessed: GuessedRows | None = None
    prior_mean: PriorMean | None = None  # that a model has made of those
    merged: Merged | None = None

    def without_copies(self) -> "TrainingSet":
        """With only the first of each row's copies, which takes the largest of their weights."""
        if self.units is None or self.units.copies is None or self.y is None:
            return self
        _, firsts, sets = np.unique(self.units.copies, return_index=True, return_inverse=True)
        if len(firsts) == len(sets) or isinstance(self.X, RowSource):
            return self
        weights = None if self.weights is None else np.zeros(len(firsts))
        if weights is not None and self.weights is not None:
            np.maximum.at(weights, sets, self.weights)
        units = self.units.take(firsts)
        guessed = self.guessed and self.guessed._replace(training=self.guessed.training[firsts])
        X, y = self.X[firsts], self.y[firsts]
        merged = Merged(np.bincount(sets), np.bincount(sets, self.weights).astype(float))
        return self._replace(X=X, y=y, weights=weights, units=units, guessed=guessed, merged=merged)


@runtime_checkable
class LabelledData(Protocol):
    """Rows, of which some have a class or an amount."""

    @property
    def table(self) -> Table:
        """What people see of the rows: all columns but the target."""

    @property
    def target(self) -> Target:
        """The labels of all rows, or on a cluster of a sample that has every class."""

    @property
    def units(self) -> Units:
        """Of the same rows as `target`."""

    @property
    def id_column(self) -> str | None: ...

    @property
    def picked(self) -> bool:
        """Whether a strategy chose some of the labelled rows, which are then no fair sample."""

    @property
    def n_labelled(self) -> int: ...

    def for_training(self, positive: Any = None) -> Self:
        """The data, checked to have something to learn; with `positive`, it against the rest."""

    def features(self, choices: ColumnChoices, scale: Scale = "auto") -> Features:
        """`encode` of all rows."""

    def encoded(self, choices: ColumnChoices) -> Self:
        """The data with its `features`, for later models and folds to share."""

    def with_copies(self, features: Features, /) -> Self:
        """The data with folds that do not part the copies of a row."""

    def training_set(self, choices: ColumnChoices) -> TrainingSet:
        """Encode from all rows, weigh blocks by the labels, and scale the labelled rows."""

    def covered(self) -> tuple[Indices, NDArray[Any], Indices]:
        """The labelled rows, their `y`, and the rows that batches list without a label."""

    def split(self, folds: Folds) -> Iterator[tuple["LabelledData", "LabelledData"]]:
        """For each fold, the data without its rows, and the data with only their labels."""

    def map_labelled(self, function: Callable[[Table, NDArray[Any]], Result]) -> Iterator[Result]:
        """`function(rows, y)` for parts of the labelled rows. It must pickle."""


def reference_rows(n_rows: int, values_a_row: float) -> Indices:
    """Which of the labelled rows a model keeps."""
    size = min(n_rows, _KEPT_ROWS, max(2, int(_KEPT_VALUES / max(values_a_row, 1))))
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
