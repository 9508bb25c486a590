"""A folder with all that is known of its labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
from distributed import Client
from numpy.typing import NDArray

from fewfit.cluster.features import Features, FolderSource
from fewfit.cluster.folder import Folder, with_decimal_mark
from fewfit.cluster.labeller import FoldSide, Labeller
from fewfit.cluster.sampling import sample_with_witnesses, without_gaps
from fewfit.cluster.table import FolderTable, check_listed
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.messages import InputError, collecting_notices
from fewfit.compute import partitions
from fewfit.compute.partitions import Part
from fewfit.compute.scaling import sampled_rows
from fewfit.datasets import Dataset, Fingerprints, Folds, Task, TrainingSet
from fewfit.datasets.fingerprints import smallest_hashes
from fewfit.datasets.protocol import Result, reference_rows
from fewfit.features import Transform
from fewfit.label_files import Source, is_store
from fewfit.tables import Batch, Table
from fewfit.workflow import DataOptions
from fewfit.workflow.files import read_label_file


@dataclass(frozen=True, eq=False)
class FolderDataset:
    """`LabelledData` in the partitions of a folder. Columns and labels are checked on a sample."""

    table: FolderTable
    sample: Dataset
    sample_rows: Indices
    labeller: Labeller
    unseen: Indices | None = None  # rows of the sample that the transform must not be fitted to
    encoding: tuple[Transform, Matrix] | None = None  # see `encoded`; with a sample's features

    @classmethod
    def open(
        cls, folder: Folder, client: Client, label_files: Sequence[Path], options: DataOptions
    ) -> tuple[Self, dict[str, Any]]:
        """The folder with the labels of its target column and of LABELS; and the chosen columns."""
        table = FolderTable.of(folder, client)
        with collecting_notices():
            first = replace(options, task="classification").dataset(table.take([0]))
        table = table.without([first.target])
        batches = _batches(label_files, replace(first, table=table))
        listed = np.unique(np.concatenate([[], *(batch.rows for batch in batches)])).astype(int)
        check_listed(len(listed), folder)
        wanted = np.union1d(sampled_rows(len(table)), listed)
        rows, cells = sample_with_witnesses(client, folder, wanted, first.target)
        batches = [batch._replace(rows=np.searchsorted(rows, batch.rows)) for batch in batches]
        sample = options.dataset(cells).with_batches(batches, rows, options.task)
        y = sample.labels.codes if sample.amounts is None else sample.amounts
        labeller = Labeller(
            sample.target if sample.has_target else None,
            sample.classes if sample.amounts is None else None,
            rows[sample.listed],
            y[sample.listed],
        )
        table = replace(table, folder=with_decimal_mark(folder, cells))
        return cls(table, sample, rows, labeller), options.chosen_columns(cells, sample)

    @property
    def target(self) -> str:
        return self.sample.target

    @property
    def id_column(self) -> str | None:
        return self.sample.id_column

    @property
    def task(self) -> Task:
        return self.sample.task

    @property
    def classes(self) -> list[str]:
        return self.sample.classes

    @property
    def classes_(self) -> NDArray[Any]:
        return self.sample.classes_

    @property
    def picked(self) -> bool:
        return self.sample.picked

    @property
    def n_labelled(self) -> int:
        return int(self._counts.sum())

    def for_training(self, positive: Any = None) -> Self:
        sample = self.sample.for_training(positive)
        if positive is None:
            return self
        labeller = self.labeller._replace(positive=sample.classes[1])
        return replace(self, sample=sample, labeller=labeller)

    def encoded(self, transform: Transform) -> Self:
        return replace(self, encoding=(transform, self._fit(transform)))

    def pool(self, transform: Transform) -> FolderSource:
        sample, folder = self._fit(transform), self.table.folder
        sizes = np.diff(folder.starts)[:, None]
        return FolderSource(self.table.client, Features(folder, transform), sizes, sample)

    def training_set(self, transform: Transform) -> TrainingSet:
        transform, sample = self.encoding or (transform, self._fit(transform))
        features = Features(self.table.folder, transform, labeller=self.labeller)
        kept = reference_rows(self.n_labelled, sample.shape[1])
        unscaled = FolderSource(self.table.client, features, self._counts)
        hashes, rows = zip(*unscaled.scan(partial(_hashes_and_rows, kept), "Encoding"), strict=True)
        source = FolderSource(self.table.client, features._replace(scaled=True), self._counts)
        pool, reference = map(transform.scaler_.apply, (sample, np.concatenate(rows)))
        fingerprints = Fingerprints.of_parts(hashes)
        return TrainingSet(transform, source, None, None, pool, reference, fingerprints)

    def covered(self) -> tuple[Indices, NDArray[Any], Indices]:
        partitions.check_covered(self.n_labelled, self.table.folder.width)
        found = self._each_labelled(partial(_labelled_rows, self.labeller), "Reading labels")
        rows, y = zip((self.sample_rows[:0], self.labeller.values[:0]), *found, strict=True)
        return np.concatenate(rows), np.concatenate(y), self.sample_rows[self.sample.covered()[2]]

    def split(self, folds: Folds) -> Iterator[tuple[Self, Self]]:
        counts = self._counts
        folds.check(self.classes, counts.sum(axis=0))
        before = (np.cumsum(counts.T) - counts.T.ravel()).reshape(counts.T.shape).T
        for repeat, fold in product(range(folds.repeats), range(folds.n_folds)):
            side = partial(FoldSide, before, folds.n_folds, (folds.seed, repeat), fold)
            training, test = (
                self.labeller._replace(side=side(is_test)) for is_test in (False, True)
            )
            unseen = self._each_labelled(partial(_among, test, self.sample_rows), "Splitting")
            yield (
                replace(self, labeller=training, unseen=np.concatenate(list(unseen))),
                replace(self, labeller=test),
            )

    def map_labelled(self, function: Callable[[Table, NDArray[Any]], Result]) -> Iterator[Result]:
        apply = partial(_apply, function, self.labeller)
        holders = np.flatnonzero(self._counts.any(axis=1)).tolist()
        return self.table.folder.each(self.table.client, apply, "Predicting", holders)

    def _fit(self, transform: Transform) -> Matrix:
        """Fit the transform to the sample, and give the features of its randomly drawn rows."""
        seen = np.flatnonzero(
            ~np.isin(self.sample_rows, [] if self.unseen is None else self.unseen)
        )
        sample, rows = self.sample.take(seen), self.sample_rows[seen]
        chosen = (*transform.keep, *(transform.types or ()))
        sample = replace(sample, inputs=without_gaps(sample.inputs, rows, chosen))
        drawn = np.flatnonzero(np.isin(rows, sampled_rows(len(self.table))))
        return sample.pool(transform, drawn)[drawn]

    def _each_labelled(
        self, function: Callable[[Folder, int], Result], stage: str
    ) -> Iterator[Result]:
        return self.table.folder.each(self.table.client, function, stage, self._may_have_labels)

    @cached_property
    def _may_have_labels(self) -> list[int]:
        """The partitions to look in. If the target column has any label, the sample shows that."""
        folder, sample = self.table.folder, self.sample
        if sample.has_target and sample.n_labelled:
            return list(range(len(folder.pieces)))
        return partitions.holders(folder.starts, self.sample_rows[sample.labels.rows])

    @cached_property
    def _counts(self) -> Indices:
        """The labelled rows of each partition and class."""
        counts = np.zeros((len(self.table.folder.pieces), len(self.classes)), np.int64)
        count = partial(_count, self.labeller, len(self.classes))
        for number, own in zip(
            self._may_have_labels, self._each_labelled(count, "Counting labels"), strict=True
        ):
            counts[number] = own
        return counts


def _batches(paths: Sequence[Path], dataset: Dataset) -> list[Batch]:
    if stores := [path for path in paths if is_store(path)]:
        raise InputError(
            f"{stores[0].name} is the label store of one file; with --scheduler, give batches."
        )
    return [read_label_file(path, Source(dataset, dataset.table)) for path in paths]


def _count(labeller: Labeller, n_classes: int, folder: Folder, number: int) -> Indices:
    return np.bincount(labeller.read(folder, number).codes, minlength=n_classes)


def _labelled_rows(labeller: Labeller, folder: Folder, number: int) -> tuple[Indices, NDArray[Any]]:
    rows, _, y = labeller.read(folder, number)
    return folder.starts[number] + rows, y


def _among(labeller: Labeller, rows: Indices, folder: Folder, number: int) -> Indices:
    """Those of `rows` that are in this partition and get a label."""
    return np.intersect1d(rows, _labelled_rows(labeller, folder, number)[0])


def _hashes_and_rows(kept: Indices, part: Part) -> tuple[Any, Matrix]:
    features = part.features(np.arange(part.n))
    return smallest_hashes(features), features[partitions.within(kept, part.first, part.n)]


def _apply(
    function: Callable[[Table, NDArray[Any]], Result],
    labeller: Labeller,
    folder: Folder,
    number: int,
) -> Result:
    rows, _, y = labeller.read(folder, number)
    return function(folder.read(number).take(rows), y)
