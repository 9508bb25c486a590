"""Labels that are kept outside the data: the page's label store, and Label Studio's files."""

from fewfit.label_files.label_studio import is_export, read_export, write_tasks
from fewfit.label_files.opened import OpenedData
from fewfit.label_files.resuming import read_store, store_beside
from fewfit.label_files.store import is_store

__all__ = [
    "OpenedData",
    "is_export",
    "is_store",
    "read_export",
    "read_store",
    "store_beside",
    "write_tasks",
]
