"""A table together with all that is known of its labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import listing
from fewfit.tables.batches import Batch
from fewfit.tables.encoder import MatrixEncoder, TableEncoder
from fewfit.tables.labels import (
    Labels,
    label_key,
    match_class,
    read_labels,
    refuse_non_classes,
    warn_of_look_alikes,
)
from fewfit.tables.table import Table


@dataclass(frozen=True, eq=False)
class Dataset:
    """What every command works on."""

    table: Table  # what people see: the file without its target column
    inputs: Table  # the part of it that gives the features
    encoder: Any  # unfitted; turns `inputs` into features
    labels: Labels
    listed: Any  # for each row, whether a batch lists it, with a label or without
    target: str
    has_target: bool  # whether the file itself has that column
    id_column: str | None = None
    picked: bool = False  # whether some labels are on picked rows

    @classmethod
    def of(
        cls,
        table: Table,
        target: str = "label",
        id_column: str | None = None,
        ignore: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> "Dataset":
        """The data set of a table, with the labels in its target column if it has one."""
        if not len(table):
            raise ValueError(f"{table.name} has no rows below its header; export it again.")
        is_position = target.lstrip("-").isdecimal()
        column = table.require(target, "--target") if is_position else table.find(target)
        labels = Labels(np.full(len(table), UNLABELLED, np.int32), [])
        if column is not None:
            labels = read_labels(table.cells[column], column)
        id_column = id_column and table.require(id_column, "--id")
        ignored = [table.require(name, "--ignore") for name in ignore]
        kept = tuple(table.require(name, "--keep") for name in keep)
        return cls(
            table=table.without([column]),
            inputs=table.without([column, id_column, *ignored]),
            encoder=TableEncoder(kept) if table.matrix is None else MatrixEncoder(),
            labels=labels,
            listed=np.zeros(len(table), bool),
            target=column or target,
            has_target=column is not None,
            id_column=id_column,
        )

    def with_batches(self, batches: Sequence[Batch], numbers: Any = None) -> "Dataset":
        """With the labels of `batches` added, and all checked. A sample's rows have `numbers`."""
        names = list(self.labels.classes)
        code_of = {name: code for code, name in enumerate(names)}
        codes, listed = self.labels.codes.copy(), self.listed.copy()
        sources: dict[int, str] = {}
        for batch in batches:
            listed[batch.rows] = True
            for row, label in zip(np.asarray(batch.rows).tolist(), batch.labels, strict=True):
                if not label:
                    continue
                if codes[row] == UNLABELLED:
                    if label not in code_of:
                        code_of[label] = len(names)
                        names.append(label)
                    codes[row], sources[row] = code_of[label], batch.name
                elif label_key(known := names[codes[row]]) != label_key(label):
                    number = row if numbers is None else numbers[row]
                    raise ValueError(
                        f"Row {number} is {known!r} in {sources.get(row, self.table.name)} but "
                        f"{label!r} in {batch.name}; make them agree, or blank one."
                    )
        labels = Labels(codes, names).renamed(names)
        refuse_non_classes(names, len(names), len(labels.rows), self.target)
        warn_of_look_alikes(labels.classes)
        picked = any(batch.picked and any(batch.labels) for batch in batches)
        return replace(self, labels=labels, listed=listed, picked=self.picked or picked)

    @property
    def n_labelled(self) -> int:
        return len(self.labels.rows)

    def covered(self) -> tuple[Any, Any, Any]:
        """The labelled rows, their codes, and the rows that batches list without a label."""
        codes, rows = self.labels.codes, self.labels.rows
        return rows, codes[rows], np.flatnonzero(self.listed & (codes == UNLABELLED))

    def require_labels(self) -> Labels:
        """The labels, of which there must be some."""
        if len(self.labels.classes):
            return self.labels
        if self.has_target or self.listed.any() or not self.table.columns:
            raise ValueError(
                f"No row of {self.table.name} has a label; fill in column {self.target!r} of a "
                "batch from `fewfit pick`, and give it after the data."
            )
        raise ValueError(
            f"{self.table.name} has no column {self.target!r}; give a filled-in batch, or give "
            f"--target one of: {listing(self.table.columns)}."
        )

    def training_labels(self, positive: str | None = None) -> Labels:
        """At least two classes, or with `positive` that class and the rest."""
        labels = self.require_labels()
        if len(labels.classes) == 1:
            raise ValueError(
                f"Every labelled row is {labels.classes[0]!r}, and a classifier needs two "
                "classes; label more rows."
            )
        if positive is None:
            return labels
        name = match_class(positive, labels.classes)
        if name is None:
            raise ValueError(
                f"No row is labelled {positive!r}; give --positive one of: "
                f"{listing(labels.classes)}."
            )
        return labels.against_the_rest(name)

    def features(self) -> Any:
        """The unscaled features of all rows."""
        return self.encoder.fit_transform(self.inputs)
