"""A model's answers on labelled rows, beside the truth."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Outcomes:
    """For each row, the true and the predicted class code or amount.

    `detail` has a column for each class's probability, or the two ends of each 90% interval.
    `counts[i, j]` rows of class i were predicted as j, of all rows even if the arrays are a sample.
    """

    truth: NDArray[Any]
    predicted: NDArray[Any]
    detail: Floats | None = None
    counts: Any = None  # None for amounts
    weights: Floats | None = None
    units: Indices | None = None  # rows of one unit are not independent evidence
    hashes: NDArray[np.uint64] | None = None  # of the rows' features

    @classmethod
    def joined(cls, parts: Iterable["Outcomes"]) -> Self:
        parts = list(parts)

        def each(name: str) -> Any:
            join: Any = sum if name == "counts" else np.concatenate
            values = [getattr(part, name) for part in parts]
            return None if values[0] is None else join(values)

        return cls(*(each(field.name) for field in fields(cls)))

    @classmethod
    def of_stretches(cls, parts: Iterable["Outcomes"]) -> Self:
        """`joined`, with each part as one unit."""
        return cls.joined(replace(p, units=np.full(len(p.truth), at)) for at, p in enumerate(parts))

    def counted(self, n_classes: int | None) -> Self:
        """With `counts` made from the arrays, unless they hold amounts."""
        if n_classes is None:
            return self
        cells = np.bincount(self.truth * n_classes + self.predicted, self.weights, n_classes**2)
        return replace(self, counts=cells.reshape(n_classes, n_classes))

    def at(self, rows: Any) -> Self:
        """These rows of the arrays, with `counts` unchanged."""
        arrays = vars(self).items()
        return replace(self, **{k: a[rows] for k, a in arrays if a is not None and k != "counts"})

    @property
    def n_classes(self) -> int | None:
        return None if self.counts is None else len(self.counts)

    @property
    def n_units(self) -> int:
        return len(self.truth if self.units is None else np.unique(self.units))

    def mean(self, values: NDArray[Any]) -> float:
        """Of a value for each row."""
        return float(np.average(values, weights=self.weights))
