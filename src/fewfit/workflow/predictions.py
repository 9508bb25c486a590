"""Predictions as CSV, written a part of the table at a time."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.messages import InputError, parameter
from fewfit.common.progress import report
from fewfit.datasets.dataset import PART_ROWS
from fewfit.features import Features
from fewfit.models import AutoClassifier, AutoModel
from fewfit.models.decision import check_threshold
from fewfit.tables import PREDICTION, ROW, Table, csv_output, inert, own_name
from fewfit.tables.table import name_key

GIVEN, PROBABILITY = "given", "probability"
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

    def sought(self, model: AutoClassifier) -> str | None:
        """The class of the shortlist or the threshold, if either is about one."""
        if not self.top and (self.threshold is None or model.may_abstain(self.positive)):
            return None
        return model.classes[model.positive_code(self.positive, "top" if self.top else "threshold")]

    def abstains(self, model: AutoClassifier) -> bool:
        """Whether unsure rows get no prediction."""
        return self.threshold is not None and self.sought(model) is None

    def check(self, model: AutoModel) -> None:
        """Refuse what this model cannot give."""
        if isinstance(model, AutoClassifier):
            if self.threshold is not None:
                check_threshold(self.threshold)
            if self.sought(model) is None and self.positive is not None:
                raise InputError("--positive names the class for --threshold or --top; give one.")
            return
        for option in ("threshold", "positive", "probabilities"):
            if getattr(self, option) is not None and getattr(self, option) is not False:
                raise InputError(
                    f"{parameter(option)} is for classes, and this model predicts an amount; "
                    "leave it out."
                )


class _Header(NamedTuple):
    """The output's columns: the table's `ids`, fewfit's `own`, and the table's `others`."""

    ids: list[str]
    own: list[str]
    others: list[str]

    @classmethod
    def of(cls, model: AutoModel, table: Table, wanted: Wanted) -> "_Header":
        own = [PREDICTION, *[GIVEN] * (wanted.given is not None)]
        if isinstance(model, AutoClassifier):
            own += [PROBABILITY] * wanted.abstains(model)
            own += _shown_probabilities(model, wanted).values()
        elif model.has_intervals:
            own += ["low", "high"]
        if wanted.novelty:
            own.append("novelty")
        for rank in range(1, 1 + _REASONS * wanted.explain):
            own += [f"column_{rank}", f"effect_{rank}"]
        if wanted.id_column is not None:
            ids = [table.require(wanted.id_column, "--id")]
        else:
            ids = list(filter(None, [model.id_column_ and table.find(model.id_column_)]))
        others = table.without([*ids, table.find(model.target_)]).columns if wanted.top else []
        return cls(ids, own, others)

    def line(self) -> list[str]:
        taken = [ROW, *map(name_key, self.own)]
        ids, others = ([own_name(name, taken) for name in part] for part in (self.ids, self.others))
        return inert([ROW, *ids, *self.own, *others])


def write_predictions(
    model: AutoModel, tables: Iterable[Table], path: Path | None, wanted: Wanted
) -> int:
    """Write a line for each row of `tables`, the parts of one file, and return how many."""
    wanted.check(model)
    tables = iter(tables)
    header = _Header.of(model, first := next(tables), wanted)
    parts = (part for table in chain([first], tables) for part in table.parts(PART_ROWS))
    written, pending = 0, [header.line()]
    with csv_output(path) as writer:
        for lines in (_shortlist if wanted.top else _all)(model, parts, wanted, header):
            # The header waits for the first predictions, so a refusal prints nothing.
            writer.writerows([*pending, *lines])
            written, pending = written + len(lines), []
        writer.writerows(pending)
    return written


def _all(
    model: AutoModel, parts: Iterable[Table], wanted: Wanted, header: _Header
) -> Iterator[list[Any]]:
    done = 0
    for part in parts:
        features = model.transform_.encode(part)
        yield _lines(model, part, part.first_row + np.arange(len(part)), features, wanted, header)
        report("Predicting", done := done + len(part))


def _shortlist(
    model: AutoModel, parts: Iterable[Table], wanted: Wanted, header: _Header
) -> Iterator[list[Any]]:
    """The best lines of each part are merged as they come, so memory does not grow."""
    count = wanted.top or 0
    best: list[tuple[float, Any]] = []
    for part in parts:
        features = model.transform_.encode(part)
        if isinstance(model, AutoClassifier):
            leaders = model.top(features, count, wanted.positive)
        else:
            leaders = model.top(features, count)
        places = leaders.index.to_numpy()
        rows, own = part.first_row + places, features.take(places)
        lines = _lines(model, part.take(places), rows, own, wanted, header)
        best = heapq.nlargest(count, [*best, *zip(leaders, lines, strict=True)], itemgetter(0))
        report("Predicting", part.first_row + len(part))
    yield [line for _, line in best]


def _lines(
    model: AutoModel, table: Table, rows: Indices, X: Features, wanted: Wanted, header: _Header
) -> list[Any]:
    own = _classes(model, X, wanted) if isinstance(model, AutoClassifier) else _amounts(model, X)
    if wanted.given is not None:
        labels = zip(rows.tolist(), _cells(table, model.target_), strict=True)
        own[GIVEN] = inert(wanted.given.get(row, label) for row, label in labels)
    if wanted.novelty:
        own["novelty"] = _numbers(model.novelty(X), 4)
    if wanted.explain:
        for name, values in _reasons(model, X, wanted).items():
            own[name] = _numbers(values, 3) if name.startswith("effect") else inert(values)
    ids, others = ([inert(_cells(table, n)) for n in part] for part in (header.ids, header.others))
    return list(zip(rows.tolist(), *ids, *(own[name] for name in header.own), *others, strict=True))


def _reasons(model: AutoModel, X: Features, wanted: Wanted) -> Any:
    """For the answer on each line: the class that a shortlist is of, or else the predicted one."""
    if not isinstance(model, AutoClassifier):
        return model.explain(X, _REASONS)
    threshold = None if wanted.top else wanted.threshold
    return model.explain(X, _REASONS, threshold=threshold, positive=wanted.sought(model))


def _classes(model: AutoClassifier, X: Features, wanted: Wanted) -> Columns:
    spelled = dict(zip(model.classes_.tolist(), inert(model.classes), strict=True))
    predicted = model.predict(X, wanted.threshold, wanted.positive)
    columns = {PREDICTION: [spelled.get(label, "") for label in predicted.tolist()]}
    if (shown := _shown_probabilities(model, wanted)) or wanted.abstains(model):
        probabilities = model.predict_proba(X)
        if wanted.abstains(model):
            columns[PROBABILITY] = _numbers(probabilities.max(axis=1), 6)
        columns |= {name: _numbers(probabilities[:, code], 6) for code, name in shown.items()}
    return columns


def _shown_probabilities(model: AutoClassifier, wanted: Wanted) -> dict[int, str]:
    """The columns of probabilities, by their class's position."""
    shown = model.classes if wanted.probabilities else [wanted.sought(model)]
    return {code: f"p({name})" for code, name in enumerate(model.classes) if name in shown}


def _amounts(model: Any, X: Features) -> Columns:
    columns = {PREDICTION: model.predict(X)}
    if model.has_intervals:
        columns["low"], columns["high"] = model.predict_interval(X)
    return {name: _numbers(values, 10) for name, values in columns.items()}


def _cells(table: Table, name: str) -> list[str]:
    """A column's cells, which are blank if this part of the file lacks it."""
    column = table.find(name)
    return table.text(column).fill_null("").to_pylist() if column else [""] * len(table)


def _numbers(values: Floats, digits: int) -> list[str]:
    return [f"{value:.{digits}g}" if value == value else "" for value in values.tolist()]
