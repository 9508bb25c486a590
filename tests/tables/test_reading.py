"""Every format, and every way of saving a file, gives what the clean CSV gives."""

import datetime
import decimal
import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

from fewfit.common.messages import Notice, collecting_notices
from fewfit.features import encode
from fewfit.tables import ReadOptions, open_table, stream_table

# fewfit reads no merged ranges, and older versions of python-calamine have no such argument.
pytestmark = pytest.mark.filterwarnings("error", "ignore:The default load_merged_cells")


def features(dataset):
    return encode(dataset.inputs).matrix


@pytest.fixture
def assert_clean(rows, write, dataset):
    clean = dataset(write(rows, "clean.csv"))

    def assert_clean(other):
        np.testing.assert_allclose(features(other), features(clean), rtol=1e-6)
        assert other.target.classes == ["high", "low", "mid"]
        np.testing.assert_array_equal(other.target.y, clean.target.y)

    return assert_clean


def respelled(rows, column, change):
    at = rows[0].index(column)
    return [rows[0], *([*row[:at], change(row[at]), *row[at + 1 :]] for row in rows[1:])]


@pytest.mark.parametrize(
    "dialect",
    [
        {"delimiter": ";"},
        {"delimiter": "\t"},
        {"delimiter": "|"},
        {"lineterminator": "\r\n"},
        {"lineterminator": "\r"},
        {"quoting": 1},
        {"encoding": "utf-8-sig"},
        {"name": "a [copy] *.CSV"},
    ],
    ids=str,
)
def test_dialects(rows, write, dataset, assert_clean, dialect):
    assert_clean(dataset(write(rows, **dialect)))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ", "),
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace("\n", "\r\n", 5).rstrip(),
        lambda text: text.replace("low\n", "low\n\n   \n,,,,,\n"),
        lambda text: text.replace("label", " Label ").replace("Paris", "PARIS", 2),
        lambda text: text.replace("ü", "u\u0308", 3).replace("true", "Yes").replace("false", "NO"),
    ],
)
def test_untidy_text(rows, write, dataset, assert_clean, change):
    assert_clean(dataset(write(change(write(rows).read_text("utf-8")))))


@pytest.mark.parametrize(
    "title", ["Report,,,,,\n,,,,,\n", "# Exported: 2024-01-01\n# By: us\n", "sep=,\n", "A,,B,,C,\n"]
)
def test_a_title_is_skipped_with_a_notice(rows, write, dataset, assert_clean, title):
    with pytest.warns(Notice, match="starts on line"):
        assert_clean(dataset(write(title + write(rows).read_text("utf-8"))))


def test_a_totals_row_is_left_out_with_a_notice(rows, write, dataset, assert_clean):
    with pytest.warns(Notice, match="totals"):
        assert_clean(dataset(write([*rows, ["Total", "12.5", "99", "", "", ""]])))


@pytest.mark.parametrize(("first", "n_dropped"), [("a", 1), ("Total", 0)])
@pytest.mark.parametrize("n_rows", [1_023, 1_024, 1_025, 1_100])
def test_a_totals_row_is_the_same_wherever_the_parts_end(write, n_rows, first, n_dropped):
    lines = [f"{name},".ljust(1_023, "1") for name in [first, *"b" * (n_rows - 2), "Total"]]
    path = write("\n".join(["x,y", *lines, ""]))
    with collecting_notices():
        assert sum(map(len, stream_table(path))) == len(open_table(path)) == n_rows - n_dropped


@pytest.mark.parametrize(
    "dialect", [{}, {"encoding": "utf-8-sig", "quoting": 1}, {"delimiter": "\t"}], ids=str
)
def test_joined_files_are_one_table(rows, write, dataset, assert_clean, dialect):
    parts = [rows[:12], [[name.upper() for name in rows[0]], *rows[12:20]], [rows[0], *rows[20:]]]
    path = write("".join(write(part, **dialect).read_text("utf-8") for part in parts))
    with pytest.warns(Notice, match="repeats its header"):
        assert_clean(dataset(path))


def test_a_repeated_header_may_have_gaps_and_repeats_but_no_other_order(write):
    with pytest.warns(Notice, match="repeats its header"):
        assert len(open_table(write(",a,a,b\n0,1,2,3\n1,4,5,6\n" * 2))) == 4
    assert len(open_table(write("spam\nham\nspam\n"), ReadOptions(header=True))) == 2
    with pytest.raises(ValueError, match="columns in another order"):
        open_table(write("a,b\n1,2\n3,4\nb,a\n5,6\n"))


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: f"{x:e}",
        lambda x: f"{x:,.2f}",
        lambda x: f"${x:,.2f}",
        lambda x: f"{x} kg",
        lambda x: f"{x}".replace("-", "−"),
        lambda x: f"({-x})" if x < 0 else f"{x}",
        lambda x: f"{-x}-" if x < 0 else f"{x}",
        lambda x: f"{x:.2f}".replace(".", ","),
        lambda x: f"{x:,.2f} €".replace(",", "\xa0").replace(".", ","),
    ],
)
def test_number_spellings(rows, write, dataset, assert_clean, spell):
    changed = respelled(rows, "amount", lambda cell: spell(float(cell)))
    assert_clean(dataset(write(changed, delimiter=";")))


