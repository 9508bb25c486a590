"""From a data set to a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from fewfit.common.progress import report
from fewfit.compute.scaling import Scaler
from fewfit.models.fingerprints import Fingerprints
from fewfit.models.model import TableModel
from fewfit.tables import Dataset, TableEncoder

_SCALED_ROWS = 4_096


@dataclass(frozen=True)
class Recipe:
    """How to train. `effort`, `scoring` and `time_limit` are those of `MultilevelSVC`."""

    method: str = "svm"
    positive: str | None = None
    effort: str = "auto"
    scoring: str = "balanced_accuracy"
    time_limit: float | None = None
    seed: int = 0

    def classifier(self) -> Any:
        if self.method == "knn":
            from fewfit.neighbors import KNNClassifier

            return KNNClassifier(scale=False, random_state=self.seed)
        from fewfit.multilevel import MultilevelSVC

        return MultilevelSVC(
            effort=self.effort,
            scoring=self.scoring,
            time_limit=self.time_limit,
            scale=False,
            random_state=self.seed,
        )


def train_model(dataset: Dataset, recipe: Recipe | None = None) -> TableModel:
    """Encode and scale from all rows, and fit to the labelled ones."""
    recipe = recipe or Recipe()
    labels = dataset.training_labels(recipe.positive)
    report("Encoding", 0)
    encoder = clone(dataset.encoder)
    X = encoder.fit_transform(dataset.inputs)
    scaler = Scaler().fit(X)
    rows = labels.rows
    if recipe.method == "knn":
        # Of equally near rows the first wins, which in a sorted file would favour one class.
        rows = np.random.default_rng(recipe.seed).permutation(rows)
    if len(rows) < X.shape[0] or recipe.method == "knn":
        X = X[rows]
    trained_on = Fingerprints.of(X)
    if isinstance(encoder, TableEncoder):  # the matrix is ours, so it can be scaled in place
        for start in range(0, 0 if scaler.is_identity else len(X), _SCALED_ROWS):
            X[start : start + _SCALED_ROWS] = scaler.apply(X[start : start + _SCALED_ROWS])
    else:
        X = scaler.apply(X)
    classifier = recipe.classifier()
    if recipe.method == "knn" and dataset.picked:
        classifier.n_neighbors = 1  # picked rows lie far apart: the second nearest is no witness
    return TableModel(
        encoder=encoder,
        scaler=scaler,
        classifier=classifier.fit(X, labels.codes[rows]),
        classes=labels.classes,
        target=dataset.target,
        id_column=dataset.id_column,
        positive=None if recipe.positive is None else labels.classes[1],
        trained_on=trained_on,
    )
