"""Predictions as CSV, written a part of the table at a time."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.messages import parameter
from fewfit.common.progress import report
from fewfit.datasets.dataset import PART_ROWS
from fewfit.features import Encoded
from fewfit.models import AutoClassifier, AutoModel, AutoRegressor
from fewfit.models.decision import check_threshold, positive_code
from fewfit.tables import PREDICTION, ROW, Table, csv_output, inert, own_name

GIVEN = "given"
_REASONS = 3

Columns = dict[str, Any]


class Wanted(NamedTuple):
    """What to write beside each row's number and prediction."""

    id_column: str | None = None
    probabilities: bool = False
    threshold: float | None = None
    positive: str | None = None  # the class that `threshold` and `top` are about
    top: int | None = None  # only so many rows, likeliest first, with their cells
    explain: bool = False
    novelty: bool = False
    given: Mapping[int, str] | None = None  # labels by row, to show; else the target column's

    def check(self, model: AutoModel) -> None:
        """Refuse what this model cannot give."""
        if isinstance(model, AutoClassifier):
            if self.threshold is not None:
                check_threshold(self.threshold)
            if self.threshold is not None or self.top or self.positive is not None:
                positive_code(model.classes, self.positive, "top" if self.top else "threshold")
            return
        for option in ("threshold", "positive", "probabilities"):
            if getattr(self, option) is not None and getattr(self, option) is not False:
                raise ValueError(
                    f"{parameter(option)} is for classes, and this model predicts an amount; "
                    "leave it out."
                )


def write_predictions(
    model: AutoModel, tables: Iterable[Table], path: Path | None, wanted: Wanted
) -> int:
    """Write a line for each row of `tables`, the parts of one file, and return how many."""
    wanted.check(model)
    tables = iter(tables)
    first = next(tables)
    header = _header(model, first, wanted)
    parts = (part for table in chain([first], tables) for part in table.parts(PART_ROWS))
    blocks = (
        _shortlist(model, parts, wanted, header)
        if wanted.top
        else _all(model, parts, wanted, header)
    )
    written, pending = 0, [inert(header)]
    with csv_output(path) as writer:
        for lines in blocks:
            # The header waits for the first predictions, so a refusal prints nothing.
            writer.writerows([*pending, *lines])
            written, pending = written + len(lines), []
        writer.writerows(pending)
    return written


def _all(
    model: AutoModel, parts: Iterable[Table], wanted: Wanted, header: list[str]
) -> Iterator[list[Any]]:
    done = 0
    for part in parts:
        features = Encoded(model.transform_.encode(part))
        yield _lines(model, part, part.first_row + np.arange(len(part)), features, wanted, header)
        report("Predicting", done := done + len(part))


def _shortlist(
    model: AutoModel, parts: Iterable[Table], wanted: Wanted, header: list[str]
) -> Iterator[list[Any]]:
    """The best lines of each part are merged as they come, so memory does not grow."""
    count = wanted.top or 0
    best: list[tuple[float, Any]] = []
    for part in parts:
        features = model.transform_.encode(part)
        if isinstance(model, AutoClassifier):
            leaders = model.top(Encoded(features), count, wanted.positive)
        else:
            leaders = model.top(Encoded(features), count)
        places = leaders.index.to_numpy()
        rows, own = part.first_row + places, Encoded(features[places])
        lines = _lines(model, part.take(places), rows, own, wanted, header)
        best = heapq.nlargest(
            count, [*best, *zip(leaders, lines, strict=True)], lambda pair: pair[0]
        )
        report("Predicting", part.first_row + len(part))
    yield [line for _, line in best]


def _header(model: AutoModel, table: Table, wanted: Wanted) -> list[str]:
    own = [PREDICTION, *[GIVEN] * (wanted.given is not None)]
    if isinstance(model, AutoRegressor):
        own += ["low", "high"] if model.method_ == "gp" else []
    elif wanted.probabilities:
        own += [f"p({name})" for name in model.classes]
    elif wanted.top or wanted.threshold is not None:
        own.append(f"p({model.classes[positive_code(model.classes, wanted.positive, 'top')]})")
    own += ["novelty"] * wanted.novelty
    own += [
        f"{kind}_{n + 1}" for n in range(_REASONS * wanted.explain) for kind in ("column", "effect")
    ]
    ids, others = _copied_columns(model, table, wanted)
    taken = [ROW, *(name.replace("_", "") for name in own)]
    return [ROW, *(own_name(c, taken) for c in ids), *own, *(own_name(c, taken) for c in others)]


def _copied_columns(model: AutoModel, table: Table, wanted: Wanted) -> tuple[list[str], list[str]]:
    """The table's columns that go before the prediction, and those that go after it."""
    if wanted.id_column is not None:
        ids = [table.require(wanted.id_column, "--id")]
    else:
        ids = list(filter(None, [model.id_column_ and table.find(model.id_column_)]))
    return ids, table.without([*ids, table.find(model.target_)]).columns if wanted.top else []


def _lines(
    model: AutoModel, table: Table, rows: Indices, X: Encoded, wanted: Wanted, header: list[str]
) -> list[Any]:
    columns: Columns = {ROW: rows.tolist()}
    if isinstance(model, AutoClassifier):
        columns |= _classes(model, X, wanted, header)
    elif isinstance(model, AutoRegressor):
        columns[PREDICTION] = _numbers(model.predict(X), 10)
        if "low" in header:
            columns["low"], columns["high"] = (
                _numbers(end, 10) for end in model.predict_interval(X)
            )
    if wanted.given is not None:
        own = _cells(table, table.find(model.target_))
        labels = [wanted.given.get(row, cell) for row, cell in zip(columns[ROW], own, strict=True)]
        columns[GIVEN] = inert(labels)
    if wanted.novelty:
        columns["novelty"] = _numbers(model.novelty(X), 4)
    if wanted.explain:
        for name, values in model.explain(X, _REASONS).items():
            columns[name] = _numbers(values, 3) if name.startswith("effect") else inert(values)
    filled = [
        columns.get(name) or inert(_cells(table, table.find(name) or table.find(_in_data(name))))
        for name in header
    ]
    return list(zip(*filled, strict=True))


def _classes(model: AutoClassifier, X: Encoded, wanted: Wanted, header: list[str]) -> Columns:
    spelled = dict(zip(model.classes_.tolist(), inert(model.classes), strict=True))
    predicted = model.predict(X, wanted.threshold, wanted.positive)
    columns = {PREDICTION: [spelled[label] for label in predicted.tolist()]}
    shown = {at: f"p({name})" for at, name in enumerate(model.classes) if f"p({name})" in header}
    if shown:
        probabilities = model.predict_proba(X)
        columns |= {name: _numbers(probabilities[:, at], 6) for at, name in shown.items()}
    return columns


def _in_data(name: str) -> str:
    """Undoes `own_name`."""
    return name.removesuffix(own_name(ROW).removeprefix(ROW))


def _cells(table: Table, column: str | None) -> list[str]:
    return table.text(column).fill_null("").to_pylist() if column else [""] * len(table)


def _numbers(values: Floats, digits: int) -> list[str]:
    return [f"{value:.{digits}g}" if value == value else "" for value in values.tolist()]
