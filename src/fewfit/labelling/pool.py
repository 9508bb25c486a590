"""The data as the page needs it: items to show, and features to pick from and fit to."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.dummy import DummyClassifier

from fewfit.common.arrays import Matrix
from fewfit.compute.scaling import Scaler
from fewfit.embedding import FILE, inside
from fewfit.features import Transform
from fewfit.label_files.source import Source
from fewfit.labelling.scoring import Examples
from fewfit.multilevel import MultilevelSVC

_SHOWN_COLUMNS = 120
_SHOWN_CHARACTERS = 20_000
_SUMMARY_CHARACTERS = 120


class Item(NamedTuple):
    text: str | None
    fields: list[tuple[str, str]]
    summary: str


class PoolModel(NamedTuple):
    """A classifier of the pool's unscaled features."""

    scaler: Scaler
    classifier: Any

    @property
    def classes_(self) -> Any:
        return self.classifier.classes_

    def predict(self, features: Matrix) -> Any:
        return self.classifier.predict(self.scaler.apply(features))

    def predict_proba(self, features: Matrix) -> Any:
        return self.classifier.predict_proba(self.scaler.apply(features))


class ItemPool:
    def __init__(self, source: Source, seed: int) -> None:
        dataset = source.dataset
        self.dataset, self.seed = dataset, seed
        self._text, self._folder = source.text, source.folder
        self.name, self.n_rows = dataset.table.name, len(dataset.table)
        self.has_images = source.folder is not None
        self.features: Matrix = dataset.pool(transform := Transform(**source.columns, rich=False))
        self.scaler, self.columns = transform.scaler_, source.columns
        codes, classes = dataset.labels
        self.file_labels = {row: classes[codes[row]] for row in dataset.labels.rows.tolist()}
        """The labels in the data's own target column."""
        self.item = lru_cache(maxsize=2_048)(self._item)

    def fit(self, examples: Examples) -> PoolModel:
        """What `fewfit train` would make of the data's own labels and these."""
        labels = self.file_labels | dict(examples)
        rows = sorted(labels)
        y = np.array([labels[row] for row in rows])
        is_trivial = bool(np.all(y == y[0]))
        classifier = (
            DummyClassifier() if is_trivial else MultilevelSVC(scale=False, random_state=self.seed)
        )
        return PoolModel(self.scaler, classifier.fit(self.scaler.apply(self.features[rows]), y))

    def image_path(self, row: int) -> Path:
        assert self._folder is not None
        return inside(self._folder, self.dataset.table.cells[FILE][row].as_py())

    def _item(self, row: int) -> Item:
        table = self.dataset.table
        others = [name for name in table.columns if name != self._text]
        table = table.without(others[_SHOWN_COLUMNS:])
        matrix = None if table.matrix is None else table.matrix[row : row + 1]
        shown = replace(table, cells=table.cells.slice(row, 1), matrix=matrix).shown([0])
        cells = {name: _shortened(cell, _SHOWN_CHARACTERS) for name, (cell,) in shown.items()}
        text = cells.pop(self._text) if self._text else None
        summary = cells[FILE] if self.has_images else text or " · ".join(cells.values())
        fields = list(cells.items())
        if len(others) > _SHOWN_COLUMNS:
            fields.append(("…", f"{len(others) - _SHOWN_COLUMNS:,} more columns"))
        return Item(text, fields, _shortened(summary, _SUMMARY_CHARACTERS))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"
