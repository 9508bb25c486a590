"""The same jobs on a Dask cluster: row sources for Dask arrays and for folders of Parquet files."""

# ruff: noqa: E402 (the check must come before Dask is imported)
from fewfit.common.extras import require_extra

require_extra("cluster", "A cluster")

from fewfit.cluster import jobs
from fewfit.cluster.arrays import DaskArray
from fewfit.cluster.connection import connect
from fewfit.cluster.dataset import FolderDataset
from fewfit.cluster.folder import Folder
from fewfit.cluster.table import FolderTable

__all__ = ["DaskArray", "Folder", "FolderDataset", "FolderTable", "connect", "jobs"]
