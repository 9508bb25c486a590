"""A table in memory, together with all that is known of its labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.messages import InputError, listing, parameter
from fewfit.common.progress import report
from fewfit.compute.copies import copies_of
from fewfit.compute.scaling import Scale
from fewfit.datasets.fingerprints import Fingerprints
from fewfit.datasets.folds import Folds
from fewfit.datasets.guesses import Guesses
from fewfit.datasets.joining import Disputes, joined
from fewfit.datasets.kinds import holds_amounts
from fewfit.datasets.protocol import GuessedRows, Result, TrainingSet, reference_rows
from fewfit.datasets.target import KINDS, Target, Task
from fewfit.datasets.units import Units
from fewfit.features import ColumnChoices, Features, Transform, encode
from fewfit.features.shares import WEIGHING_ROWS, weighed
from fewfit.tables import Batch, Table

PART_ROWS = 16_384  # predicted at a time: enough to keep threads busy, and little memory
_SHARED_GUESSES = 0.85  # of the rows, at least


@dataclass(frozen=True, eq=False)
class Dataset:
    """`LabelledData` in memory."""

    table: Table  # what people see: the file without its target column
    inputs: Table  # the part of it that a model may use; after `encoded`, as `Features`
    target: Target
    listed: NDArray[np.bool_]  # the rows that a batch lists, with a label or without
    is_picked: NDArray[np.bool_]  # the labelled rows that a strategy chose
    units: Units
    has_target: bool = True  # whether the file itself has that column
    id_column: str | None = None
    weights: Floats | None = None
    disputed: Disputes = field(default_factory=dict)
    guesses: Guesses | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        target: str = "label",
        id_column: str | None = None,
        task: Task | None = "classification",
        guesses: str | None = None,
    ) -> Self:
        """A file's rows, and the labels in its target column. With no `task`, they decide it."""
        if not len(table):
            raise InputError(f"{table.name} has no rows below its header; export it again.")
        is_position = target.lstrip("-").isdecimal()
        column = table.require(target, "--target") if is_position else table.find(target)
        id_column = id_column and table.require(id_column, "--id")
        guessed = None if guesses is None else Guesses.of(guesses, table)
        if guessed and guessed.column == column:
            raise InputError(
                f"Column {column!r} cannot hold both the labels and the guesses; give --target the "
                "column of true labels, which need not exist yet."
            )
        inputs = table.without([column, id_column])
        if task is None and column and holds_amounts(table, column, inputs, np.arange(len(table))):
            task = "regression"
        kind = KINDS[task or "classification"]
        return cls(
            table=table.without([column]),
            inputs=inputs,
            target=kind.read(table, column) if column else kind.unlabelled(target, len(table)),
            listed=np.zeros(len(table), bool),
            is_picked=np.zeros(len(table), bool),
            units=Units(np.arange(len(table))),
            has_target=column is not None,
            id_column=id_column,
            guesses=guessed,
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

        def name_row(row: int) -> str:
            if self.id_column in self.table.columns:  # for images, the file
                return (
                    f"{self.id_column} {self.table.take([row]).text(self.id_column)[0].as_py()!r}"
                )
            return f"row {row if numbers is None else numbers[row]}"

        target, disputed = joined(self.target, batches, self.inputs, task, name_row)
        if task is None and self.guesses:
            target = self.guesses.kind_for(target)
        guesses = self.guesses and self.guesses.renamed([r for b in batches for r in b.renames])
        joint = replace(self, target=target, listed=listed, is_picked=is_picked)
        return replace(joint, disputed=disputed, guesses=guesses)

    def features(self, choices: ColumnChoices, scale: Scale = "auto") -> Features:
        """The guesses are none of them. Nor is the column of groups, unless the choices name it."""
        choices = self.guesses.hidden_by(choices, self.inputs) if self.guesses else choices
        if (name := self.units.group_column) in self.inputs.columns:
            options = ("keep", "types", "text")
            if not any(name in choices.columns(option, self.inputs) for option in options):
                choices = choices.without([name])
        return encode(self.inputs, choices, self.n_labelled, scale)

    def encoded(self, choices: ColumnChoices) -> Self:
        features = self.features(choices)
        return replace(self, inputs=features).with_copies(features)

    def with_copies(self, rows: Features | Matrix) -> Self:
        """With the copies among the labelled rows made units, unless that has been done."""
        X: Matrix = rows.matrix if isinstance(rows, Features) else rows
        columns = rows.transform.feature_columns if isinstance(rows, Features) else None
        if self.guesses and self.guesses.copies is None:
            guesses = replace(self.guesses, copies=copies_of(X, None, columns))
            return replace(self, guesses=guesses).with_copies(rows)
        if self.units.copies is not None or not len(labelled := self.target.rows):
            return self
        X = X if len(labelled) == X.shape[0] else X[labelled]
        originals = labelled[copies_of(X, self.target.y[labelled], columns)]
        return replace(self, units=self.units.with_copies(labelled, originals))

    def labelled_only_at(self, rows: Indices) -> Self:
        """The same rows, with the labels of all others taken away."""
        return replace(self, target=self.target.only_at(rows))

    def take(self, rows: Indices) -> Self:
        """These rows alone."""
        return replace(
            self,
            table=self.table.take(rows),
            inputs=self.inputs.take(rows),
            target=self.target.take(rows),
            listed=self.listed[rows],
            is_picked=self.is_picked[rows],
            units=self.units.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            disputed={},
            guesses=self.guesses and self.guesses.take(rows),
        )

    @property
    def picked(self) -> bool:
        return bool(self.is_picked[self.target.rows].any())

    @property
    def n_labelled(self) -> int:
        return len(self.target.rows)

    def written_labels(self) -> dict[int, str]:
        """The labels as text, by row."""
        rows = self.target.rows
        return dict(zip(rows.tolist(), self.target.written(rows), strict=True))

    def covered(self) -> tuple[Indices, NDArray[Any], Indices]:
        target = self.target
        return target.rows, target.y[target.rows], np.flatnonzero(self.listed & ~target.is_labelled)

    def require_labels(self) -> None:
        if self.n_labelled:
            return
        if self.has_target or self.listed.any() or not self.table.columns:
            raise InputError(
                f"No row of {self.table.name} has a label; fill in column {self.target.name!r} of "
                "a batch from `fewfit pick`, and give it after the data."
            )
        raise InputError(
            f"{self.table.name} has no column {self.target.name!r}; give a filled-in batch, or "
            f"give --target one of: {listing(self.table.columns)}."
        )

    def for_training(self, positive: Any = None) -> Self:
        if self.guesses:
            guesses, target = self.guesses.for_training(self.target, positive)
            return replace(self, target=target, guesses=guesses)
        self.require_labels()
        return replace(self, target=self.target.for_training(positive))

    def training_set(self, choices: ColumnChoices) -> TrainingSet:
        report("Encoding", 0)
        features, rows = self.features(choices), self.target.rows
        data = self.with_copies(features)
        units, guessed = data.units.take(rows), None
        transform = weighed_by(target := self.target.for_estimator(), features)
        pool = transform.scale_in_place(features.sample())
        X = features.matrix if len(rows) == len(features) else features.matrix[rows]
        fingerprints = Fingerprints.of(X)
        is_shared = X is features.matrix and (self.inputs.matrix is not None or data.guesses)
        X = seen = transform.scaler_.apply(X) if is_shared else transform.scale_in_place(X)
        if data.guesses:  # the model learns from all rows
            guessed, seen = GuessedRows(data.guesses, features.matrix, rows), pool
        kept = reference_rows(seen.shape[0], seen.size / seen.shape[0])
        reference = seen[kept].astype(np.float32, copy=False)
        y, weights = target.y[rows], None if self.weights is None else self.weights[rows]
        parts = transform, X, y, weights, pool, reference, fingerprints, target
        return TrainingSet(*parts, self.picked, units, guessed)

    def split(self, folds: Folds) -> Iterator[tuple[Self, Self]]:
        rows, strata, classes = self.target.rows, self.target.strata, self.target.classes
        folds.check(classes, np.bincount(strata[rows], minlength=len(classes)))
        unlabelled = np.flatnonzero(~self.target.is_labelled)
        is_tested, shared = folds.tested(self.is_picked, rows), self.unguessed_at(rows)
        # Where few rows have labels, no fold gets their guesses, and all share a model of the rest.
        is_shared = shared.guesses and shared.guesses.is_usable.mean() > _SHARED_GUESSES
        for training, test in folds.of(rows, strata, self.units):
            if not len(test := test[is_tested[test]]):
                continue
            if classes and np.ptp(strata[training]) == 0:
                raise InputError(
                    f"A fold would train only on {classes[strata[training[0]]]!r}, since the "
                    f"other classes come later or in one group; lower {parameter('folds')}, or "
                    "split by another column."
                )
            rest = shared if is_shared else self.unguessed_at(test)
            if isinstance(self.inputs, Features) and not self.units.is_ordered:
                yield rest.labelled_only_at(training), self.labelled_only_at(test)
            else:
                yield rest.take(np.union1d(training, unlabelled)), self.take(test)

    def unguessed_at(self, rows: Indices) -> Self:
        """With no guess to learn from in the units of these rows, nor in any later row."""
        if not self.guesses:
            return self
        ids, times = self.units.ids, self.units.times
        is_later = False if times is None else times >= times[rows].min()
        return replace(self, guesses=self.guesses.without(np.isin(ids, ids[rows]) | is_later))

    def map_labelled(self, function: Callable[[Table, NDArray[Any]], Result]) -> Iterator[Result]:
        rows = self.target.rows
        table = self.inputs if len(rows) == len(self.inputs) else self.inputs.take(rows)
        for part in table.parts(PART_ROWS):
            yield function(part, self.target.y[rows[part.first_row : part.first_row + len(part)]])
            report("Predicting", part.first_row + len(part), len(rows))


def weighed_by(target: Target, features: Features) -> Transform:
    """The features' transform, with the shares that the labels give to blocks beside others."""
    if (
        sparse.issparse(features.matrix)
        or not len(target.rows)
        or not np.ptp(features.transform.scaler_.blocks_)
    ):
        return features.transform
    return weighed(features, *target.sample(WEIGHING_ROWS))
