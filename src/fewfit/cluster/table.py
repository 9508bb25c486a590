"""A folder as the `Table` that batches are matched to and written from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Client

from fewfit.cluster.folder import Folder
from fewfit.common.arrays import Indices
from fewfit.common.messages import InputError
from fewfit.compute import partitions
from fewfit.tables import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class FolderTable(Table):
    """`cells` has the columns, but no rows: workers fetch those that are asked for."""

    folder: Folder
    client: Client

    @classmethod
    def of(cls, folder: Folder, client: Client) -> Self:
        return cls(folder.schema.empty_table(), folder.name, folder=folder, client=client)

    def __len__(self) -> int:
        return int(self.folder.starts[-1])

    def take(self, rows: Any) -> Table:  # type: ignore[override]
        wanted, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
        check_listed(len(wanted), self.folder)
        holders = partitions.holders(self.folder.starts, wanted)
        found = self.folder.each(self.client, partial(_take, wanted), "Reading rows", holders)
        cells = pa.concat_tables([self.folder.schema.empty_table(), *found])
        return self.folder.table(cells.select(self.columns).take(places))

    def ids(self, column: str, sought: Sequence[str], rows: Sequence[int]) -> dict[int, str]:
        search = partial(_ids, column, sought, np.array(rows, np.int64))
        found = self.folder.each(self.client, search, "Looking up IDs")
        return {row: text for ids in found for row, text in ids.items()}


def check_listed(n: int, folder: Folder) -> None:
    if n > (limit := partitions.gathering_limit(folder.width)):
        raise InputError(
            f"On a cluster, batches may list up to {limit:,} rows of {folder.name}, not {n:,}; "
            "put so many labels in a column of the data."
        )


def _take(rows: Indices, folder: Folder, number: int) -> pa.Table:
    table = folder.read(number)
    return table.cells.take(partitions.within(rows, table.first_row, len(table)))


def _ids(
    column: str, sought: Sequence[str], rows: Indices, folder: Folder, number: int
) -> dict[int, str]:
    table = folder.read(number, [column])
    texts = pc.utf8_trim_whitespace(table.text(column).fill_null(""))
    named = np.flatnonzero(pc.is_in(texts, pa.array(sought, texts.type)))
    own = np.union1d(named, partitions.within(rows, table.first_row, len(table)))
    return dict(zip((own + table.first_row).tolist(), texts.take(own).to_pylist(), strict=True))
