"""Tells a file that an output may replace from one that may hold someone's labels."""

import codecs
import re
from pathlib import Path

import numpy as np

from fewfit.common.messages import collecting_notices
from fewfit.tables.batches import PREDICTION, ROW, own_name
from fewfit.tables.labels import tidy_label
from fewfit.tables.options import ReadOptions
from fewfit.tables.reading import read_vectors, stream_table
from fewfit.tables.table import Table, name_key

# The start of what fewfit writes besides CSV: a model, its exports and their notes, and plots.
_OWN_OUTPUT = re.compile(
    rb'PK.{28}fewfit\.json|svm_type |x\n\S+ \S+\n|\{\s*"format": "fewfit export|<\?xml|%PDF',
    re.DOTALL,
)
# Workbooks, gzip, Parquet and SQLite.
_BINARY_TABLE = re.compile(rb"PK|\xd0\xcf\x11\xe0|\x1f\x8b|PAR1|SQLite")
# What `predict` writes after the prediction, as `name_key` spells it.
_PREDICTED = re.compile(r"p\(.*\)|low|high|given|novelty|(column|effect)\d+", re.DOTALL)


def holds_labels(path: Path, target: str) -> bool:
    """Whether `path` may hold labels.

    It is known to hold none if it has no rows, is no table, or is one of fewfit's own outputs in
    which nobody has filled anything in.
    """
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    if not start.strip() or _OWN_OUTPUT.match(start):
        return False
    if _BINARY_TABLE.match(start):
        return True
    try:
        if start.startswith(b"\x93NUMPY"):
            read_vectors(path)
            return False
        is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if not is_wide and re.search(rb"[\x00-\x08]", start):
            return path.suffix.lower() in (".csv", ".tsv", ".txt")
        with collecting_notices():
            # Latin-1 reads any bytes, and serves to see whether cells are blank.
            encoding = "utf-16" if is_wide else "utf-8" if _is_utf_8(start) else "latin-1"
            parts = stream_table(path, ReadOptions(encoding=encoding, header=True))
            return not all(_is_unlabelled(part, target) for part in parts)
    except ValueError:
        return True


def _is_utf_8(start: bytes) -> bool:
    return "\ufffd" not in start.decode(errors="replace")[:-1]


def _is_unlabelled(part: Table, target: str) -> bool:
    """Whether these rows are those of a blank batch, or of predictions with nothing added."""
    names, numbers = part.columns, part.find(ROW)
    if not len(part) or numbers is None:
        return not len(part)
    label, prediction = part.find(own_name(target)), part.find(PREDICTION)
    if prediction in names[1:3] and prediction != label and not part.cells[prediction].null_count:
        after = names[names.index(prediction) + 1 :]
        others = [name for name in after if not _PREDICTED.fullmatch(name_key(name))]
        in_order = np.arange(part.first_row, part.first_row + len(part)).astype(str).tolist()
        if part.text(numbers).to_pylist() == in_order:
            return _are_blank(part, others)
        if after and after[0] not in others:  # a shortlist, which shows the rows' own cells
            return _are_blank(part, [label] if label else [])
    return label is not None and _are_blank(part, names[names.index(label) :])


def _are_blank(part: Table, columns: list[str]) -> bool:
    cells = (cell for name in columns for cell in part.text(name).drop_null().unique().to_pylist())
    return not any(map(tidy_label, cells))
