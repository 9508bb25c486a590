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

from fewfit.cluster.features import FeatureReader, FolderSource
from fewfit.cluster.folder import Folder
from fewfit.cluster.labeller import FoldSide, Labeller
from fewfit.cluster.sampling import sample_with_witnesses, without_gaps
from fewfit.cluster.table import FolderTable, check_listed
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.messages import InputError, collecting_notices
from fewfit.compute import partitions
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.partitions import Part
from fewfit.compute.scaling import Scale, sampled_rows
from fewfit.datasets import Dataset, Fingerprints, Folds, LabelledData, Target, TrainingSet, Units
from fewfit.datasets.dataset import weighed_by
from fewfit.datasets.fingerprints import smallest_hashes
from fewfit.datasets.protocol import Result, reference_rows
from fewfit.features import ColumnChoices, Features, Transform, encode
from fewfit.label_files import OpenedData, is_store
from fewfit.tables import Batch, Table
from fewfit.workflow import DataOptions
from fewfit.workflow.files import read_label_file

_FEW_REPEATS = 0.005  # of the rows: too few to move a score


@dataclass(frozen=True, eq=False)
class FolderDataset:
    """`LabelledData` in the partitions of a folder. Columns and labels are checked on a sample."""

    table: FolderTable
    sample: Dataset
    sample_rows: Indices
    labeller: Labeller
    unseen: Indices | None = None  # rows of the sample that a fold tests on
    copies_by: Transform | None = None  # whose equal features mark the copies, if there are any

    @classmethod
    def open(
        cls, folder: Folder, client: Client, label_files: Sequence[Path], options: DataOptions
    ) -> tuple[Self, ColumnChoices]:
        """The folder with the labels of its target column and of LABELS; and the chosen columns."""
        table = FolderTable.of(folder, client)
        with collecting_notices():
            first = replace(options, task="classification").dataset(table.take([0]))
        table = table.without([first.target.name])
        batches = _batches(label_files, replace(first, table=table))
        listed = np.unique(np.concatenate([[], *(batch.rows for batch in batches)])).astype(int)
        check_listed(len(listed), folder)
        wanted = np.union1d(sampled_rows(len(table)), listed)
        rows, cells = sample_with_witnesses(client, folder, wanted, listed, first.target.name)
        batches = [batch._replace(rows=np.searchsorted(rows, batch.rows)) for batch in batches]
        sample = options.dataset(cells).with_batches(batches, rows, options.task)
        column = sample.target.name if sample.has_target else None
        listed = np.flatnonzero(sample.listed)
        labeller = Labeller(column, rows[listed], sample.target.take(listed))
        table = replace(table, folder=replace(folder, spelling=cells.spelling))
        return cls(table, sample, rows, labeller), options.chosen_columns(cells, sample)

    @property
    def target(self) -> Target:
        return self.sample.target

    @property
    def units(self) -> Units:
        return self.sample.units

    @property
    def id_column(self) -> str | None:
        return self.sample.id_column

    @property
    def picked(self) -> bool:
        return self.sample.picked

    @property
    def n_labelled(self) -> int:
        return int(self._counts.sum())

    def for_training(self, positive: Any = None) -> Self:
        return self._recoded(self.sample.for_training(positive).target)

    def features(self, choices: ColumnChoices, scale: Scale = "auto") -> Features:
        sample, drawn = self._encoded_sample(choices, scale)
        folder, transform = self.table.folder, sample.features(choices).transform
        sizes, reader = np.diff(folder.starts)[:, None], FeatureReader(folder, transform)
        source = FolderSource(self.table.client, reader, sizes, sample.inputs.matrix[drawn])
        return Features.of(self.table, source, transform)

    def encoded(self, choices: ColumnChoices) -> Self:
        sample = self._encoded_sample(choices)[0]
        return replace(self, sample=sample).with_copies(sample.features(choices))

    def with_copies(self, features: Features) -> Self:
        """Equal rows count as copies, unless the sample shows that they agree by chance."""
        with collecting_notices():
            own = (transform := features.transform).encode(self.sample.inputs)
        data = replace(self, sample=self.sample.with_copies(own))
        rows = self.target.rows
        n_distinct = len(distinct_rows(own.matrix[rows], self.target.strata[rows])[0])
        by_chance = len(np.unique(data.units.ids[rows])) - n_distinct
        if self._is_all_sampled or by_chance > _FEW_REPEATS * len(rows):
            return data
        has_copies = self._scanned(transform, rows[:0])[0].repeated > _FEW_REPEATS
        return replace(data, copies_by=transform if has_copies else None)

    def training_set(self, choices: ColumnChoices) -> TrainingSet:
        data = self._recoded(target := self.target.for_estimator())
        sample, drawn = data._encoded_sample(choices)
        transform = weighed_by(sample.target, features := sample.features(choices))
        kept = reference_rows(data.n_labelled, features.matrix.shape[1])
        fingerprints, rows = data._scanned(transform, kept)
        reader = FeatureReader(self.table.folder, transform, scaled=True, labeller=data.labeller)
        source = FolderSource(self.table.client, reader, data._counts)
        pool, reference = map(transform.scaler_.apply, (features.matrix[drawn], rows))
        return TrainingSet(
            transform, source, None, None, pool, reference, fingerprints, target, self.picked
        )

    def covered(self) -> tuple[Indices, NDArray[Any], Indices]:
        partitions.check_covered(self.n_labelled, self.table.folder.width)
        found = self._each_labelled(partial(_labelled_rows, self.labeller), "Reading labels")
        rows, y = zip((self.sample_rows[:0], self.target.y[:0]), *found, strict=True)
        return np.concatenate(rows), np.concatenate(y), self.sample_rows[self.sample.covered()[2]]

    def split(self, folds: Folds) -> Iterator[tuple[LabelledData, LabelledData]]:
        if self._is_all_sampled:  # the very folds of one machine
            yield from self.sample.split(folds)
            return
        counts = self._counts
        folds.check(self.target.classes, counts.sum(axis=0))
        before = (np.cumsum(counts.T) - counts.T.ravel()).reshape(counts.T.shape).T
        is_tested = folds.tested(self.sample.is_picked, self.target.rows)
        tested = replace(self.sample, is_picked=self.sample.is_picked & is_tested)
        for repeat, fold in product(range(folds.repeats), range(folds.n_folds)):
            side = partial(
                FoldSide, before, self.copies_by, folds.n_folds, (folds.seed, repeat), fold
            )
            training, test = (
                self.labeller._replace(side=side(is_test)) for is_test in (False, True)
            )
            among = partial(_among, test, self.sample_rows)
            unseen = np.concatenate(list(self._each_labelled(among, "Splitting")))
            test = test._replace(skipped=self.sample_rows[~is_tested])
            if (held_out := replace(self, labeller=test, sample=tested)).n_labelled:
                yield replace(self, labeller=training, unseen=unseen), held_out

    def map_labelled(self, function: Callable[[Table, NDArray[Any]], Result]) -> Iterator[Result]:
        apply = partial(_apply, function, self.labeller)
        holders = np.flatnonzero(self._counts.any(axis=1)).tolist()
        return self.table.folder.each(self.table.client, apply, "Predicting", holders)

    @property
    def _is_all_sampled(self) -> bool:
        return self.n_labelled == self.sample.n_labelled

    def _recoded(self, target: Target) -> Self:
        """With the sample's classes merged or reordered as in `target`, in every partition."""
        before, labeller = self.target, self.labeller
        if target.classes != before.classes:
            codes = np.full(len(before.classes) + 1, before.blank)
            codes[before.y] = target.y
            codes = codes if labeller.codes is None else codes[labeller.codes]
            labeller = labeller._replace(codes=codes)
        return replace(self, sample=replace(self.sample, target=target), labeller=labeller)

    def _scanned(self, transform: Transform, kept: Indices) -> tuple[Fingerprints, Matrix]:
        """The fingerprints of the labelled rows, and the unscaled features of those `kept`."""
        reader = FeatureReader(self.table.folder, transform, labeller=self.labeller)
        source = FolderSource(self.table.client, reader, self._counts)
        hashes, rows = zip(*source.scan(partial(_hashes_and_rows, kept), "Encoding"), strict=True)
        return Fingerprints.of_parts(hashes), np.concatenate(rows)

    def _encoded_sample(
        self, choices: ColumnChoices, scale: Scale = "auto"
    ) -> tuple[Dataset, Indices]:
        """The sample as a model may see it, encoded; and which of its rows are random ones."""
        sample, rows = self.sample, self.sample_rows
        seen = np.flatnonzero(~np.isin(rows, [] if self.unseen is None else self.unseen))
        if isinstance(sample.inputs, Features):
            sample = sample.labelled_only_at(seen)
        else:
            sample, rows = sample.take(seen), rows[seen]
            chosen = (*choices.keep, *(choices.types or ()))
            sample = replace(sample, inputs=without_gaps(sample.inputs, rows, chosen))
        drawn = np.flatnonzero(np.isin(rows, sampled_rows(len(self.table))))
        features = encode(sample.inputs, choices, sample.n_labelled, scale, drawn)
        return replace(sample, inputs=features), drawn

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
        return partitions.holders(folder.starts, self.sample_rows[sample.target.rows])

    @cached_property
    def _counts(self) -> Indices:
        """The labelled rows of each partition and stratum."""
        n_strata = len(self.target.classes) or 1
        counts = np.zeros((len(self.table.folder.pieces), n_strata), np.int64)
        count = partial(_count, self.labeller, n_strata)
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
    return [read_label_file(path, OpenedData(dataset, dataset.table)) for path in paths]


def _count(labeller: Labeller, n_strata: int, folder: Folder, number: int) -> Indices:
    return np.bincount(labeller.read(folder, number).strata, minlength=n_strata)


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
