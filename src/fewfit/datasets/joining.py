"""The labels of a table's target column and of batches, joined into one label for each row."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fewfit.common.messages import listing, notify
from fewfit.datasets.kinds import check_classes, holds_amounts
from fewfit.datasets.target import Amounts, Classes, Target, Task
from fewfit.tables import Batch, ReadOptions, Spelling, Table, spelling_of

Disputes = dict[int, list[str]]  # the labels that each row was given, DATA's first


def joined(
    target: Target,
    batches: Sequence[Batch],
    inputs: Table,
    task: Task | None,
    name_row: Callable[[int], str],
) -> tuple[Target, Disputes]:
    """The target with the batches' labels, and the rows on which labels disagree.

    Batches overrule the table, and among batches the consensus counts. An audit has the last word.
    With no `task`, the labels decide it.
    """
    stated = {batch.task for batch in batches if any(batch.labels)}
    are_classes = "classification" in stated
    if isinstance(target, Classes) and task is None and stated and not are_classes:
        target = _as_amounts(target, batches, inputs, "regression" in stated) or target
    for amend in filter(None, (batch.amend for batch in batches)):
        target = amend(target)
    votes, corrections = _votes(target, batches, inputs)
    labels_by_row: dict[int, Any] = {}
    disputes: Disputes = {}
    rows = np.array(list(votes), np.int64)
    rows = rows[target.is_labelled[rows]]
    own = dict(zip(rows.tolist(), target.values(rows).tolist(), strict=True))
    for row, cast in votes.items():
        given = [own[row], *cast] if row in own else cast
        if all(target.agree(given[0], label) for label in given[1:]):
            labels_by_row[row] = given[0]
        elif row not in corrections:
            labels_by_row[row], disputes[row] = target.consensus(cast), list(map(str, given))
    target = target.relabelled(labels_by_row | corrections)
    _announce(disputes, target, inputs.name, name_row)
    if isinstance(target, Classes):
        check_classes(target, inputs, are_classes)
    return target, disputes


def _as_amounts(
    target: Classes, batches: Sequence[Batch], inputs: Table, is_certain: bool
) -> Amounts | None:
    """The table's labels as amounts, if they and those of the batches are such."""
    own = pa.array(target.classes, pa.string()).take(target.y[target.rows])
    others = pa.array([label or None for batch in batches for label in batch.labels], pa.string())
    rows = np.concatenate([target.rows, *(batch.rows for batch in batches)]).astype(np.int64)
    labels = _column(target.name, pa.chunked_array([own, others]), inputs.name, inputs)
    if not (is_certain or holds_amounts(labels, target.name, inputs, rows)):
        return None
    y = np.full(len(target.y), np.nan)
    y[target.rows] = Amounts.read(_column(target.name, own, inputs.name, inputs), target.name).y
    return Amounts(target.name, y)


def _votes(
    target: Target, batches: Sequence[Batch], table: Table
) -> tuple[dict[int, list[Any]], dict[int, Any]]:
    """The labels that ordinary batches give each row, and the last that an audit gives it."""
    votes, corrections = defaultdict(list), {}
    for batch in batches:
        labels: list[Any] = [label or None for label in batch.labels]
        if isinstance(target, Amounts) and batch.task == "regression":
            labels = [label and float(label) for label in labels]
        elif isinstance(target, Amounts):
            amounts = target.read(_column(target.name, labels, batch.name, table), target.name).y
            labels = np.where(np.isnan(amounts), np.array(None), amounts).tolist()
        if batch.corrects:
            notify(f"{batch.name} is an audit, so its labels overrule any others of its rows.")
        for row, label in zip(np.asarray(batch.rows).tolist(), labels, strict=True):
            if batch.corrects:
                corrections[row] = label
            elif label is not None:
                votes[row].append(label)
    return votes, corrections


def _column(column: str, labels: Any, name: str, table: Table) -> Table:
    """Labels as a table. A batch may have been saved with another decimal mark than the data."""
    cells = pa.table({column: labels}, pa.schema({column: pa.string()}))
    spelling = Spelling(spelling_of(cells, ReadOptions()).decimal or table.spelling.decimal)
    return Table(cells, name, spelling=spelling)


def _announce(
    disputes: Disputes, target: Target, name: str, name_row: Callable[[int], str]
) -> None:
    if not disputes:
        return
    row, tied = min(disputes), np.count_nonzero(~target.is_labelled[list(disputes)])
    rule = "the majority counts" if isinstance(target, Classes) else "the mean counts"
    notify(
        f"Labels disagree on {len(disputes):,} {'row' if len(disputes) == 1 else 'rows'}, as on "
        f"{name_row(row)} ({listing(disputes[row])}). "
        f"LABELS overrule {name}, and among LABELS {rule}"
        + (f"; a tie leaves {tied:,} with no label." if tied else ".")
    )
