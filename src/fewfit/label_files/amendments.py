"""What a store says about the labels that the data has itself: renamed classes and corrections."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from fewfit.common.labels import UNLABELLED
from fewfit.label_files.classes import Rename, renamed
from fewfit.label_files.store import Answer
from fewfit.tables import Labels


class Amendments(NamedTuple):
    renames: tuple[Rename, ...]
    corrections: tuple[Answer, ...]

    @classmethod
    def of(cls, renames: Iterable[Rename], answers: Iterable[Answer]) -> Self:
        return cls(tuple(renames), tuple(a for a in answers if a.corrects and a.label))

    def apply(self, labels: Labels) -> Labels:
        """The labels as amended. A correction holds while the data has the label it overruled."""
        codes, names = labels.codes.copy(), [renamed(n, self.renames) for n in labels.classes]
        for answer in self.corrections:
            code = labels.codes[answer.row]
            if code != UNLABELLED and labels.classes[code] == answer.corrects:
                codes[answer.row] = len(names)
                names.append(str(answer.label))
        return Labels(codes, names).renamed(names)
