"""A model's answers on labelled rows, beside the truth."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices
from fewfit.common.messages import collecting_notices
from fewfit.common.progress import report
from fewfit.datasets import Dataset, Folds, LabelledData
from fewfit.scores import Outcomes
from fewfit.tables import Table

# Past so many values (128 MB), scores that need each row's answer come from a sample of the rows.
_KEPT_VALUES = 1 << 24


class Predictor(Protocol):
    """A model as scoring sees it."""

    @property
    def model(self) -> Any: ...

    @property
    def classes(self) -> list[str] | None:
        """None for a model of amounts."""

    def fitted(self, data: LabelledData) -> "Predictor":
        """A fresh copy, fitted to the data."""

    def answer(self, table: Table) -> Outcomes:
        """Its answers for these rows, with no truth yet."""


class Fold(NamedTuple):
    test: LabelledData
    outcomes: Outcomes  # of its labelled rows, in their order
    train_seconds: float
    predict_seconds: float
    model: Any


def out_of_fold(
    predictor: Predictor, data: LabelledData, folds: Folds, kept_values: float = _KEPT_VALUES
) -> Iterator[Fold]:
    """Each fold's answers from a copy that did not see it: for `fit`, `cv` and `audit` alike."""
    for done, (training, test) in enumerate(data.split(folds)):
        report("Folds", done, folds.n_folds * folds.repeats)
        with collecting_notices():
            start = time.perf_counter()
            fitted = predictor.fitted(training)
            trained = time.perf_counter()
            outcomes = outcomes_of(fitted, test, data.target.classes or None, None, kept_values)
        yield Fold(test, outcomes, trained - start, time.perf_counter() - trained, fitted.model)


def outcomes_of(
    predictor: Predictor,
    data: LabelledData,
    classes: list[str] | None,
    codes: Indices | None = None,
    kept_values: float = _KEPT_VALUES,
) -> Outcomes:
    """The answers for all labelled rows, in terms of `classes`.

    `codes` has the position there of each of the data's classes, where those are others.
    """
    share = kept_values / (data.n_labelled * (3 + len(classes or "12")))
    units = data.units.ids[data.target.rows] if isinstance(data, Dataset) else None
    part = partial(_part, predictor, classes, codes, units, share)
    return Outcomes.joined(data.map_labelled(part))


def _part(
    predictor: Predictor,
    classes: list[str] | None,
    codes: Indices | None,
    units: Indices | None,
    share: float,
    table: Table,
    y: NDArray[Any],
) -> Outcomes:
    outcomes = replace(predictor.answer(table), truth=y if codes is None else codes[y])
    if units is not None:
        outcomes = replace(outcomes, units=units[table.first_row : table.first_row + len(y)])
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
