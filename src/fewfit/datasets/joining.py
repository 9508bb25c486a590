"""The labels of a table's target column and of batches, joined into one label for each row."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import InputError, notify
from fewfit.datasets.protocol import Task
from fewfit.tables import (
    Batch,
    Labels,
    ReadOptions,
    Table,
    holds_amounts,
    read_amounts,
    read_labels,
    spelling_of,
)
from fewfit.tables.labels import (
    label_key,
    refuse_non_classes,
    warn_of_amounts,
    warn_of_gap_classes,
    warn_of_look_alikes,
)
from fewfit.tables.table import Spelling


class Known(NamedTuple):
    """The labels that `table` has in its column `target`."""

    labels: Labels
    amounts: Floats | None
    target: str
    table: Table


def amount_labels(amounts: Floats) -> Labels:
    """Amounts as one class, which has the rows with a value."""
    return Labels(np.where(np.isnan(amounts), UNLABELLED, 0).astype(np.int32), ["amount"])


def read_target(
    table: Table, column: str | None, task: Task | None
) -> tuple[Labels, Floats | None]:
    """A column's classes, or its amounts. With no `task`, the cells decide which."""
    if task == "regression" or (task is None and column and holds_amounts(table, column)):
        amounts = read_amounts(table, column) if column else np.full(len(table), np.nan)
        return amount_labels(amounts), amounts
    if column is None:
        return Labels(np.full(len(table), UNLABELLED, np.int32), []), None
    return read_labels(table.cells[column], column), None


def joined(
    known: Known, batches: Sequence[Batch], numbers: Indices | None, task: Task | None
) -> tuple[Labels, Floats | None]:
    """The known labels with those of the batches. A sample's rows have `numbers` in the data.

    Sources must agree on a row, except that a batch of corrections overrules the others.
    """
    if known.amounts is not None:
        amounts = _joined_amounts(known, known.amounts, batches, numbers)
        return amount_labels(amounts), amounts
    for amend in filter(None, (batch.amend for batch in batches)):
        known = known._replace(labels=amend(known.labels))
    labels = _joined_classes(known, batches, numbers)
    if any(batch.are_classes and any(batch.labels) for batch in batches):
        warn_of_look_alikes(labels.classes)
        return labels, None
    if task is None and any(any(batch.labels) for batch in batches):
        written = _column(known, [labels.classes[code] for code in labels.codes[labels.rows]])
        if holds_amounts(written, known.target):
            amounts = np.full(len(labels.codes), np.nan)
            amounts[labels.rows] = read_amounts(written, known.target)
            return amount_labels(amounts), amounts
    refuse_non_classes(labels.classes, len(labels.classes), len(labels.rows), known.target)
    warn_of_look_alikes(labels.classes)
    warn_of_gap_classes(labels.classes, known.table)
    warn_of_amounts(labels, known.target)
    return labels, None


def _joined_classes(known: Known, batches: Sequence[Batch], numbers: Indices | None) -> Labels:
    code_of = {name: code for code, name in enumerate(known.labels.classes)}
    values = [
        [code_of.setdefault(label, len(code_of)) if label else UNLABELLED for label in batch.labels]
        for batch in batches
    ]
    names, codes = [*code_of, ""], known.labels.codes.copy()
    keys = list(map(label_key, names))
    sources: dict[int, str] = {}
    for batch, row, code in _entries(batches, values):
        if batch.corrects or codes[row] == UNLABELLED:
            codes[row], sources[row] = code, batch.name
        elif code != UNLABELLED and keys[code] != keys[codes[row]]:
            pair = (
                (names[codes[row]], sources.get(row, known.table.name)),
                (names[code], batch.name),
            )
            raise _disagreement(row, numbers, *pair)
    in_use = np.isin(np.arange(len(names)), codes)
    used = [name if is_used else "" for name, is_used in zip(names, in_use, strict=True)]
    return Labels(codes, names).renamed(used)


def _joined_amounts(
    known: Known, amounts: Floats, batches: Sequence[Batch], numbers: Indices | None
) -> Floats:
    values = [read_amounts(_column(known, b.labels, b.name), known.target) for b in batches]
    amounts = amounts.copy()
    sources: dict[int, str] = {}
    for batch, row, value in _entries(batches, values):
        if batch.corrects or np.isnan(amounts[row]):
            amounts[row], sources[row] = value, batch.name
        elif not (np.isnan(value) or np.isclose(value, amounts[row], rtol=1e-6, atol=0)):
            first = f"{amounts[row]:g}", sources.get(row, known.table.name)
            raise _disagreement(row, numbers, first, (f"{value:g}", batch.name))
    return amounts


def _entries(batches: Sequence[Batch], values: list[Any]) -> Iterator[tuple[Batch, int, Any]]:
    """Each batch's rows with their values, corrections last."""
    for batch, own in sorted(zip(batches, values, strict=True), key=lambda pair: pair[0].corrects):
        if batch.corrects:
            notify(f"{batch.name} is an audit, so its labels overrule any others of its rows.")
        for row, value in zip(np.asarray(batch.rows).tolist(), own, strict=True):
            yield batch, row, value


def _column(known: Known, labels: Sequence[str], name: str | None = None) -> Table:
    """Labels as a column. A batch may have been saved with another decimal mark than the data."""
    cells = pa.table({known.target: pa.array([label or None for label in labels], pa.string())})
    spelling = Spelling(spelling_of(cells, ReadOptions()).decimal or known.table.spelling.decimal)
    return Table(cells, name or known.table.name, spelling=spelling)


def _disagreement(
    row: int, numbers: Indices | None, first: tuple[str, str], second: tuple[str, str]
) -> InputError:
    return InputError(
        f"Row {row if numbers is None else numbers[row]} is {first[0]!r} in {first[1]} but "
        f"{second[0]!r} in {second[1]}; make them agree, or blank one."
    )
