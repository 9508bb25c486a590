"""DATA as it was opened, with what the page and the store need to know of it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from fewfit.datasets import Dataset
from fewfit.embedding import FILE
from fewfit.features import ColumnChoices
from fewfit.label_files.digests import DataDigest, digest_of
from fewfit.tables import Table, stored_text

_SERIAL = r"^[^0-9]*(?P<number>[0-9]{1,18})$"
_FIRST_LOOK = 100  # cells, which rule out most columns


@dataclass(frozen=True, eq=False)
class OpenedData:
    dataset: Dataset
    contents: Table  # all that makes a row what it is, and nothing that was derived from it
    text: str | None = None  # the column to read as a text
    folder: Path | None = None  # where the images are
    columns: ColumnChoices = field(default_factory=ColumnChoices)
    file: Path | None = None  # where the table is

    @cached_property
    def digest(self) -> DataDigest:
        table, whole = self.contents, digest_of(self.contents)
        names = [n for n in table.columns if n == self.dataset.id_column or _is_serial(table, n)]
        contents = digest_of(table.without(names)) if names else whole
        files = table.cells[FILE].to_pylist() if self.folder else None
        return whole._replace(contents=contents.rows, files=files)

    @property
    def is_ordered(self) -> bool:
        """Whether new rows belong at the end. A new image may sort anywhere in its folder."""
        return self.folder is None


def _is_serial(table: Table, column: str) -> bool:
    """Whether the cells are running numbers, as in 7 or T-007, which an export may write anew."""
    for cells in table.cells[column][:_FIRST_LOOK], table.cells[column]:
        found = pc.extract_regex(stored_text(cells), _SERIAL)
        if found.null_count or not len(found):
            return False
        numbers = pc.struct_field(found, "number").cast("int64").to_numpy()
        if len(np.unique(numbers)) < len(numbers) or np.ptp(numbers) > 2 * len(table):
            return False
    return True
