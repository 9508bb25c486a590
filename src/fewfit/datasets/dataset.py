"""A table in memory, together with all that is known of its labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import InputError, listing, parameter
from fewfit.common.progress import report
from fewfit.compute.scaling import sampled_rows
from fewfit.datasets import joining
from fewfit.datasets.fingerprints import Fingerprints
from fewfit.datasets.folds import Folds
from fewfit.datasets.protocol import Result, Task, TrainingSet, reference_rows
from fewfit.features import Transform
from fewfit.tables import Batch, Labels, Table, match_class

PART_ROWS = 16_384  # predicted at a time: enough to keep threads busy, and little memory


@dataclass(frozen=True, eq=False)
class Dataset:
    """`LabelledData` in memory.

    For regression, `amounts` has each row's value, and `labels` one class: the rows that have one.
    """

    table: Table  # what people see: the file without its target column
    inputs: Table  # the part of it that a model may use
    labels: Labels
    listed: NDArray[np.bool_]  # the rows that a batch lists, with a label or without
    is_picked: NDArray[np.bool_]  # the labelled rows that a strategy chose
    target: str = "label"
    has_target: bool = True  # whether the file itself has that column
    id_column: str | None = None
    amounts: Floats | None = None
    weights: Floats | None = None
    class_values: NDArray[Any] | None = None  # the classes, where Python gave them
    encoding: tuple[Transform, Matrix] | None = None  # see `encoded`

    @classmethod
    def of(
        cls,
        table: Table,
        target: str = "label",
        id_column: str | None = None,
        task: Task | None = "classification",
    ) -> Self:
        """A file's rows, and the labels in its target column. With no `task`, they decide it."""
        if not len(table):
            raise InputError(f"{table.name} has no rows below its header; export it again.")
        is_position = target.lstrip("-").isdecimal()
        column = table.require(target, "--target") if is_position else table.find(target)
        labels, amounts = joining.read_target(table, column, task)
        id_column = id_column and table.require(id_column, "--id")
        return cls(
            table=table.without([column]),
            inputs=table.without([column, id_column]),
            labels=labels,
            listed=np.zeros(len(table), bool),
            is_picked=np.zeros(len(table), bool),
            target=column or target,
            has_target=column is not None,
            id_column=id_column,
            amounts=amounts,
        )

    def with_batches(
        self, batches: Sequence[Batch], numbers: Any = None, task: Task | None = "classification"
    ) -> Self:
        """With the labels of `batches` added, and all checked. A sample's rows have `numbers`.

        With no `task`, labels that turn out to be amounts are read as such.
        """
        listed, is_picked = self.listed.copy(), self.is_picked.copy()
        for batch in batches:
            listed[batch.rows] = True
            is_picked[batch.rows] |= np.array(list(map(bool, batch.labels)), bool) & batch.picked
        known = joining.Known(self.labels, self.amounts, self.target, self.table)
        labels, amounts = joining.joined(known, batches, numbers, task)
        return replace(self, labels=labels, amounts=amounts, listed=listed, is_picked=is_picked)

    def encoded(self, transform: Transform) -> Self:
        return replace(self, encoding=(transform, self.pool(transform)))

    def labelled_only_at(self, rows: Indices) -> Self:
        """The same rows, with the labels of all others taken away."""
        codes = np.full(len(self.labels.codes), UNLABELLED, np.int32)
        codes[rows] = self.labels.codes[rows]
        return replace(self, labels=self.labels._replace(codes=codes))

    def take(self, rows: Indices) -> Self:
        """These rows alone."""
        table = self.table.take(rows)
        return replace(
            self,
            table=table,
            inputs=table.without(set(table.columns) - set(self.inputs.columns)),
            labels=self.labels._replace(codes=self.labels.codes[rows]),
            listed=self.listed[rows],
            is_picked=self.is_picked[rows],
            amounts=None if self.amounts is None else self.amounts[rows],
            weights=None if self.weights is None else self.weights[rows],
            encoding=None,
        )

    @property
    def task(self) -> Task:
        return "classification" if self.amounts is None else "regression"

    @property
    def classes(self) -> list[str]:
        return self.labels.classes

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(self.classes, object) if self.class_values is None else self.class_values

    @property
    def picked(self) -> bool:
        return bool(self.is_picked[self.labels.rows].any())

    @property
    def n_labelled(self) -> int:
        return len(self.labels.rows)

    def y(self, rows: Indices) -> NDArray[Any]:
        """The amounts of labelled rows, or their positions in `classes`."""
        return self.labels.codes[rows] if self.amounts is None else self.amounts[rows]

    def written_labels(self) -> dict[int, str]:
        """The labels as text, by row."""
        rows = self.labels.rows
        values = self.y(rows).tolist()
        spell = self.classes.__getitem__ if self.amounts is None else "{:.10g}".format
        return dict(zip(rows.tolist(), map(spell, values), strict=True))

    def covered(self) -> tuple[Indices, NDArray[Any], Indices]:
        rows = self.labels.rows
        return rows, self.y(rows), np.flatnonzero(self.listed & (self.labels.codes == UNLABELLED))

    def require_labels(self) -> Labels:
        """The labels, of which there must be some."""
        if self.n_labelled:
            return self.labels
        if self.has_target or self.listed.any() or not self.table.columns:
            raise InputError(
                f"No row of {self.table.name} has a label; fill in column {self.target!r} of a "
                "batch from `fewfit pick`, and give it after the data."
            )
        raise InputError(
            f"{self.table.name} has no column {self.target!r}; give a filled-in batch, or give "
            f"--target one of: {listing(self.table.columns)}."
        )

    def for_training(self, positive: Any = None) -> Self:
        labels = self.require_labels()
        if self.amounts is not None:
            if self.n_labelled == 1:
                raise InputError("A model of amounts needs more than one sample; label more rows.")
            return self
        if np.ptp(codes := labels.codes[labels.rows]) == 0:
            raise InputError(
                f"Every labelled row is of one class, {labels.classes[codes[0]]!r}, and a "
                "classifier needs two classes; label more rows."
            )
        if positive is None:
            return self
        if (name := match_class(str(positive), labels.classes)) is None:
            raise InputError(
                f"No row is labelled {positive!r}; give {parameter('positive')} one of: "
                f"{listing(labels.classes)}."
            )
        return replace(self, labels=labels.against_the_rest(name), class_values=None)

    def pool(self, transform: Transform, measured: Indices | None = None) -> Matrix:
        rows, y = self.labels.rows, self.labels.codes
        if self.amounts is not None:  # a fold's data keeps the amounts that it must not see
            y = np.full(len(y), np.nan)
            y[rows] = self.amounts[rows]
        return transform.fit_encode(self.inputs, y, measured)

    def training_set(self, transform: Transform) -> TrainingSet:
        report("Encoding", 0)
        transform, features = self.encoding or (transform, self.pool(transform))
        pool = transform.scale_in_place(features[sampled_rows(features.shape[0])])
        rows = self.labels.rows
        X = features if len(rows) == features.shape[0] else features[rows]
        fingerprints = Fingerprints.of(X)
        is_shared = X is features and (self.encoding is not None or self.inputs.matrix is not None)
        X = transform.scaler_.apply(X) if is_shared else transform.scale_in_place(X)
        reference = X[reference_rows(len(rows), X.size / len(rows))].astype(np.float32, copy=False)
        weights = None if self.weights is None else self.weights[rows]
        return TrainingSet(transform, X, self.y(rows), weights, pool, reference, fingerprints)

    def split(self, folds: Folds) -> Iterator[tuple[Self, Self]]:
        rows, codes = self.labels.rows, self.labels.codes
        folds.check(self.classes, np.bincount(codes[rows], minlength=len(self.classes)))
        unlabelled = np.flatnonzero(codes == UNLABELLED)
        is_tested = folds.tested(self.is_picked, rows)
        for training, test in folds.of(rows, codes[rows]):
            if not len(test := test[is_tested[test]]):
                continue
            if self.amounts is None and np.ptp(codes[training]) == 0:
                raise InputError(
                    f"A fold would train only on {self.classes[codes[training[0]]]!r}, since the "
                    f"other classes come later or in one group; lower {parameter('folds')}, or "
                    "split by another column."
                )
            if self.encoding:
                yield self.labelled_only_at(training), self.labelled_only_at(test)
            else:
                yield self.take(np.union1d(training, unlabelled)), self.take(test)

    def map_labelled(self, function: Callable[[Table, NDArray[Any]], Result]) -> Iterator[Result]:
        rows = self.labels.rows
        table = self.inputs if len(rows) == len(self.inputs) else self.inputs.take(rows)
        for part in table.parts(PART_ROWS):
            yield function(part, self.y(rows[part.first_row : part.first_row + len(part)]))
            report("Predicting", part.first_row + len(part), len(rows))
