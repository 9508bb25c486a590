"""A model's answers on labelled rows, beside the truth."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.datasets import LabelledData
from fewfit.tables import Table

# Past so many values (128 MB), scores that need each row's answer come from a sample of the rows.
_KEPT_VALUES = 1 << 24


@dataclass(frozen=True, eq=False)
class Outcomes:
    """For each row, the true and the predicted class code or amount.

    `detail` has a column for each class's probability, or the two ends of each 90% interval.
    `counts` is the confusion matrix of all rows, even where the arrays hold only a sample.
    """

    truth: NDArray[Any]
    predicted: NDArray[Any]
    detail: Floats | None = None
    counts: Indices | None = None  # None for amounts
    hashes: NDArray[np.uint64] | None = None  # of the rows' features

    @classmethod
    def joined(cls, parts: Iterable["Outcomes"]) -> "Outcomes":
        parts = list(parts)

        def each(name: str, join: Any = np.concatenate) -> Any:
            values = [getattr(part, name) for part in parts]
            return None if values[0] is None else join(values)

        return cls(
            each("truth"), each("predicted"), each("detail"), each("counts", sum), each("hashes")
        )

    def counted(self, n_classes: int | None) -> Self:
        """With `counts` made from the arrays, unless they hold amounts."""
        if n_classes is None:
            return self
        cells = np.bincount(self.truth * n_classes + self.predicted, minlength=n_classes**2)
        return replace(self, counts=cells.reshape(n_classes, n_classes))

    def at(self, rows: Any) -> Self:
        """These rows of the arrays, with `counts` unchanged."""
        detail, hashes = (None if a is None else a[rows] for a in (self.detail, self.hashes))
        return replace(
            self,
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            detail=detail,
            hashes=hashes,
        )

    @property
    def n_classes(self) -> int | None:
        return None if self.counts is None else len(self.counts)


class Predictor(Protocol):
    """A model as scoring sees it."""

    @property
    def classes(self) -> list[str] | None:
        """None for a model of amounts."""

    def fitted(self, data: LabelledData) -> "Predictor":
        """A fresh copy, fitted to the data."""

    def answer(self, table: Table) -> Outcomes:
        """Its answers for these rows, with no truth yet."""


def outcomes_of(
    predictor: Predictor,
    data: LabelledData,
    classes: list[str] | None,
    codes: Indices | None = None,
) -> Outcomes:
    """The answers for all labelled rows, in terms of `classes`.

    `codes` has the position there of each of the data's classes, where those are others.
    """
    share = _KEPT_VALUES / (data.n_labelled * (3 + len(classes or "12")))
    return Outcomes.joined(data.map_labelled(partial(_part, predictor, classes, codes, share)))


def _part(
    predictor: Predictor,
    classes: list[str] | None,
    codes: Indices | None,
    share: float,
    table: Table,
    y: NDArray[Any],
) -> Outcomes:
    outcomes = replace(predictor.answer(table), truth=y if codes is None else codes[y])
    if classes is not None:
        places = np.array([classes.index(name) for name in predictor.classes or ()])
        detail = None if outcomes.detail is None else np.zeros((len(y), len(classes)))
        if detail is not None:
            detail[:, places] = outcomes.detail
        outcomes = replace(outcomes, predicted=places[outcomes.predicted], detail=detail)
        outcomes = outcomes.counted(len(classes))
    if share >= 1:
        return outcomes
    return outcomes.at(np.random.default_rng(table.first_row).random(len(y)) < share)
