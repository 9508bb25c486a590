"""What a model is to predict: for each row a class, or an amount, or nothing yet."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import InputError, listing, parameter
from fewfit.scores import Outcomes, Scores, Scoring, baseline_of, scores_of
from fewfit.tables import Labels, Table, match_class, read_amounts, read_labels
from fewfit.tables.labels import label_key
from fewfit.tables.spelling import TRUTH

Task = Literal["classification", "regression"]

_MOST_SAMPLED_CLASSES = 30  # so that the sampled rows have others of their class to be near


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """The column `name`, with a `y` for each row of the table."""

    task: ClassVar[Task]
    blank: ClassVar[Any]  # the `y` of a row that has no label

    name: str
    y: NDArray[Any]
    classes: list[str] = field(default_factory=list)  # as text; amounts have none
    given: NDArray[Any] | None = None  # the classes as Python gave them

    @classmethod
    def unlabelled(cls, name: str, n_rows: int) -> Self:
        return cls(name, np.full(n_rows, cls.blank))

    @classmethod
    @abstractmethod
    def read(cls, table: Table, column: str) -> Self: ...

    def read_alike(self, table: Table) -> NDArray[Any]:
        """The `y` of other rows that have this column."""
        return self.read(table, self.name).y

    @property
    @abstractmethod
    def is_labelled(self) -> NDArray[np.bool_]: ...

    @cached_property
    def rows(self) -> Indices:
        """The labelled rows."""
        return np.flatnonzero(self.is_labelled)

    @property
    @abstractmethod
    def strata(self) -> Indices:
        """What a split keeps in proportion: a number for each row, `UNLABELLED` for some."""

    @property
    def labels(self) -> Labels:
        return Labels(self.strata, self.classes)

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(self.classes, object) if self.given is None else self.given

    @property
    def positive(self) -> int | None:
        """The position of the class that thresholds, F1 and shortlists are about, if any is."""
        return None

    @abstractmethod
    def values(self, rows: Indices) -> NDArray[Any]:
        """The labels of labelled rows, as the user gave them."""

    @abstractmethod
    def written(self, rows: Indices) -> list[str]:
        """The labels of labelled rows, as text."""

    def take(self, rows: Indices) -> Self:
        return replace(self, y=self.y[rows])

    def only_at(self, rows: Indices) -> Self:
        """With the labels of all other rows taken away."""
        y = np.full_like(self.y, self.blank)
        y[rows] = self.y[rows]
        return replace(self, y=y)

    @abstractmethod
    def agree(self, first: Any, second: Any) -> bool:
        """Whether two of `values` are the same label."""

    @abstractmethod
    def consensus(self, votes: Sequence[Any]) -> Any:
        """The label of a row that was given all these `values`, or None."""

    @abstractmethod
    def relabelled(self, labels: dict[int, Any]) -> Self:
        """With these rows given these `values`. None takes a label away."""

    @abstractmethod
    def for_training(self, positive: Any = None) -> Self:
        """Checked to have something to learn, and in the form that a model keeps."""

    def for_estimator(self) -> Self:
        """With codes that owe nothing to the labels' names, so that no random draw does."""
        return self

    def scores(self, outcomes: Outcomes, also: Scoring | None = None) -> Scores:
        return scores_of(outcomes, self.positive, also)

    def baseline(self, outcomes: Outcomes, also: Scoring | None = None) -> Scores:
        """The scores of one answer for all rows."""
        return baseline_of(outcomes, self.positive, also)

    @abstractmethod
    def sample(self, size: int) -> tuple[Indices, Floats]:
        """Some labelled rows that show the labels' range, and their labels as columns."""

    def _shuffled_rows(self) -> Indices:
        return np.random.default_rng(0).permutation(self.rows)


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """`y` has positions in `classes`."""

    task = "classification"
    blank = np.int32(UNLABELLED)

    settled_positive: int | None = None  # by `for_training`, so that all folds agree

    @classmethod
    def read(cls, table: Table, column: str) -> Self:
        return cls(column, *read_labels(table.cells[column], column))

    def read_alike(self, table: Table) -> Indices:
        own = self.read(table, self.name)
        return own.labels.renamed(own.classes, self.classes).codes

    @property
    def is_labelled(self) -> NDArray[np.bool_]:
        return self.y != UNLABELLED

    @property
    def strata(self) -> Indices:
        return self.y

    @property
    def positive(self) -> int | None:
        """Of two classes: 1, true or yes where they are such a pair, and else the rarer."""
        if self.settled_positive is not None or len(self.classes) != 2:
            return self.settled_positive
        truths = [(TRUTH | {"-1": 0.0}).get(label_key(name)) for name in self.classes]
        if set(truths) == {0.0, 1.0}:
            return truths.index(1.0)
        first, second = np.bincount(self.y[self.rows], minlength=2)
        return int(second <= first)

    def values(self, rows: Indices) -> NDArray[Any]:
        return self.classes_[self.y[rows]]

    def written(self, rows: Indices) -> list[str]:
        return np.array(self.classes, object)[self.y[rows]].tolist()

    def agree(self, first: str, second: str) -> bool:
        return first == second or label_key(first) == label_key(second)

    def consensus(self, votes: Sequence[str]) -> str | None:
        """The majority, in its first spelling."""
        keys = list(map(label_key, votes))
        (winner, most), *others = Counter(keys).most_common(2)
        return None if others and others[0][1] == most else votes[keys.index(winner)]

    def relabelled(self, labels: dict[int, str | None]) -> Self:
        code_of = {name: code for code, name in enumerate(self.classes)}
        y = self.y.copy()
        y[list(labels)] = [code_of.setdefault(name or "", len(code_of)) for name in labels.values()]
        in_use = np.isin(np.arange(len(code_of)), y)
        used = [name if is_used else "" for name, is_used in zip(code_of, in_use, strict=True)]
        return type(self)(self.name, *Labels(y, list(code_of)).renamed(used))

    def for_training(self, positive: Any = None) -> Self:
        """`classes_` gets sorted, as scikit-learn takes it to be. Of three classes or more, all
        but `positive` become one."""
        if np.ptp(codes := self.y[self.rows]) == 0:
            raise InputError(
                f"Every labelled row is of one class, {self.classes[codes[0]]!r}, and a "
                "classifier needs two classes; label more rows."
            )
        target, name = self, None
        if positive is not None:
            if (name := match_class(str(positive), self.classes)) is None:
                raise InputError(
                    f"No row is labelled {positive!r}; give {parameter('positive')} one of: "
                    f"{listing(self.classes)}."
                )
            if len(self.classes) > 2:
                target = type(self)(self.name, *self.labels.against_the_rest(name))
        sought = target.positive if name is None else target.classes.index(name)
        target = replace(target, settled_positive=sought)
        return target._in_order(np.argsort(target.classes_, kind="stable"))

    def for_estimator(self) -> Self:
        """The commonest class comes first, and of two as common the one that appears first."""
        codes, n_classes = self.y[self.rows], len(self.classes)
        firsts = np.full(n_classes, len(codes))
        np.minimum.at(firsts, codes, np.arange(len(codes)))
        return self._in_order(np.lexsort((firsts, -np.bincount(codes, minlength=n_classes))))

    def _in_order(self, order: Indices) -> Self:
        codes = np.append(order.argsort(), UNLABELLED).astype(np.int32)
        positive = None if self.positive is None else int(codes[self.positive])
        classes = [self.classes[at] for at in order]
        return type(self)(self.name, codes[self.y], classes, self.classes_[order], positive)

    def sample(self, size: int) -> tuple[Indices, Floats]:
        """As many rows of each of the commonest classes, and a 0/1 column for each class."""
        rows = self._shuffled_rows()
        commonest = [code for code, _ in Counter(self.y[rows]).most_common(_MOST_SAMPLED_CLASSES)]
        members = [rows[self.y[rows] == code][:size] for code in commonest]
        turns = np.concatenate([np.arange(len(own)) for own in members])
        rows = np.concatenate(members)[np.argsort(turns, kind="stable")[:size]]
        return rows, (self.y[rows, None] == commonest).astype(float)


