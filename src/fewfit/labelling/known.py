"""All labels of a session at one moment: the file's, as the store amends them, and the page's."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewfit.common.labels import UNLABELLED
from fewfit.datasets import Classes
from fewfit.label_files.amendments import Amendments
from fewfit.label_files.store import Answer, LabelStore
from fewfit.tables import Labels

Examples = tuple[tuple[int, str], ...]
"""Rows with their labels."""


def examples_of(answers: Iterable[Answer]) -> Examples:
    return tuple((answer.row, answer.label) for answer in answers if answer.label is not None)


class FileLabels:
    """The labels in the data's own target column, amended."""

    def __init__(self, written: Labels, amendments: Amendments) -> None:
        self.amendments, self.labels = amendments, amendments.apply(Classes("", *written)).labels
        self.rows = self.labels.rows
        counts = np.bincount(self.labels.codes[self.rows]).tolist()
        self.counts = +Counter(dict(zip(self.labels.classes, counts, strict=False)))

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, row: object) -> bool:
        return bool(self.labels.codes[row] != UNLABELLED)

    def __getitem__(self, row: int) -> str:
        return self.labels.classes[self.labels.codes[row]]


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """It never changes, so any thread may read it."""

    revision: int
    in_file: FileLabels
    """The same object for as long as the amendments are the same."""
    latest: dict[int, Answer]
    """Each row's answer, in the order in which the rows were first answered."""
    find: str | None

    @classmethod
    def of(cls, store: LabelStore, written: Labels, before: Self | None = None) -> Self:
        # As for every command, an answer overrules whatever label the file now has.
        codes = written.codes[list(store.answers)].tolist()
        overruling = [
            answer._replace(corrects=written.classes[code])
            for answer, code in zip(store.answers.values(), codes, strict=True)
            if code != UNLABELLED
        ]
        amendments = Amendments.of(store.renames, overruling)
        is_same = before is not None and before.in_file.amendments == amendments
        in_file = before.in_file if before and is_same else FileLabels(written, amendments)
        return cls(store.revision, in_file, dict(store.answers), store.find)

    @cached_property
    def answers(self) -> list[Answer]:
        """Those on rows that the file has no label for."""
        answers = list(self.latest.values())
        return [a for a in answers if a.row not in self.in_file] if len(self.in_file) else answers

    @cached_property
    def counts(self) -> Counter[str]:
        return self.in_file.counts + Counter(label for _, label in examples_of(self.answers))

    @property
    def examples(self) -> Examples:
        """The page's labels that are for training."""
        return examples_of(answer for answer in self.answers if not answer.spot_check)

    @property
    def checks(self) -> dict[int, str]:
        return dict(examples_of(answer for answer in self.answers if answer.spot_check))

    @property
    def n_left(self) -> int:
        """The rows that are neither labelled nor skipped."""
        return len(self.in_file.labels.codes) - len(self.in_file) - len(self.answers)
