"""Files and frames to feature matrices, and labels to and from batches."""

from fewfit.tables.batches import (
    PREDICTION,
    ROW,
    SUGGESTED,
    Batch,
    match_batch,
    own_name,
    read_batch,
    write_batch,
)
from fewfit.tables.cells import distinct, is_text, stored_text
from fewfit.tables.columns import FEATURE_RULES, Column
from fewfit.tables.encoder import TableEncoder, report_left_out
from fewfit.tables.frames import read_table
from fewfit.tables.labels import Labels, match_class, read_amounts, read_labels, tidy_label
from fewfit.tables.options import ReadOptions
from fewfit.tables.output import atomic, check_folder, csv_output, draft_of, inert
from fewfit.tables.overwriting import holds_labels
from fewfit.tables.parquet import open_parquet, parquet_files
from fewfit.tables.reading import (
    open_table,
    read_vectors,
    refuse_address,
    spelling_of,
    stream_table,
)
from fewfit.tables.records import RecordEncoder
from fewfit.tables.table import Spelling, Table, as_table, plain_columns

__all__ = [
    "FEATURE_RULES",
    "PREDICTION",
    "ROW",
    "SUGGESTED",
    "Batch",
    "Column",
    "Labels",
    "ReadOptions",
    "RecordEncoder",
    "Spelling",
    "Table",
    "TableEncoder",
    "as_table",
    "atomic",
    "check_folder",
    "csv_output",
    "distinct",
    "draft_of",
    "holds_labels",
    "inert",
    "is_text",
    "match_batch",
    "match_class",
    "open_parquet",
    "open_table",
    "own_name",
    "parquet_files",
    "plain_columns",
    "read_amounts",
    "read_batch",
    "read_labels",
    "read_table",
    "read_vectors",
    "refuse_address",
    "report_left_out",
    "spelling_of",
    "stored_text",
    "stream_table",
    "tidy_label",
    "write_batch",
]