class Amounts(Target):
    """`y` has the amounts themselves."""

    task = "regression"
    blank = np.nan

    @classmethod
    def read(cls, table: Table, column: str) -> Self:
        return cls(column, read_amounts(table, column))

    @property
    def is_labelled(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.y)

    @property
    def strata(self) -> Indices:
        return np.where(self.is_labelled, 0, UNLABELLED)

    def values(self, rows: Indices) -> Floats:
        return self.y[rows]

    def written(self, rows: Indices) -> list[str]:
        return [f"{amount:.10g}" for amount in self.y[rows].tolist()]

    def agree(self, first: float, second: float) -> bool:
        return abs(first - second) <= 1e-6 * abs(first)  # a spreadsheet may have rounded one

    def consensus(self, votes: Sequence[float]) -> float:
        return fmean(votes)

    def relabelled(self, labels: dict[int, float | None]) -> Self:
        y = self.y.copy()
        y[list(labels)] = np.array(list(labels.values()), float)
        return replace(self, y=y)

    def for_training(self, positive: Any = None) -> Self:
        if len(self.rows) == 1:
            raise InputError("A model of amounts needs more than one sample; label more rows.")
        return self

    def sample(self, size: int) -> tuple[Indices, Floats]:
        """Random rows, and the ranks of their amounts."""
        rows = self._shuffled_rows()[:size]
        return rows, stats.rankdata(self.y[rows])[:, None]


KINDS: dict[Task, type[Target]] = {kind.task: kind for kind in (Classes, Amounts)}


def class_names(classes: NDArray[Any]) -> list[str]:
    """Classes as a file would spell them. Whole numbers beside NaN become floats, so 1.0 is 1."""
    whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in classes.tolist())
    return list(map(str, whole))
