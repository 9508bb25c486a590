"""A model's answers on labelled rows, beside the truth."""

from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices
from fewfit.datasets import LabelledData
from fewfit.scores import Outcomes
from fewfit.tables import Table

# Past so many values (128 MB), scores that need each row's answer come from a sample of the rows.
_KEPT_VALUES = 1 << 24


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
