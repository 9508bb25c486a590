"""Predictions as CSV, written a part of the table at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.common.progress import report
from fewfit.models.model import TableModel
from fewfit.tables import PREDICTION, ROW, Table, csv_output, inert, own_name

PART_ROWS = 16_384


def write_predictions(
    model: TableModel,
    tables: Iterable[Table],
    path: Path | None,
    id_column: str | None = None,
    probabilities: bool = False,
) -> int:
    """Write a line for each row of `tables`, the parts of one file, and return how many."""
    written = 0
    with csv_output(path) as writer:
        for position, table in enumerate(tables):
            ids = _id_column(model, table, id_column)
            header = [ROW, *([own_name(ids, (ROW, PREDICTION))] if ids else []), PREDICTION]
            header += [f"p({name})" for name in model.classes] if probabilities else []
            pending = [inert(header)] if position == 0 else []
            for part in table.parts(PART_ROWS):
                lines = zip(*_columns(model, part, ids, probabilities), strict=True)
                # The header waits for the first predictions, so a refusal prints nothing.
                writer.writerows([*pending, *lines])
                pending = []
                written += len(part)
                report("Predicting", written)
            writer.writerows(pending)
    return written


def _id_column(model: TableModel, table: Table, asked: str | None) -> str | None:
    if asked is not None:
        return table.require(asked, "--id")
    return model.id_column and table.find(model.id_column)


def _columns(model: TableModel, part: Table, ids: str | None, probabilities: bool) -> list[Any]:
    columns: list[Any] = [range(part.first_row, part.first_row + len(part))]
    if ids:
        columns.append(inert(part.text(ids).fill_null("").to_pylist()))
    X = model.transform(part)
    columns.append(np.array(inert(model.classes), object)[model.classifier.predict(X)])
    if probabilities:
        columns += [[f"{p:.6g}" for p in ps] for ps in model.classifier.predict_proba(X).T.tolist()]
    return columns
