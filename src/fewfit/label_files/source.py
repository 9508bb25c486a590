"""DATA as it was opened, with what the page and the store need to know of it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fewfit.datasets import Dataset
from fewfit.features import ColumnChoices
from fewfit.label_files.digests import DataDigest, digest_of
from fewfit.tables import Table


@dataclass(frozen=True, eq=False)
class Source:
    dataset: Dataset
    contents: Table  # all that makes a row what it is, and nothing that was derived from it
    text: str | None = None  # the column to read as a text
    folder: Path | None = None  # where the images are
    columns: ColumnChoices = field(default_factory=ColumnChoices)
    file: Path | None = None  # where the table is

    @cached_property
    def digest(self) -> DataDigest:
        return digest_of(self.contents)

    @property
    def is_ordered(self) -> bool:
        """Whether new rows belong at the end. A new image may sort anywhere in its folder."""
        return self.folder is None
