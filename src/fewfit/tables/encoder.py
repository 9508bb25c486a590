"""Tables to feature matrices."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin

from fewfit.common.checks import check_fitted
from fewfit.common.messages import InputError, collecting_notices, listing, notify, parameter
from fewfit.compute.threads import ThreadPool, workers
from fewfit.tables.columns import Column
from fewfit.tables.inference import FREE_TEXT, IDENTIFIER, KINDS, NOT_PLAIN, infer_column
from fewfit.tables.numbers import decimal_mark
from fewfit.tables.table import Table, as_table

_BLOCK_ROWS = 8_192
_BLOCK_CELLS = 1 << 21


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a DataFrame into float32 features, as the commands do.

    Numbers, booleans and dates give one feature each, and a second that marks missing cells if
    there were any. A date also gives its weekday, weekend, month and hour, where these vary.
    Categories are one-hot encoded; of many, only those that the labels can teach something about,
    with one feature for how common a row's category is. Columns that are constant, free text or
    like an ID are left out. `transform` finds its columns by name and ignores others.

    Parameters
    ----------
    keep : names of columns to use even if they look like an ID or like free text.
    types : the kind of some columns, as in `{"postcode": "category"}`: "number", "category",
        "date" or "boolean". These columns are kept too.
    n_labelled : how many of the rows have a label; by default, all.

    Attributes
    ----------
    columns_ : what was made of each column, with its `name`, `kind` and a `note`.
    """

    def __init__(
        self,
        keep: Sequence[str] = (),
        types: Mapping[str, str] | None = None,
        n_labelled: int | None = None,
    ) -> None:
        self.keep = keep
        self.types = types
        self.n_labelled = n_labelled

    def fit(self, X: Any, y: Any = None) -> Self:
        """Work out what each column is."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform`, reading each cell once."""
        features = self.fit_cells(table := as_table(X))
        report_left_out(self.columns_, table, has_features=bool(self._used))
        return features

    def fit_cells(self, table: Table) -> Any:
        """The features, if any, with no word of the columns that another encoder may yet use."""
        if not len(table):
            raise InputError(f"There are no rows in {table.name}.")
        kinds = _stated_kinds(table, self.types or {})
        kept = [self.keep] if isinstance(self.keep, str) else self.keep
        keep = {*kinds, *(table.require(name, parameter("keep")) for name in kept)}

        def infer(name: str) -> tuple[Column, Any]:
            return infer_column(table, name, kinds.get(name), name in keep, self.n_labelled)

        with _workers_for(table) as threads:
            inferred = _by_column(threads, infer, table.columns)
            self.columns_ = [column for column, _ in inferred]
            self.feature_names_in_ = np.array(table.columns, object)
            self.n_features_in_ = len(table.columns)
            parsed = [cells for _, cells in inferred if cells is not None]
            return self._features(parsed, len(table), threads)

    def transform(self, X: Any) -> Any:
        """The features, one row for each row of X."""
        check_fitted(self, "columns_")
        table = self._with_foreign_mark(self._with_absent_keys(as_table(X)))
        names = table.needed([column.name for column in self._used])
        with _workers_for(table) as threads:
            pairs = zip(self._used, names, strict=True)
            parsed = _by_column(threads, lambda pair: pair[0].parse(table, pair[1]), pairs)
            return self._features(parsed, len(table), threads)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Names such as `age`, `age is missing` and `city=paris`."""
        check_fitted(self, "columns_")
        return np.array([name for column in self._used for name in column.features], object)

    @property
    def _used(self) -> list[Column]:
        return [column for column in self.columns_ if column.kind != "left out"]

    def _with_absent_keys(self, table: Table) -> Table:
        """Records with a gap for each key that they all lack, unless it may be misspelt."""
        absent = [c for c in self._used if table.are_records and table.find(c.name) is None]
        if not absent or not table.columns:
            return table
        has_strange_key = set(table.columns) - {table.find(c.name) for c in self.columns_}
        if has_strange_key and not all(column.may_be_missing for column in absent):
            return table
        names = [column.name for column in absent]
        notify(f"Rows of {table.name} have no {listing(names)}, which counts as missing.")
        gaps = [pa.nulls(len(table), pa.string())] * len(names)
        return replace(table, cells=pa.table(table.cells.columns + gaps, table.columns + names))

    def _with_foreign_mark(self, table: Table) -> Table:
        """The table with the decimal mark of its file, unless training's columns showed it too."""
        spelling = table.spelling
        others = {c.name for c in self._used if c.decimal not in (None, spelling.decimal)}
        if spelling.stated or not (spelling.decimal and others):
            return table
        unlike = table.without(table.find(c.name) for c in self.columns_ if c.name not in others)
        is_foreign = decimal_mark(unlike.cells) == (spelling.decimal, False)
        return table if is_foreign else replace(table, spelling=replace(spelling, decimal=None))

    def _features(self, parsed: list[Any], n_rows: int, threads: ThreadPool) -> Any:
        """Columns side by side, transposed a block at a time so that it happens in cache."""
        columns = self._used
        edges = [0, *accumulate(column.n_features for column in columns)]
        X = np.empty((n_rows, edges[-1]), np.float32)

        def fill(start: int, stop: int) -> None:
            block = np.zeros((edges[-1], stop - start), np.float32)
            for column, cells, low, high in zip(columns, parsed, edges, edges[1:], strict=False):
                column.write(cells[start:stop], block[low:high])
            X[start:stop] = block.T

        # An odd length keeps the block's rows out of each other's cache sets.
        length = min(_BLOCK_ROWS, max(1_000, _BLOCK_CELLS // (edges[-1] or 1))) + 17
        threads.spans(fill, n_rows, length)
        return X


def _workers_for(table: Table) -> AbstractContextManager[ThreadPool]:
    """On short columns the time goes to Python, where threads only wait for each other."""
    return workers(-1 if len(table) > _BLOCK_ROWS else None)


def _by_column(
    threads: ThreadPool, work: Callable[[Any], Any], columns: Iterable[Any]
) -> list[Any]:
    """`work` for each column, with its notices given in the columns' order, by this thread."""

    if threads.size == 1:
        return list(map(work, columns))

    def quietly(column: Any) -> tuple[Any, list[str]]:
        with collecting_notices() as notices:
            return work(column), notices

    outcomes = threads.map(quietly, columns)
    for message in (message for _, notices in outcomes for message in notices):
        notify(message)
    return [result for result, _ in outcomes]


def _stated_kinds(table: Table, types: Any) -> dict[str, str]:
    """The kinds that the user gave, checked, under the table's own names."""
    if not isinstance(types, Mapping):
        example = parameter("types", {"postcode": "category"})
        raise InputError(f"Give each column's kind under its name, as in {example}.")
    for name, kind in types.items():
        if kind not in KINDS:
            raise InputError(
                f"Column {name!r} cannot be of kind {kind!r}; "
                f"give {parameter('types')} one of: {listing(KINDS)}."
            )
    return {table.require(name, parameter("types")): kind for name, kind in types.items()}


def report_left_out(columns: list[Column], table: Table, has_features: bool) -> None:
    left_out = [column for column in columns if column.kind == "left out"]
    if not has_features:
        texts = [column.name for column in left_out if column.note == FREE_TEXT]
        reasons = listing(f"{column.name}: {column.note}" for column in left_out)
        cure = f"use one anyway with {parameter('keep')}"
        if texts:
            cure = f"embed the text with {parameter('text', texts[:1])}"
        raise InputError(f"No column of {table.name} can serve as a feature ({reasons}); {cure}.")
    if odd := [column.name for column in left_out if column.note == NOT_PLAIN]:
        notify(
            f"Left out, as their cells are neither single values nor equally long lists of "
            f"numbers: {listing(odd)}. Confirm with {parameter('ignore')}."
        )
    if guessed := [column.name for column in left_out if column.note in (FREE_TEXT, IDENTIFIER)]:
        notify(
            f"Left out as IDs or free text: {listing(guessed)}. "
            f"Confirm with {parameter('ignore')}, or overrule with {parameter('keep')}."
        )
