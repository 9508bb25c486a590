"""How good a model is: on labelled rows, or by cross-validation."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.messages import Notice, listing, notify
from fewfit.common.progress import report
from fewfit.models.fingerprints import row_hashes
from fewfit.models.model import TableModel
from fewfit.models.predictions import PART_ROWS
from fewfit.models.training import Recipe, train_model
from fewfit.tables import Dataset, Labels, TableEncoder, match_class


@dataclass(frozen=True, eq=False)
class Confusion:
    """`counts[i, j]` rows of class i were predicted as class j."""

    classes: list[str]
    counts: Any

    @classmethod
    def of(cls, classes: list[str], truth: Any, predicted: Any) -> "Confusion":
        k = len(classes)
        return cls(classes, np.bincount(truth * k + predicted, minlength=k * k).reshape(k, k))

    def figures(self) -> dict[str, float]:
        """The overall scores. Classes with no rows are no part of any mean."""
        recalls = self._share(axis=1)
        present = recalls[~np.isnan(recalls)]
        figures = {
            "accuracy": float(np.trace(self.counts) / self.counts.sum()),
            "balanced_accuracy": float(present.mean()),
            "gmean": float(np.exp(np.log(present).mean())) if present.all() else 0.0,
        }
        if len(self.classes) == 2 == len(present):
            figures |= {"sensitivity": float(recalls[1]), "specificity": float(recalls[0])}
        return figures

    def per_class(self) -> dict[str, dict[str, Any]]:
        """Rows, recall and precision. A share of no rows is None."""
        recalls, precisions = (
            [None if np.isnan(share) else share for share in self._share(axis).tolist()]
            for axis in (1, 0)
        )
        return {
            name: {"rows": int(counts.sum()), "recall": recall, "precision": precision}
            for name, counts, recall, precision in zip(
                self.classes, self.counts, recalls, precisions, strict=True
            )
        }

    def _share(self, axis: int) -> Any:
        with np.errstate(invalid="ignore"):
            return np.diag(self.counts) / self.counts.sum(axis=axis)


class Fold(NamedTuple):
    confusion: Confusion
    train_seconds: float
    predict_seconds: float


def evaluate_model(model: TableModel, dataset: Dataset) -> Confusion:
    """Compare the model's predictions with the labelled rows."""
    labels = _in_terms_of(model, dataset.require_labels())
    rows = labels.rows
    table = dataset.table if len(rows) == len(dataset.table) else dataset.table.take(rows)
    predicted, hashes = [], []
    for part in table.parts(PART_ROWS):
        X = model.encoder.transform(part)
        hashes.append(row_hashes(X))
        predicted.append(model.classifier.predict(model.scaler.apply(X)))
        report("Predicting", part.first_row + len(part), len(rows))
    if share := model.trained_on.overlap(np.concatenate(hashes)):
        notify(
            f"The model was trained on {share:.0%} of these rows, so the scores flatter it; "
            "evaluate on other rows, or use `fewfit cv`."
            if share >= 0.005
            else "The model was trained on a few of these rows, so the scores flatter it a little."
        )
    return Confusion.of(labels.classes, labels.codes[rows], np.concatenate(predicted))


def _in_terms_of(model: TableModel, labels: Labels) -> Labels:
    """The labels numbered as the model's classes are, with any others after them."""
    known = model.classes if model.positive is None else [model.positive]
    matches = {name: match_class(name, known) for name in labels.classes}
    for name, match in matches.items():
        if match not in (name, None):
            notify(f"Label {name!r} counts as the model's class {match!r}.")
    if model.positive is not None:
        return labels.renamed([m or model.classes[0] for m in matches.values()], model.classes)
    unknown = [name for name, match in matches.items() if match is None]
    if len(unknown) == len(matches):
        raise ValueError(
            f"The labels ({listing(unknown, 5)}) are none of the model's "
            f"({listing(known, 5)}); name the right column with --target."
        )
    if unknown:
        notify(f"The model was never trained on {listing(unknown)}, so it gets those rows wrong.")
    return labels.renamed([m or name for name, m in matches.items()], known + unknown)


def cross_validate(dataset: Dataset, recipe: Recipe, folds: int, repeats: int) -> Iterator[Fold]:
    """Repeated stratified k-fold. Neither the encoding nor the scaling sees a test row."""
    from sklearn.model_selection import RepeatedStratifiedKFold

    labels = dataset.training_labels(recipe.positive)
    rows = labels.rows
    check_folds(labels.classes, np.bincount(labels.codes[rows]), folds)
    dataset = with_columns_settled(replace(dataset, labels=labels))
    splitter = RepeatedStratifiedKFold(n_splits=folds, n_repeats=repeats, random_state=recipe.seed)
    with warnings.catch_warnings(action="ignore"):
        tests = [rows[test] for _, test in splitter.split(rows, labels.codes[rows])]
    for done, test in enumerate(tests):
        report("Folds", done, len(tests))
        with warnings.catch_warnings(action="ignore", category=Notice):
            fold = _run_fold(dataset, replace(recipe, positive=None), test)
        yield fold


def check_folds(classes: list[str], sizes: Any, folds: int) -> None:
    if np.sort(sizes)[-2] < 2 or sizes.max() < folds:
        raise ValueError(
            f"{sizes.sum()} labelled rows are too few for {folds} folds of two classes; "
            "label more rows, or lower --folds."
        )
    if small := [name for name, size in zip(classes, sizes, strict=True) if size < folds]:
        notify(f"Some folds have no row of {listing(small)}, which have fewer than {folds}.")


def with_columns_settled(dataset: Dataset) -> Dataset:
    """Decides on all rows what is an ID, since a counter with gaps no longer looks like one."""
    if not isinstance(dataset.encoder, TableEncoder):
        return dataset
    columns = dataset.encoder.fit(dataset.inputs).columns_
    inputs = dataset.inputs.without(c.name for c in columns if c.kind == "left out")
    return replace(dataset, inputs=inputs, encoder=TableEncoder(inputs.columns))


def _run_fold(dataset: Dataset, recipe: Recipe, test: Any) -> Fold:
    codes, classes = dataset.labels
    rest = np.delete(np.arange(len(codes)), test)
    present = np.unique(codes[rest])
    present = present[present >= 0]
    labels = Labels(codes[rest], classes).renamed(classes, [classes[code] for code in present])
    training = replace(dataset, inputs=dataset.inputs.take(rest), labels=labels)
    start = time.perf_counter()
    model = train_model(training, recipe)
    trained = time.perf_counter()
    predicted = present[model.classifier.predict(model.transform(dataset.inputs.take(test)))]
    confusion = Confusion.of(classes, codes[test], predicted)
    return Fold(confusion, trained - start, time.perf_counter() - trained)
