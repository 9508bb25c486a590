"""All that a user can say about DATA."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fewfit.common.messages import parameter
from fewfit.datasets import Dataset, Task
from fewfit.features import ColumnChoices
from fewfit.tables import ReadOptions, Table


@dataclass(frozen=True)
class DataOptions:
    """How to read DATA, which column is its label, and which give its features."""

    target: str = "label"
    task: Task | None = "classification"  # with None, the labels decide
    id: str | None = None
    guesses: str | None = None
    choices: ColumnChoices = field(default_factory=ColumnChoices)
    vectors: Path | None = None
    with_columns: bool = False  # use the other columns beside the texts or the vectors
    reading: ReadOptions = field(default_factory=ReadOptions)

    def expecting(self, *columns: str) -> ReadOptions:
        """How to read the file, whose header these columns and all those named here identify."""
        own = self.choices
        named = [self.target, *own.ignore, *own.keep, *(own.types or ()), *own.text]
        named += [self.id or "", self.guesses or ""]
        return replace(self.reading, expected=(*filter(None, named), *columns))

    def dataset(self, table: Table) -> Dataset:
        return Dataset.of(table, self.target, self.id, self.task, self.guesses)

    def chosen_columns(self, table: Table, dataset: Dataset) -> ColumnChoices:
        """`ignore`, `keep` and `types` by name. Positions are counted in `table`, the file."""
        usable = dataset.inputs.columns
        ignore, keep = (
            [name for name in self.choices.columns(option, table) if name in usable]
            for option in ("ignore", "keep")
        )
        stated = (self.choices.types or {}).items()
        kinds = {table.require(name, parameter("types")): kind for name, kind in stated}
        types = {name: kind for name, kind in kinds.items() if name in usable}
        return ColumnChoices(ignore=ignore, keep=keep, types=types or None)
