"""The data, encoded once, and the models of it that the page asks for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from fewfit.active.inputs import first_copies
from fewfit.common.messages import InputError, collecting_notices
from fewfit.datasets import Amounts, Dataset, Guesses, Target
from fewfit.features import Features
from fewfit.label_files import OpenedData
from fewfit.label_files.classes import Rename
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
        self.task, self.has_amounts = (
            self.dataset.target.task,
            isinstance(self.dataset.target, Amounts),
        )
        self.decimal = self.dataset.table.spelling.decimal or "."
        guesses = self.dataset.guesses
        self.has_reasons = len(set(self.dataset.inputs.columns) - {guesses and guesses.column}) > 1
        """Whether there are several columns, of which some can be named as behind a guess."""
        self._features = self.dataset.features(opened.columns)
        self._data = replace(self.dataset, inputs=self._features)
        self.transform = self._features.transform
        self.copies = first_copies(self._features.matrix, self.transform.feature_columns)
        random = np.random.default_rng([seed, 2])
        self.sample = np.sort(random.choice(self.n_rows, min(self.n_rows, _SAMPLE_ROWS), False))
        self._guesses = lru_cache(1)(self._renamed_guesses)  # which keep what was learned of them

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

    def with_file_labels(self, in_file: FileLabels) -> Dataset:
        """The encoded data, with its own labels and guesses as the store amends them."""
        guesses = self._guesses(in_file.amendments.renames)
        return replace(self._data, target=in_file.target, guesses=guesses)

    def fit(self, in_file: FileLabels, examples: Examples, n_from_file: int) -> AutoModel | None:
        """A model of the examples and of a random `n_from_file` labels, if they are enough."""
        data = self.with_file_labels(in_file)
        if n_from_file < len(in_file):
            shuffled = np.random.default_rng(self.seed).permutation(in_file.rows)
            data = data.labelled_only_at(shuffled[:n_from_file])
        rows = np.array([row for row, _ in examples], np.int64)
        batch = Batch("the page", rows, [label for _, label in examples], task=self.task)
        with collecting_notices():  # they would be repeated at every label
            data = data.with_batches([batch])
            if self.has_enough_labels(data):
                return self.new_model().fit(data)
            if data.guesses and not self.has_amounts:
                with suppress(InputError):  # the guesses may be too alike as well
                    return self.new_model().fit(data)
        return None

    def has_enough_labels(self, data: Dataset) -> bool:
        y = data.target.y[data.target.rows]
        return len(y) >= (_FEWEST_AMOUNTS if self.has_amounts else 2) and bool(np.ptp(y))

    def labelled(self, known: KnownLabels, encoded: bool = False) -> Dataset:
        """The data with every label, the spot checks too."""
        data, batch = (
            self.with_file_labels(known.in_file),
            batch_of("the page", known.answers, self.task),
        )
        data = data if encoded else replace(data, inputs=self.dataset.inputs)
        return data.with_batches(
            [batch._replace(picked=True, at_random=False) if known.n_owed else batch]
        )

    def guessed(self, known: KnownLabels) -> Target | None:
        """The column of guesses, spelled as the labels are."""
        if self.dataset.guesses is None:
            return None
        data = self.labelled(known)
        return data.guesses.read(data.target) if data.guesses else None

    def _renamed_guesses(self, renames: tuple[Rename, ...]) -> Guesses | None:
        guesses = self.dataset.guesses and replace(self.dataset.guesses, copies=self.copies)
        return guesses and guesses.renamed([(each.old, each.new) for each in renames])
