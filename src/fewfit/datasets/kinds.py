"""Whether labels are classes or amounts, and whether classes can be what the user meant."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse, stats

from fewfit.common.arrays import Floats, Indices
from fewfit.common.messages import InputError, collecting_notices, listing, notify
from fewfit.compute.scaling import sampled_rows
from fewfit.datasets.target import Classes
from fewfit.features import encode
from fewfit.tables import Spelling, Table, as_table, is_text
from fewfit.tables.columns import read_cells
from fewfit.tables.labels import label_key, refuse_non_classes
from fewfit.tables.spelling import MISSING, has_codes

# Scales such as ratings and grades have at most this many steps, whole or not.
_MOST_WHOLE_STEPS, _MOST_FRACTIONAL_STEPS = 20, 12
FEWEST_AMOUNTS = 5
_MOSTLY = 0.7
# Up to this many class codes, a few labels may miss most of them.
_FEW_CODES = 150
_DENSE = 2 / 3
_FALSE_ORDER = 1e-3  # the chance that some feature seems to follow codes that have no order


def holds_amounts(
    labels: Any, name: str | None = None, inputs: Table | None = None, rows: Indices | None = None
) -> bool:
    """Whether labels are amounts and not classes. Give a table and a column, or the values.

    They are if they are mostly numbers that `are_amounts`. Categoricals and codes such as 007 are
    classes. The labels may belong to these `rows` of `inputs`.
    """
    if name is None:
        labels, name = as_table(pd.Series(labels).to_frame("target")), "target"
    cells = labels.cells[name]
    if pa.types.is_dictionary(cells.type) or has_codes(cells):
        return False
    # Whichever mark 1,234 is read with, the count of different numbers is the same.
    spelling = Spelling(labels.spelling.decimal or ".")
    reading = read_cells(Table(labels.cells, spelling=spelling), name, "number")
    numbers = reading.values[is_read := ~np.isnan(reading.values)]
    if len(numbers) <= _MOSTLY * (len(numbers) + len(reading.unread)):
        return False
    return are_amounts(numbers, inputs, None if rows is None else rows[is_read])


def are_amounts(numbers: Any, inputs: Table | None = None, rows: Indices | None = None) -> bool:
    """Whether numbers have many different values, or mostly different ones, and are no codes.

    Codes have no order. So numbers that could be codes are amounts if a column follows them.
    """
    values, counts = np.unique(numbers, return_counts=True)
    is_whole = not np.any(values % 1)
    many = len(values) > (_MOST_WHOLE_STEPS if is_whole else _MOST_FRACTIONAL_STEPS)
    if not (many or len(values) >= max(FEWEST_AMOUNTS, _MOSTLY * len(numbers))):
        return False
    if not (is_whole and _could_be_codes(values, counts)):
        return True
    return inputs is not None and rows is not None and _is_followed(numbers, inputs, rows)


def _could_be_codes(values: Floats, counts: Indices) -> bool:
    """Whether sorted whole numbers could be drawn from classes numbered from 0 or 1."""
    n_rows, n_codes = counts.sum(), values[-1] + 1
    # The first of n even draws from K codes lies past 4K/n with a chance of e⁻⁴.
    starts_at_one = -1 <= values[0] <= 1 + 4 * n_codes / n_rows
    is_complete = len(values) >= 0.95 * n_codes and n_rows >= 2 * n_codes
    # Even draws would show this many different codes, and uneven classes not far fewer.
    is_dense = len(values) >= _DENSE * n_codes * -np.expm1(-n_rows / max(n_codes, 1))
    fills_range = is_complete or (is_dense and n_codes <= _FEW_CODES)
    # A measure is rare at both of its ends.
    fifth = max(1, len(values) // 5)
    has_tails = max(counts[:fifth].mean(), counts[-fifth:].mean()) < 0.4 * counts.mean()
    return bool(starts_at_one and fills_range and not has_tails)


def _is_followed(numbers: Floats, inputs: Table, rows: Indices) -> bool:
    """Whether some feature's mean or spread rises or falls with the value, beyond chance."""
    if sparse.issparse(inputs.matrix):
        return False
    try:
        with collecting_notices():  # of all rows, so that a counter is known for an ID
            features = encode(inputs, scale=False).matrix
    except InputError:
        return False
    some = sampled_rows(len(rows))
    frame = pd.DataFrame(features[rows[some]], dtype=float)
    moments = pd.concat([frame, (frame - frame.mean()) ** 2], axis=1, ignore_index=True)
    means = moments.groupby(numbers[some]).mean()
    means = means.loc[:, means.nunique() > 1]
    if means.empty:
        return False
    chances = stats.pearsonr(means.to_numpy(), means.index.to_numpy()[:, None], axis=0).pvalue
    return bool(chances.min() * len(chances) < _FALSE_ORDER)


def check_classes(target: Classes, inputs: Table, is_certain: bool = False) -> None:
    """Refuse labels that are no classes, and announce those that may not be meant as such."""
    classes, rows = target.classes, target.rows
    if not is_certain:
        refuse_non_classes(classes, len(classes), len(rows), target.name)
        _warn_of_gap_classes(classes, inputs)
    if not is_certain and len(classes) > _MOST_WHOLE_STEPS:
        written = Table(pa.table({"y": pa.array(classes, pa.string()).take(target.y[rows])}))
        if holds_amounts(written, "y"):
            notify(
                f"Column {target.name!r} has {len(classes):,} different numbers in {len(rows):,} "
                "rows, and looks like an amount, but each number counts as a class; "
                "to predict an amount, use `fewfit fit --task regression` or AutoRegressor."
            )
    spellings = defaultdict(list)
    for name in classes:
        spellings[label_key(name)].append(name)
    for names in spellings.values():
        if len(names) > 1:
            notify(
                f"Labels {listing(names)} differ only in case, spaces or spelling, but count as "
                "separate classes; write them alike if they are one."
            )


def _warn_of_gap_classes(classes: list[str], table: Table) -> None:
    """Announce a class that stands for no value elsewhere: in another column, or by custom."""
    cure = "if such rows have no label, leave it empty: in Python, None or NaN."
    if len(classes) > 2 and [name for name in classes if name.startswith("-")] == ["-1"]:
        notify(f"The label -1 counts as a class, though it often marks a row with none; {cure}")
    for name in classes:
        columns = table.columns if name.casefold() in MISSING else []
        for column in (column for column in columns if is_text(table.cells[column])):
            if pc.any(pc.equal(pc.utf8_trim_whitespace(table.cells[column]), name)).as_py():
                notify(
                    f"The label {name!r} counts as a class, but in column {column!r} it marks a "
                    f"gap; {cure}"
                )
                break
