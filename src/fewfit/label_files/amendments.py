"""What a store says about the labels that the data has itself: renamed classes and corrections."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from fewfit.datasets import Amounts, Classes, Target
from fewfit.label_files.classes import Rename, renamed
from fewfit.label_files.store import Answer
from fewfit.tables import Labels
from fewfit.tables.spelling import PLAIN_NUMBER


class Amendments(NamedTuple):
    renames: tuple[Rename, ...]
    corrections: tuple[Answer, ...]

    @classmethod
    def of(cls, renames: Iterable[Rename], answers: Iterable[Answer]) -> Self:
        return cls(tuple(renames), tuple(a for a in answers if a.corrects and a.label))

    def apply(self, target: Target) -> Target:
        """The labels as amended. A correction holds while the data has the label it overruled."""
        rows = np.array([answer.row for answer in self.corrections], int)
        rows = rows[target.is_labelled[rows]]
        written = dict(zip(rows.tolist(), target.written(rows), strict=True))
        labels = {a.row: str(a.label) for a in self.corrections if written.get(a.row) == a.corrects}
        if isinstance(target, Amounts):  # a class may be a word, which has no amount
            numbers = {row: float(y) for row, y in labels.items() if PLAIN_NUMBER.fullmatch(y)}
            return target.relabelled({**numbers})
        codes, names = target.y.copy(), [renamed(name, self.renames) for name in target.classes]
        codes[list(labels)] = len(names) + np.arange(len(labels))
        names += labels.values()
        return Classes(target.name, *Labels(codes, names).renamed(names))
