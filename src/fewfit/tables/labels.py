"""A target column: as labels, which are kept as written and checked for slips, or as amounts."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fewfit.common.labels import MAX_CLASSES, UNLABELLED
from fewfit.common.messages import InputError, listing, notify, parameter
from fewfit.tables.cells import distinct
from fewfit.tables.columns import announce, example, read_cells
from fewfit.tables.spelling import PLAIN_NUMBER, canonical
from fewfit.tables.table import Table

_NEARLY_ALL = 0.7
_MANY_VALUES = 200
_WHOLE_NUMBER = re.compile(r"\+?(0|-?[1-9]\d*)([.,]00?|\.0{4,}(e\+00)?)?")


class Labels(NamedTuple):
    """Each row's position in `classes`, or `UNLABELLED`."""

    codes: Any
    classes: list[str]

    @property
    def rows(self) -> Any:
        """The labelled rows."""
        return np.flatnonzero(self.codes != UNLABELLED)

    def renamed(self, names: Sequence[str], classes: list[str] | None = None) -> "Labels":
        """With each class called by its entry in `names`. "" takes the label away.

        Names that programs write for one value, as 1 and 1.0, are one class, under the shortest.
        """
        if classes is None:
            longest_first = sorted(set(names) - {""}, key=lambda name: (-len(name), name))
            classes = _in_order({_value_of(name): name for name in longest_first}.values())
        exact = {name: code for code, name in enumerate(classes)}
        equal = {_value_of(name): code for name, code in exact.items()}
        codes = [exact.get(name, equal.get(_value_of(name), UNLABELLED)) for name in names]
        return Labels(np.array([*codes, UNLABELLED], np.int32)[self.codes], classes)

    def against_the_rest(self, positive: str) -> "Labels":
        """Two classes, of which `positive` is the second."""
        negative = f"not {positive}"
        names = [name if name == positive else negative for name in self.classes]
        return self.renamed(names, [negative, positive])


def tidy_label(text: str) -> str:
    """A label without the spaces around it. A question mark is no label, as in ARFF."""
    text = unicodedata.normalize("NFC", text.strip())
    return "" if text == "?" else text


def _value_of(label: str) -> str:
    """One spelling for 1, +1 and 1.0; 1.5 and 1,5; True and TRUE. Not for 01 or 1.10."""
    if whole := _WHOLE_NUMBER.fullmatch(label):
        return whole[1]
    if re.fullmatch(r"-?\d+,\d\d?", label):
        return label.replace(",", ".")
    return label.lower() if label.lower() in ("true", "false") else label


def label_key(label: str) -> str:
    """The same for labels that a slip of the hand or a spreadsheet could turn into each other."""
    return canonical(_value_of(label.strip()).rstrip(".") or label).replace(" ", "")


def match_class(name: str, classes: Sequence[str]) -> str | None:
    """The class that `name` is, or else the only one that it could be a slip for."""
    if name in classes:
        return name
    alike = [known for known in classes if label_key(known) == label_key(name)]
    return alike[0] if len(alike) == 1 else None


def read_labels(cells: pa.ChunkedArray, column: str) -> Labels:
    texts, positions = distinct(cells)
    if len(texts) > 10 * MAX_CLASSES:
        refuse_non_classes(texts[:_MANY_VALUES].to_pylist(), len(texts), len(cells), column)
    written = texts.to_pylist()
    names = [tidy_label(text) for text in written]
    spellings = defaultdict(list)
    for name, text in zip(names, written, strict=True):
        spellings[name].append(text)
    for name, forms in spellings.items():
        if name and len({unicodedata.normalize("NFC", form) for form in forms}) > 1:
            notify(f"Labels {listing(forms)} differ only in spaces, and count as {name!r}.")
    return Labels(positions, written).renamed(names)


def read_amounts(table: Table, name: str) -> Any:
    """Column `name` as float64, by the table's spelling, with NaN where a row has no amount.

    A cell that is no number is announced. A column of nothing but such cells is refused.
    """
    reading = read_cells(table, name, "number")
    if len(reading.unread) > reading.n_read:
        raise InputError(
            f"Column {name!r} does not hold amounts: it has "
            f"{example(table, name, reading.unread[0])}; "
            f"for classes, pass {parameter('task', 'classification')}."
        )
    announce(table, name, reading, "number")
    return reading.values.astype(np.float64)


def refuse_non_classes(sample: Sequence[str], count: int, n_rows: int, column: str) -> None:
    """Refuse `count` different labels on `n_rows` rows if they are a measure or an ID."""
    cure = "give the column of classes as the target"
    numbers = [float(name) for name in sample if PLAIN_NUMBER.fullmatch(name)]
    is_fractional = len(numbers) >= 0.9 * len(sample) and any(value % 1 for value in numbers)
    if is_fractional and (count > 50 or count > max(5, _NEARLY_ALL * n_rows)):
        raise InputError(
            f"Column {column!r} is continuous ({count:,} different numbers), "
            f"so it has no classes; bin it, predict the amount with `fewfit fit` or AutoRegressor, "
            f"or {cure}."
        )
    if count >= _MANY_VALUES and count > _NEARLY_ALL * n_rows:
        raise InputError(
            f"Column {column!r} has {count:,} values in {n_rows:,} rows, nearly all distinct, "
            f"so they are not classes; {cure}."
        )
    if count > MAX_CLASSES:
        raise InputError(
            f"Column {column!r} has {count:,} classes and the limit is {MAX_CLASSES:,}; "
            f"merge some, or {cure}."
        )


def _in_order(names: Iterable[str]) -> list[str]:
    """Numbers by value, then words."""
    return sorted(
        names,
        key=lambda name: (0, float(name), name) if PLAIN_NUMBER.fullmatch(name) else (1, 0, name),
    )
