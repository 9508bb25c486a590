import csv

import numpy as np
import pandas as pd
import pytest

from fewfit.common.messages import Notice
from fewfit.tables import Batch, atomic, holds_labels, read_batch, write_batch
from fewfit.tables.rewriting import same_cell

# fewfit reads no merged ranges, and older versions of python-calamine have no such argument.
pytestmark = pytest.mark.filterwarnings("error", "ignore:The default load_merged_cells")
PICKED = [17, 3, 25, 8]


@pytest.fixture
def pool(rows):
    """Unlabelled rows with their own column `row`, and IDs that a spreadsheet would rewrite."""
    own = [["row", "id"], *([f"R{n % 4}", f"{n * 7:05}"] for n in range(30))]
    return [[*first, *row[:-1]] for first, row in zip(own, rows, strict=True)]


@pytest.fixture
def filled(pool, write, dataset, tmp_path):
    path = tmp_path / "batch.csv"
    write_batch(path, dataset(write(pool)).table, PICKED, "label", ["a", "b", "", "=c"])
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def labels_by_row(path, data):
    batch = read_batch(path, data.table, "label", data.id_column)
    return dict(zip(batch.rows.tolist(), batch.labels, strict=True))


def test_layout(filled, pool):
    assert filled[0] == ["row", "row (in data)", *pool[0][1:], "label"]
    assert filled[1] == ["17", *pool[18], "a"]


@pytest.mark.parametrize("id_column", [None, "id"])
@pytest.mark.parametrize("name", ["saved.csv", "saved.xlsx"])
def test_survives_a_spreadsheet_and_appended_rows(
    filled, pool, write, dataset, tmp_path, name, id_column
):
    sheet = pd.read_csv(write(filled, "typed.csv"), parse_dates=["joined"]).sort_values("amount")
    sheet = sheet.assign(amount=sheet["amount"].round(1), notes="seen")
    if name.endswith("xlsx"):
        sheet.to_excel(tmp_path / name, index=False)
    else:
        sheet.to_csv(tmp_path / name, sep=";", decimal=",", date_format="%d.%m.%y", index=False)
    data = dataset(write([*pool, ["R0", "new", *pool[1][2:]]]), id_column=id_column)
    assert labels_by_row(tmp_path / name, data) == {17: "a", 3: "b", 25: "", 8: "=c"}


def test_moved_rows_are_refused_unless_matched_by_id(filled, pool, write, dataset):
    batch, moved = write(filled, "batch.csv"), write([pool[0], *pool[:0:-1]])
    with pytest.raises(ValueError, match=r"Row 17 has .* another file"):
        labels_by_row(batch, dataset(moved))
    assert labels_by_row(batch, dataset(moved, id_column="id")) == {
        12: "a",
        26: "b",
        4: "",
        21: "=c",
    }


def test_one_edited_cell_gets_a_warning(filled, pool, write, dataset):
    filled[2][3] = "Lyon"
    with pytest.warns(Notice, match="Row 3 has city 'Lyon'"):
        assert labels_by_row(write(filled, "batch.csv"), dataset(write(pool)))[3] == "b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,label\n30,a\n", "row 30, but data.csv ends at row 29"),
        ("row,label\n-1,a\n", "'-1' in column 'row'"),
        ("row,label\n1.5,a\n", "'1.5' in column 'row'"),
        ("row,colour,label\n1,red,a\n", "has none of them"),
        ("row,class\n1,a\n", "no column 'label'"),
        ("city,label\nParis,a\n", "no column 'row'"),
    ],
)
def test_foreign_batches_are_refused(pool, write, dataset, text, message):
    with pytest.raises(ValueError, match=message):
        labels_by_row(write(text, "batch.csv"), dataset(write(pool)))


def test_batches_may_overlap_and_a_tie_has_no_label(pool, write, dataset):
    data = dataset(write(pool))
    first = Batch("one.csv", [4, 5, 6], ["a", "b", ""])
    merged = data.with_batches([first, Batch("two.csv", [4, 5], ["a", ""])])
    assert merged.target.rows.tolist() == [4, 5]
    assert np.flatnonzero(merged.listed).tolist() == [4, 5, 6]
    with pytest.warns(Notice, match="disagree on 1 row, as on row 5.*a tie"):
        data.with_batches([first, Batch("two.csv", [5], ["a"])])


@pytest.mark.parametrize(
    ("original", "saved"),
    [
        ("007", "7"),
        ("0.123456789012345", "0.123456789"),
        ("1234567890123456789", "1.23457E+18"),
        ("1234567890123456789", "1234567890123450000"),
        ("1.234", "1234"),
        ("1.5", "01. Mai"),
        ("0.25", "25%"),
        ("SEPT2", "2-Sep"),
        ("1-2", "02/01/2024"),
        ("2024-03-04T10:00:00", "3/4/24 10:00"),
        ("true", "WAHR"),
        ("Zürich", "ZÃ¼rich"),
        ("=1+1", "2"),
        ("(12)", "-12"),
    ],
)
def test_what_spreadsheets_do_is_no_difference(original, saved):
    assert same_cell(original, saved) is not False


@pytest.mark.parametrize(
    ("original", "saved"),
    [("1", "0"), ("10", "100"), ("0.51", "0.53"), ("cat", "dog"), ("A-17", "A-18"), ("5", "cat")],
)
def test_other_cells_differ(original, saved):
    assert same_cell(original, saved) is False


def test_no_cell_runs_as_a_formula(write, dataset, tmp_path):
    cells = ["=1+1", "+SUM(A1)", "-2+3", "@A1", " =A1", "-1.5e3", "+1"]
    table = dataset(write([["=head", "n"], *([cell, "x"] for cell in cells)]), header=True).table
    write_batch(tmp_path / "batch.csv", table, range(len(cells)), "label")
    written = pd.read_csv(tmp_path / "batch.csv", dtype=str)["'=head"].tolist()
    assert written == ["'" + cell for cell in cells[:5]] + cells[5:]
    assert len(read_batch(tmp_path / "batch.csv", table, "label", None).rows) == len(cells)


@pytest.mark.parametrize(
    ("text", "encoding", "expected"),
    [
        ("row,x,label\n1,é,\n2,b,\n", "utf-8-sig", False),
        ("row,x,label\n1,é,\n2,b,cat\n", "utf-8-sig", True),
        ("Row;x;kind\n1;é;cat\n", "cp1252", True),
        ("row,x,label\n1,a,cat,oops\n2,b,\n3,b,\n", "utf-8", True),
        ("row,prediction\n0,cat\n", "utf-8", False),
        ("", "utf-8", False),
    ],
)
def test_a_filled_batch_is_recognised(write, text, encoding, expected):
    assert holds_labels(write(text, encoding=encoding), "label") is expected


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_no_other(write, tmp_path, failure):
    def fail_midway():
        with atomic(tmp_path / "data.csv") as file:
            file.write(b"new")
            raise failure

    path = write("old")
    with pytest.raises(failure):
        fail_midway()
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]