def test_a_decimal_comma_in_one_column_makes_points_thousands_in_another(
    rows, write, dataset, assert_clean
):
    rows = respelled(rows, "amount", lambda cell: cell.replace(".", ","))
    rows = respelled(rows, "count", lambda cell: f"{int(cell):,}".replace(",", "."))
    assert_clean(dataset(write(rows, delimiter=";")))


@pytest.mark.parametrize(
    "layout",
    ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y %I:%M %p"],
)
def test_date_spellings(rows, write, dataset, assert_clean, layout):
    changed = respelled(rows, "joined", lambda day: f"{datetime.date.fromisoformat(day):{layout}}")
    assert_clean(dataset(write(changed)))


@pytest.mark.parametrize(
    ("cells", "flag", "options", "difference"),
    [
        (["1,234", "2,500"], "decimal=", {"decimal": ","}, 1.266),
        (["1,234", "2,500"], "decimal=", {"decimal": "."}, 1266),
        (["01/02/2023", "01/03/2023"], "dates=", {"day_first": True}, 28),
        (["01/02/2023", "01/03/2023"], "dates=", {"day_first": False}, 1),
    ],
)
def test_what_is_ambiguous_is_asked(write, dataset, cells, flag, options, difference):
    path = write([["x", "label"], [cells[0], "a"], [cells[1], "b"]], delimiter=";")
    with pytest.raises(ValueError, match=f"column 'x'.*{cells[0]}.*{flag}"):
        features(dataset(path))
    assert np.diff(features(dataset(path, **options))[:, 0]) == pytest.approx(difference)


@pytest.mark.parametrize("target", ["5", "-1", "column5"])
def test_no_header(rows, write, dataset, assert_clean, target):
    with pytest.warns(Notice, match="no header"):
        assert_clean(dataset(write(rows[1:]), target))


def test_a_header_is_told_from_data_when_all_is_text_or_all_is_numbers(rows, write):
    words = [[row[0], row[4], row[5]] for row in rows]
    assert len(open_table(write(words))) == 30
    with pytest.warns(Notice, match="no header"):
        assert len(open_table(write(words[1:]))) == 30
    numbers = [[0, 1, 2], [5, 3, 9], [4, 4, 1]]
    assert open_table(write(numbers)).columns == ["0", "1", "2"]
    assert len(open_table(write(numbers), ReadOptions(header=False))) == 3


def test_gzip_parquet_and_json(rows, write, dataset, assert_clean, tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(write(rows, delimiter="\t").read_bytes()))
    frame = pd.read_csv(write(rows), parse_dates=["joined"]).set_axis(list(range(60, 0, -2))[::-1])
    frame.astype({"city": "category"}).to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True, date_format="iso")
    frame.to_json(tmp_path / "a.json", orient="records", indent=1, date_format="iso")
    for name in ("a.tsv.gz", "a.parquet", "a.jsonl", "a.json"):
        assert_clean(dataset(tmp_path / name))


def test_a_workbook_is_read_from_the_sheet_with_the_label(
    rows, write, dataset, assert_clean, tmp_path
):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet("Rows")
    sheet.append(rows[0])
    for row in pd.read_csv(write(rows), parse_dates=["joined"]).itertuples(index=False):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(Notice, match="sheet 'Rows'"):
        assert_clean(dataset(tmp_path / "a.xlsx"))
    with pytest.raises(ValueError, match=r"sheet=` one of: .*'Rows'"):
        dataset(tmp_path / "a.xlsx", sheet="Other")


def test_arff_keeps_nominal_numbers_as_categories(write, dataset):
    text = (
        "% note\n@relation r\n@attribute 'a b' real\n@attribute code {1, 2, 3}\n"
        "@attribute label {NA, y}\n@data\n1.5,1,NA\n?,3,y\n2.5,2,?\n"
    )
    data = dataset(write(text, "a.arff"))
    assert features(data).tolist() == [[1.5, 0, 1, 0, 0], [2.5, 1, 0, 0, 1], [2.5, 0, 0, 1, 0]]
    assert (data.target.classes, data.target.y.tolist()) == (["NA", "y"], [0, 1, -1])


def test_json_with_nesting_absent_keys_and_vectors(write, dataset):
    records = [{"a": {"b": 1}, "v": [1, 2.5], "label": "007"}, {"v": [0, 1], "a": {"b": 3}}]
    data = dataset(write("\n".join(map(json.dumps, records)), "a.jsonl"))
    assert features(data).tolist() == [[1, 1, 2.5], [3, 0, 1]]
    assert (data.target.classes, data.target.y.tolist()) == (["007"], [0, -1])


