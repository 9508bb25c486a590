"""Training, cross-validation and prediction on a folder, as `fewfit.models` does them on a file."""

import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from distributed import Client

from fewfit.cluster.dataset import FolderDataset, Labeller
from fewfit.cluster.features import Features, FolderSource
from fewfit.cluster.folder import Folder
from fewfit.common.arrays import Indices
from fewfit.common.labels import UNLABELLED, class_members
from fewfit.common.messages import collecting_notices
from fewfit.common.progress import report
from fewfit.compute import partitions
from fewfit.compute.partitions import Part
from fewfit.compute.scaling import Scaler
from fewfit.models import (
    Confusion,
    Fingerprints,
    Fold,
    Recipe,
    TableModel,
    check_folds,
    smallest_hashes,
    with_columns_settled,
    write_predictions,
)
from fewfit.tables import draft_of


def train_model(dataset: FolderDataset, recipe: Recipe) -> TableModel:
    """Encode and scale from a sample of all rows, and fit to the labelled ones."""
    classes, labeller = _training_labels(dataset, recipe)
    counts = dataset.counts(labeller.positive)
    encoder, sample = dataset.encoding()
    scaler, client = Scaler().fit(sample), dataset.table.client
    features = Features(dataset.table.folder, encoder, None, labeller.read)
    hashes = FolderSource(client, features, counts).scan(_hashes, "Encoding")
    trained_on = Fingerprints.of_parts(hashes)
    source = FolderSource(client, features._replace(scaler=scaler), counts)
    return TableModel(
        encoder=encoder,
        scaler=scaler,
        classifier=recipe.classifier().fit(source, None),
        classes=classes,
        target=dataset.target,
        id_column=dataset.id_column,
        positive=labeller.positive,
        trained_on=trained_on,
    )


class _Split(NamedTuple):
    """One fold of a split in which each class, shuffled in each part, is dealt round the folds."""

    labeller: Labeller
    before: Indices  # for each partition and class, the rows of all that are dealt earlier
    folds: int
    seed: tuple[int, int]
    fold: int

    def labels(self, test: bool, folder: Folder, number: int) -> Indices:
        """The codes of the test rows, or of the training rows. The others are unlabelled."""
        codes, before = self.labeller.read(folder, number), self.before[number]
        rng = np.random.default_rng([*self.seed, number])
        for rows, start in zip(class_members(codes + 1, len(before) + 1)[1:], before, strict=True):
            is_test = (start + rng.permutation(len(rows))) % self.folds == self.fold
            codes[rows[is_test != test]] = UNLABELLED
        return codes


def cross_validate(
    dataset: FolderDataset, recipe: Recipe, folds: int, repeats: int
) -> Iterator[Fold]:
    """Repeated stratified k-fold. Neither the encoding nor the scaling sees a test row."""
    classes, labeller = _training_labels(dataset, recipe)
    counts = dataset.counts(labeller.positive)
    check_folds(classes, counts.sum(axis=0), folds)
    before = (np.cumsum(counts.T) - counts.T.ravel()).reshape(counts.T.shape).T
    dataset = replace(dataset, sample=with_columns_settled(dataset.sample))
    for done, (repeat, fold) in enumerate(product(range(repeats), range(folds))):
        report("Folds", done, folds * repeats)
        split = _Split(labeller, before, folds, (recipe.seed, repeat), fold)
        with collecting_notices():
            result = _run_fold(dataset, recipe, classes, counts, split)
        yield result


def predict(
    client: Client,
    model: TableModel,
    folder: Folder,
    output: Path,
    id_column: str | None,
    probabilities: bool,
) -> int:
    """Write a CSV file for each partition into the new folder `output`, and count the lines."""
    output = output.resolve()
    draft = draft_of(output)
    draft.mkdir()
    try:
        write = partial(_write_part, model, draft, id_column, probabilities)
        count = sum(folder.each(client, write, "Predicting"))
        for half_written in draft.glob(".*"):  # by a worker that died
            half_written.unlink()
        if output.exists():
            output.rmdir()
        draft.rename(output)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return count


def _training_labels(dataset: FolderDataset, recipe: Recipe) -> tuple[list[str], Labeller]:
    classes = dataset.sample.training_labels(recipe.positive).classes
    return classes, dataset.labeller(None if recipe.positive is None else classes[1])


def _hashes(part: Part) -> Any:
    return smallest_hashes(part.features(np.arange(part.n)))


def _run_fold(
    dataset: FolderDataset, recipe: Recipe, classes: list[str], counts: Indices, split: _Split
) -> Fold:
    start, client, test = time.perf_counter(), dataset.table.client, partial(split.labels, True)
    test_counts = dataset.census(test, len(classes))
    unseen = dataset.each_labelled(partial(_among, test, dataset.sample_rows), "Splitting")
    encoder, sample = dataset.encoding(np.concatenate(unseen))
    features = Features(dataset.table.folder, encoder, Scaler().fit(sample), test)
    training = features._replace(labels=partial(split.labels, False))
    classifier = recipe.classifier().fit(FolderSource(client, training, counts - test_counts), None)
    trained = time.perf_counter()
    scores = FolderSource(client, features, test_counts).scan(
        partial(_confusion, classifier, classes), "Predicting"
    )
    return Fold(Confusion(classes, sum(scores)), trained - start, time.perf_counter() - trained)


def _among(
    labels: Callable[[Folder, int], Indices], rows: Indices, folder: Folder, number: int
) -> Indices:
    """Those of `rows` that are in this partition and get a label."""
    codes, first = labels(folder, number), folder.starts[number]
    own = partitions.within(rows, first, len(codes))
    return first + own[codes[own] != UNLABELLED]


def _confusion(classifier: Any, classes: list[str], part: Part) -> Indices:
    predicted = classifier.predict(part.features(np.arange(part.n)))
    return Confusion.of(classes, part.y, predicted).counts


def _write_part(
    model: TableModel,
    output: Path,
    id_column: str | None,
    probabilities: bool,
    folder: Folder,
    number: int,
) -> int:
    if not output.is_dir():
        raise FileNotFoundError(
            f"A worker cannot see {output.parent}; give -o a folder that all machines share."
        )
    path = output / f"part-{number:0{max(5, len(str(len(folder.pieces))))}}.csv"
    return write_predictions(model, [folder.read(number)], path, id_column, probabilities)
