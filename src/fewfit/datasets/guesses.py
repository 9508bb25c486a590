"""A cheap, unreliable label for each row, from a rule or a language model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import stats

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import MAX_CLASSES, UNLABELLED
from fewfit.common.messages import InputError, listing, notify, parameter
from fewfit.datasets.kinds import FEWEST_AMOUNTS, holds_amounts
from fewfit.datasets.target import Amounts, Classes, Target, Task
from fewfit.features import ColumnChoices
from fewfit.tables import Labels, Table, as_table, distinct
from fewfit.tables.columns import read_cells
from fewfit.tables.labels import label_key, tidy_label
from fewfit.tables.spelling import MISSING, PLAIN_NUMBER, TRUTH

ONE_MACHINE = f"{parameter('guesses')} works on one machine only; give it a sample of the rows."

# A name that no label has is a class of its own if it is guessed for so much of an even share of
# the rows, and until so many labels of its rows have all been other classes.
_LEAST_OF_A_SHARE, _MOST_REFUTED = 0.05, 5


class Agreement(NamedTuple):
    """How the guesses compare with the true labels of `checked` rows."""

    checked: int
    score: float | None  # the share that are right, or for amounts the rank correlation
    baseline: float | None  # the share that shuffled guesses would get right

    @property
    def sentence(self) -> str:
        labels = f"{self.checked:,} true {'label' if self.checked == 1 else 'labels'}"
        if self.score is None:
            return "There are too few true labels to check the guesses against."
        if self.baseline is None:
            return f"The guesses have a rank correlation of {self.score:.2f} with {labels}."
        return (
            f"The guesses agree with {self.score:.0%} of {labels}, "
            f"where chance would give {self.baseline:.0%}."
        )


@dataclass(frozen=True, eq=False)
class Guesses:
    """The cells as written. The labels decide whether they are classes or amounts."""

    table: Table  # of one column
    column: str | None  # its name in the data, if it is there
    is_usable: NDArray[np.bool_]  # to learn from: not where a fold tests
    copies: Indices | None = None  # equal for the copies of a row, once they have been sought
    settled: dict[str, str] | None = None  # `classes_of`, by key, so that all folds agree
    fitted: dict[str, Any] = field(default_factory=dict, init=False)  # what was learned of them

    @classmethod
    def of(cls, given: Any, table: Table) -> Self:
        """From the name of one of the table's columns, or from a value for each of its rows."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str | int) and table.columns:
            column: str | None = table.require(given, parameter("guesses"))
            own = replace(table, matrix=None).without(set(table.columns) - {column})
        elif np.ndim(given) == 1 and len(given) == len(table):
            column = name if (name := getattr(given, "name", None)) in table.columns else None
            own = as_table(pd.DataFrame({column or "guesses": list(given)}))
        else:
            raise InputError(
                f"{parameter('guesses')} must be the name of a column, or have one value for each "
                f"of the {len(table):,} rows."
            )
        return cls(
            Table(own.cells, table.name, spelling=table.spelling), column, np.ones(len(table), bool)
        )

    def take(self, rows: Indices) -> Self:
        copies = None if self.copies is None else self.copies[rows]
        table = self.table.take(rows)
        return replace(self, table=table, is_usable=self.is_usable[rows], copies=copies)

    def without(self, is_tested: NDArray[np.bool_]) -> Self:
        """With nothing to learn from these rows, nor from their copies."""
        if self.copies is not None:
            is_tested = np.isin(self.copies, self.copies[is_tested])
        return replace(self, is_usable=self.is_usable & ~is_tested)

    def renamed(self, renames: Sequence[tuple[str, str]]) -> Self:
        """With each old name of a class replaced by its new one, in this order."""
        if not renames:
            return self
        codes, names = self.names
        for old, new in renames:
            names = [new if _key(name) == _key(old) else name for name in names]
        cells = pa.array(names, pa.string()).take(pa.array(codes, mask=codes < 0))
        return replace(self, table=replace(self.table, cells=pa.table({self._name: cells})))

    def hidden_by(self, choices: ColumnChoices, table: Table) -> ColumnChoices:
        """The choices under which the guesses are no feature of this table."""
        if self.column not in table.columns:
            return choices
        for option in ("text", "keep"):
            if self.column in choices.columns(option, table):
                raise InputError(
                    f"Column {self.column!r} holds the guesses, which are never a feature; "
                    f"leave it out of {parameter(option)}."
                )
        return choices.without([self.column])

    @property
    def hold_amounts(self) -> bool:
        return holds_amounts(self.table, self._name)

    @cached_property
    def amounts(self) -> Floats:
        """NaN where a cell has no number."""
        values = read_cells(self.table, self._name, "number").values.astype(np.float64)
        return np.where(np.isfinite(values), values, np.nan)

    @cached_property
    def names(self) -> Labels:
        """The commonest name comes first. Spellings of one name count as the commonest of them."""
        texts, positions = distinct(self.table.cells[self._name])
        written = [tidy_label(text) for text in texts.to_pylist()]
        counts, keys = np.bincount(positions), [_key(name) or None for name in written]
        codes = pd.factorize(np.array(keys, object))[0]
        order = np.argsort(-np.bincount(codes + 1, counts)[1:], kind="stable")[:MAX_CLASSES]
        spelling = {codes[at]: written[at] for at in np.argsort(counts, kind="stable")}
        ranks = pd.Index(order).get_indexer(codes)
        return Labels(ranks[positions], [spelling[code] for code in order])

    def unlabelled(self, name: str, task: Task | None) -> Target:
        """A target with no label yet, whose classes will have the type of the guesses."""
        if task == Amounts.task or (task is None and self.hold_amounts):
            return Amounts.unlabelled(name, len(self.table))
        kind = self.table.cells[self._name].type
        is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
        dtype = bool if pa.types.is_boolean(kind) else np.int64 if is_number else object
        return replace(Classes.unlabelled(name, len(self.table)), given=np.empty(0, dtype))

    def kind_for(self, target: Target) -> Target:
        """The target, as amounts if the guesses are and its few numbers could not tell."""
        is_open = isinstance(target, Classes) and len(target.rows) < FEWEST_AMOUNTS
        if not (is_open and all(map(PLAIN_NUMBER.fullmatch, target.classes)) and self.hold_amounts):
            return target
        return Amounts(target.name, np.array([*target.classes, "nan"], float)[target.y])

    def classes_of(self, target: Target) -> list[str]:
        """For each of `names`: one of the target's classes, a further class, or "" for none."""
        (codes, names), classes = self.names, target.classes
        if self.settled is not None:
            return [self.settled.get(_key(name), "") for name in names]
        known = {_key(name): name for name in classes}
        truths = {TRUTH.get(key): name for key, name in known.items()}
        if None not in truths and len(truths) == len(classes):  # a rule says True for yes
            known = {key: truths[TRUTH[key]] for key in TRUTH if TRUTH[key] in truths} | known
        matches = [name if name in classes else known.get(_key(name), "") for name in names]
        if len(classes) > 1 and not any(matches):
            return matches
        counts = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
        refuted = np.bincount(codes[target.rows] + 1, minlength=len(names) + 1)[1:]
        least = max(2, _LEAST_OF_A_SHARE * counts.sum() / max(np.count_nonzero(counts > 1), 1))
        is_gap = np.array([name.casefold() in MISSING for name in names], bool)
        for at in np.argsort(is_gap, kind="stable"):  # "none" is a class only for want of another
            is_needed = len({*classes, *matches} - {""}) < 2 and counts[at] > 1
            is_likely = counts[at] >= least and refuted[at] < _MOST_REFUTED and not is_gap[at]
            if not matches[at] and (is_needed or is_likely):
                value = _as_given(names[at], target.given)
                matches[at] = "" if value is None else str(value)
        return matches

    def read(self, target: Target) -> Target:
        """The guesses as labels. After the target's own classes come those that only they name."""
        if isinstance(target, Amounts):
            return Amounts(target.name, self.amounts)
        matches = self.classes_of(target)
        further = [name for name in dict.fromkeys(matches) if name and name not in target.classes]
        classes, given = [*target.classes, *further], target.given
        if given is not None and further:
            values = [_as_given(name, given) for name in further]
            given = np.append(given, np.array(values, None if given.dtype != object else object))
        codes = np.append(pd.Index(classes, object).get_indexer(matches), UNLABELLED)
        return Classes(target.name, codes[self.names.codes].astype(np.int32), classes, given)

    def agreement(self, target: Target) -> Agreement:
        guessed = self.read(target)
        rows = np.flatnonzero(target.is_labelled & guessed.is_labelled)
        truth, guess = target.y[rows], guessed.y[rows]
        if isinstance(target, Amounts):
            if len(rows) < 3 or not (np.ptp(truth) and np.ptp(guess)):
                return Agreement(len(rows), None if len(rows) < 3 else 0.0, None)
            return Agreement(len(rows), float(stats.spearmanr(truth, guess)[0]), None)
        if not len(rows):
            return Agreement(0, None, None)
        chance = np.bincount(guess, minlength=len(guessed.classes))[truth].mean() / len(rows)
        return Agreement(len(rows), float(np.mean(truth == guess)), float(chance))

    def for_training(self, target: Target, positive: Any) -> tuple[Self, Target]:
        """Checked against the labels, and `Target.for_training` with the classes of both."""
        if self.settled is None:
            for remark in self.remarks(target):
                notify(remark)
        if isinstance(target, Amounts):
            if len(target.rows) < 2:
                raise InputError(
                    "Guessed amounts need at least two true labels, which give their unit and "
                    "their error; label some rows."
                )
            return self._settled_as({}), target
        guessed = self.read(target)
        if len(guessed.classes) < 2 and not len(target.rows):
            raise InputError(
                f"No row has a label, and every guess is {guessed.classes[0]!r}; label some rows."
            )
        # A row for each class lets those without a label through every check and renaming.
        y = np.append(target.y if len(target.rows) else guessed.y, range(len(guessed.classes)))
        sought = target.positive if len(guessed.classes) == len(target.classes) else None
        both = Classes(target.name, y, guessed.classes, guessed.given, sought)
        both = both.for_training(positive)
        y, places = np.split(both.y, [len(target.y)])
        renamed = {name: both.classes[at] for name, at in zip(guessed.classes, places, strict=True)}
        pairs = zip(self.names.classes, self.classes_of(target), strict=True)
        settled = {_key(name): renamed[match] for name, match in pairs if match}
        return self._settled_as(settled), replace(both, y=y if len(target.rows) else target.y)

    def remarks(self, target: Target) -> list[str]:
        """What the user should know of gaps and odd names. Guesses of no use are refused."""
        guessed, where = self.read(target), f"The guesses in {self._name!r}"
        n_empty = int(np.sum(~_is_written(self.table.cells[self._name])))
        if n_empty == len(self.table):
            raise InputError(f"{where} are all empty; fill some in, or leave them out.")
        if not len(guessed.rows):
            wanted, mend = "amount" if isinstance(target, Amounts) else "class", ""
            if target.classes:
                wanted += f" ({listing(target.classes, 5)})"
                mend = ", or label a row of a class that they name"
            raise InputError(
                f"{where} ({listing(self.names.classes, 5)}) name no {wanted}; write them as the "
                f"labels are written{mend}."
            )
        remarks = [f"{where} are empty in {_rows(n_empty)}, which teach nothing."] * bool(n_empty)
        if n_odd := len(self.table) - n_empty - len(guessed.rows):
            codes = np.unique(self.names.codes[~guessed.is_labelled])
            odd = listing((self.names.classes[at] for at in codes[codes >= 0]), 5)
            fault = "no number" if isinstance(target, Amounts) else "no class that a label has"
            remarks.append(f"{where} are {fault} in {_rows(n_odd)} ({odd}), and count as empty.")
        if target.classes and (further := guessed.classes[len(target.classes) :]):
            remarks.append(
                f"{where} name {len(further):,} {'class' if len(further) == 1 else 'classes'} "
                f"that no label has yet ({listing(further, 5)}), which the model learns from them "
                "alone; empty any guess that is no class."
            )
        return remarks

    def _settled_as(self, settled: dict[str, str]) -> Self:
        """What was learned of the guesses owes nothing to the labels, and so is shared."""
        own = replace(self, settled=settled)
        vars(own).update(fitted=self.fitted)
        return own

    @property
    def _name(self) -> str:
        return self.table.columns[0]


def _is_written(cells: pa.ChunkedArray) -> NDArray[np.bool_]:
    texts, positions = distinct(cells)
    return np.array([bool(text.strip(" ?")) for text in texts.to_pylist()], bool)[positions]


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"


def _key(name: str) -> str:
    """The same for the ways in which a language model may write one name."""
    return label_key(name.strip("\"'`*")).replace("_", "") if name else ""


def _as_given(name: str, classes: NDArray[Any] | None) -> Any:
    """The name as a value of the classes' type, or None if it can be none."""
    if classes is None or classes.dtype.kind in "OU":
        return name
    if classes.dtype.kind == "b":
        return bool(TRUTH[key]) if (key := _key(name)) in TRUTH else None
    number = float(name) if PLAIN_NUMBER.fullmatch(name) else TRUTH.get(_key(name), np.nan)
    return int(number) if classes.dtype.kind in "iuf" and number.is_integer() else None