@pytest.mark.parametrize("name", ["a.libsvm", "a.t", "train.txt"])
def test_libsvm_stays_sparse(write, dataset, name):
    data = dataset(write("+1 1:0.5 3:2 # note\n\n-1 2:1\n? 3:4\n+1\n", name))
    X = features(data)
    assert sparse.issparse(X)
    assert X.toarray().tolist() == [[0.5, 0, 2], [0, 1, 0], [0, 0, 4], [0, 0, 0]]
    assert (data.target.classes, data.target.y.tolist()) == (["-1", "+1"], [1, 0, -1, 1])


def test_npy_is_used_in_place(tmp_path, dataset):
    np.save(tmp_path / "a.npy", np.arange(24, dtype=np.float32).reshape(4, 3, 2))
    X = features(dataset(tmp_path / "a.npy"))
    assert (X.shape, X.flags.owndata, X.flags.writeable) == ((4, 6), False, False)


def test_tsv_with_unescaped_quotes_loses_no_row(write):
    table = open_table(write('text\tlabel\n"Hello\ta\nthere\tb\nsay "hi"\ta\nbye\tb\n', "a.tsv"))
    assert table.text("text").to_pylist() == ['"Hello', "there", 'say "hi"', "bye"]


def test_decimal_commas_are_not_taken_for_separators(write):
    table = open_table(write("1,5;2,5;a\n2,5;3,5;b\n"), ReadOptions(header=False))
    assert table.text("column1").to_pylist() == ["2,5", "3,5"]


def test_parquet_of_rarer_types(tmp_path, dataset):
    cells = {
        "wait": [datetime.timedelta(minutes=1), datetime.timedelta(minutes=3)],
        "price": [decimal.Decimal("1.25"), decimal.Decimal("2.50")],
        "photo": [b"\xff", b"\xfe"],
        "label": [1.0, np.nan],
    }
    pd.DataFrame(cells).to_parquet(tmp_path / "a.parquet")
    data = dataset(tmp_path / "a.parquet")
    with pytest.warns(Notice, match="'photo'"):
        assert features(data).tolist() == [[60, 1.25], [180, 2.5]]
    assert (data.target.classes, data.target.y.tolist()) == (["1"], [0, -1])


def test_another_encoding_is_asked_for(rows, write, dataset, assert_clean):
    for encoding in ("cp1252", "utf-16"):
        path = write(rows, encoding=encoding)
        with pytest.raises(ValueError, match="encoding="):
            dataset(path)
        assert_clean(dataset(path, encoding=encoding))


def test_parts_are_the_whole_file(write):
    path = write([["x", "text"], *([n % 9, f"line\n{n} {'.' * 60}"] for n in range(30_000))])
    parts = list(stream_table(path))
    assert [part.first_row for part in parts[1:]] == np.cumsum(list(map(len, parts)))[:-1].tolist()
    texts = [text for part in parts for text in part.text("text").to_pylist()]
    assert len(parts) > 1
    assert texts == open_table(path).text("text").to_pylist()
    assert len(texts) == 30_000


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "x,label", "no rows"),
        ("a.csv", "x,y,label\n1,2,a\n1,2,a\n3,b\n4,5,a\n", "Line 4 .* 2 cells where 3"),
        ("a.csv", "x,y,label\n1,2,a\n3,4,b,c\n4,5,a\n", "Line 3 .* 4 cells where 3"),
        ("a.csv", 'x,y,z,label\n1,2,3,"a\n3,4,5,b\n5,6,7,a\n', "left open"),
        ("a.csv", 'x,label\n1,a\n"2,a\n3,b\n5",a\n', "left open"),
        ("a.csv", 'x;y;label\n1;2;a\n1;"2;a\n3;4;b\n5;6";a\n', "left open"),
        ("a.csv", "x,y,label\nkg,m,\n1,2,a\n3,4,b\n", "row of units"),
        ("a.csv.gz", "x,label\n1,a\n", "damaged"),
        ("a.parquet", "x,label\n1,a\n", "damaged"),
        ("a.xlsx", "x,label\n1,a\n", "not a readable workbook"),
        ("a.npy", "x,label\n1,a\n", "not a whole .npy"),
        ("a.arff", "x,label\n1,a\n", "not ARFF"),
        ("a.jsonl", '{"x": 1}\n{"x": 2,}\n', "Line 2 .* not valid JSON"),
        ("a.libsvm", "1 1:1\n1 4000000000:1\n", "Line 2 .* limit of 10,000,000"),
        ("a.libsvm", "1 2000000000:1\n", "Line 1 .* limit of 10,000,000"),
        ("a.libsvm", "1 1:1\n0 2:x\n", "Line 2"),
        pytest.param("a.csv", "x," * 100_000 + "label\n", "limit is 100,000", id="too wide"),
    ],
)
def test_refusals_name_the_cause(write, dataset, name, text, message):
    with pytest.raises(ValueError, match=message):
        dataset(write(text, name))
