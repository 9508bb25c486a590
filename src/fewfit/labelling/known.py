"""All labels of a session at one moment: the file's, as the store amends them, and the page's."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewfit.datasets import Target
from fewfit.label_files.amendments import Amendments
from fewfit.label_files.store import Answer, LabelStore

Examples = tuple[tuple[int, str], ...]
"""Rows with their labels, as text."""


def examples_of(answers: Iterable[Answer]) -> Examples:
    return tuple((answer.row, answer.label) for answer in answers if answer.label is not None)


class FileLabels:
    """The labels in the data's own target column, amended."""

    def __init__(self, written: Target, amendments: Amendments) -> None:
        self.amendments, self.target = amendments, amendments.apply(written)
        self.rows, self._is_labelled = self.target.rows, self.target.is_labelled
        counts = np.bincount(self.target.strata[self.rows]).tolist()
        self.counts = +Counter(dict(zip(self.target.classes, counts, strict=False)))

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, row: object) -> bool:
        return bool(self._is_labelled[row])  # type: ignore[call-overload]

    def __getitem__(self, row: int) -> str:
        return self.target.written(np.array([row]))[0]


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """It never changes, so any thread may read it."""

    revision: int
    in_file: FileLabels
    """The same object for as long as the amendments are the same."""
    latest: dict[int, Answer]
    """Each row's answer, in the order in which the rows were first answered."""
    find: str | None = None
    n_owed: int = 0
    """The spot checks on rows that joined later, without which the others are no fair sample."""

    @classmethod
    def of(cls, store: LabelStore, written: Target, before: Self | None = None) -> Self:
        # As for every command, an answer overrules whatever label the file now has.
        rows = np.array(list(store.answers), int)
        rows = rows[written.take(rows).is_labelled]
        overruling = [
            store.answers[row]._replace(corrects=label)
            for row, label in zip(rows.tolist(), written.written(rows), strict=True)
        ]
        amendments = Amendments.of(store.renames, overruling)
        is_same = before is not None and before.in_file.amendments == amendments
        in_file = before.in_file if before and is_same else FileLabels(written, amendments)
        n_owed = 0 if store.has_fair_checks else len(store.owed_checks)
        return cls(store.revision, in_file, dict(store.answers), store.find, n_owed)

    @cached_property
    def answers(self) -> list[Answer]:
        """Those on rows that the file has no label for."""
        answers = list(self.latest.values())
        return [a for a in answers if a.row not in self.in_file] if len(self.in_file) else answers

    @cached_property
    def counts(self) -> Counter[str]:
        """Of each class."""
        return self.in_file.counts + Counter(label for _, label in examples_of(self.answers))

    @property
    def examples(self) -> Examples:
        """The page's labels that are for training."""
        return examples_of(answer for answer in self.answers if not answer.spot_check)

    @property
    def checks(self) -> dict[int, str]:
        return dict(examples_of(answer for answer in self.answers if answer.spot_check))

    @cached_property
    def n_labelled(self) -> int:
        return len(self.in_file) + len(examples_of(self.answers))

    @property
    def n_left(self) -> int:
        """The rows that are neither labelled nor skipped."""
        return len(self.in_file.target.y) - len(self.in_file) - len(self.answers)
