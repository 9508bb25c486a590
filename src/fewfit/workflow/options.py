"""All that a user can say about DATA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fewfit.common.messages import parameter
from fewfit.datasets import Dataset, Task
from fewfit.tables import ReadOptions, Table


@dataclass(frozen=True)
class DataOptions:
    """How to read DATA, which column is its label, and which give its features."""

    target: str = "label"
    task: Task | None = "classification"  # with None, the labels decide
    id: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    text: Sequence[str] = ()
    embedding: str | None = None
    vectors: Path | None = None
    with_columns: bool = False  # use the other columns beside the texts or the vectors
    reading: ReadOptions = field(default_factory=ReadOptions)

    def expecting(self, *columns: str) -> ReadOptions:
        """How to read the file, whose header these columns and all those named here identify."""
        named = [self.target, *self.ignore, *self.keep, *self.types, *self.text, self.id or ""]
        return replace(self.reading, expected=(*filter(None, named), *columns))

    def dataset(self, table: Table) -> Dataset:
        return Dataset.of(table, self.target, self.id, self.task)

    def chosen_columns(self, table: Table, dataset: Dataset) -> dict[str, Any]:
        """A model's `ignore`, `keep` and `types`. Positions are counted in `table`, the file."""

        def usable(names: Sequence[str], option: str) -> dict[str, str]:
            found = {name: table.require(name, parameter(option)) for name in names}
            return {name: own for name, own in found.items() if own in dataset.inputs.columns}

        ignored = tuple(usable(self.ignore, "ignore").values())
        typed = usable(list(self.types), "types")
        return {
            "ignore": ignored,
            "keep": tuple(usable(self.keep, "keep").values()),
            "types": {own: self.types[name] for name, own in typed.items()} or None,
        }
