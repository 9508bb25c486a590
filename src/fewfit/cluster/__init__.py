"""The same jobs on a Dask cluster: row sources for Dask arrays and for folders of Parquet files."""

# ruff: noqa: E402 (the check must come before Dask is imported)
from fewfit.common.extras import require_extra

require_extra("cluster", "A cluster")

from fewfit.cluster.arrays import DaskArray
from fewfit.cluster.connection import connect
from fewfit.cluster.dataset import FolderDataset
from fewfit.cluster.folder import Folder
from fewfit.cluster.predictions import write_parts

__all__ = ["DaskArray", "Folder", "FolderDataset", "connect", "write_parts"]
