"""The data, encoded once, and the models of it that the page asks for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewfit.active.inputs import first_copies
from fewfit.common.messages import collecting_notices
from fewfit.datasets import Dataset
from fewfit.features import Features
from fewfit.label_files import OpenedData
from fewfit.label_files.resuming import batch_of
from fewfit.labelling.known import Examples, FileLabels, KnownLabels
from fewfit.models import AutoClassifier, AutoModel, AutoRegressor
from fewfit.tables import Batch

# Enough to draw the pool, and to average the model's certainty over it to within a point.
_SAMPLE_ROWS = 2_000
_FEWEST_AMOUNTS = 4


class EncodedPool:
    def __init__(self, opened: OpenedData, seed: int) -> None:
        self.dataset, self.seed, self._columns = opened.dataset, seed, opened.columns
        self.name, self.n_rows = self.dataset.table.name, len(self.dataset.table)
        self.task, self.decimal = (
            self.dataset.target.task,
            self.dataset.table.spelling.decimal or ".",
        )
        self.has_amounts = self.task == "regression"
        self._features = self.dataset.features(opened.columns)
        self.data = replace(self.dataset, inputs=self._features)
        self.transform = self._features.transform
        self.copies = first_copies(self._features.matrix, self.transform.feature_columns)
        random = np.random.default_rng([seed, 2])
        self.sample = np.sort(random.choice(self.n_rows, min(self.n_rows, _SAMPLE_ROWS), False))

    def value_of(self, label: str) -> Any:
        """A stored label as a model has it."""
        return float(label) if self.has_amounts else label

    def new_model(self, **settings: Any) -> Any:
        """With no settings, the model of `fewfit fit`."""
        kind = AutoRegressor if self.has_amounts else AutoClassifier
        return kind(**self._columns.parameters(), **settings, random_state=self.seed)

    def encoded(self, rows: Sequence[int]) -> Features:
        return self._features.take(rows)

    def split(self, known: KnownLabels) -> tuple[Examples, dict[int, Any]]:
        """The page's labels for training, and the spot checks, of which no model sees a copy."""
        checks, seen = {}, np.zeros(self.n_rows, bool)
        seen[self.copies[known.in_file.rows]] = True
        for row, label in known.checks.items():
            if not seen[self.copies[row]]:
                checks[row], seen[self.copies[row]] = self.value_of(label), True
        checked = set(self.copies[list(checks)].tolist())
        return tuple(e for e in known.examples if self.copies[e[0]] not in checked), checks

    def fit(self, in_file: FileLabels, examples: Examples, n_from_file: int) -> AutoModel | None:
        """A model of the examples and of a random `n_from_file` labels, if they differ."""
        data = replace(self.data, target=in_file.target)
        if n_from_file < len(in_file):
            shuffled = np.random.default_rng(self.seed).permutation(in_file.rows)
            data = data.labelled_only_at(shuffled[:n_from_file])
        rows = np.array([row for row, _ in examples], np.int64)
        batch = Batch("the page", rows, [label for _, label in examples], task=self.task)
        with collecting_notices():  # they would be repeated at every label
            data = data.with_batches([batch])
            return self.new_model().fit(data) if self.can_learn(data) else None

    def can_learn(self, data: Dataset) -> bool:
        y = data.target.y[data.target.rows]
        return len(y) >= (_FEWEST_AMOUNTS if self.has_amounts else 2) and bool(np.ptp(y))

    def labelled(self, known: KnownLabels, encoded: bool = False) -> Dataset:
        """The data with every label, the spot checks too."""
        data = replace(self.data if encoded else self.dataset, target=known.in_file.target)
        return data.with_batches([batch_of("the page", known.answers, self.task)])
