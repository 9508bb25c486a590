"""What particular formats hold besides plain rows."""

import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from fewfit import TableEncoder, read_table
from fewfit.cluster.folder import Folder
from fewfit.common.messages import Notice
from fewfit.tables import ReadOptions, open_table, parquet_files, stream_table

# fewfit reads no merged ranges, and older versions of python-calamine have no such argument.
pytestmark = pytest.mark.filterwarnings("error", "ignore:The default load_merged_cells")


def cells(table):
    return {name: table.text(name).to_pylist() for name in table.columns}


def kinds(X, **arguments):
    return {column.name: column.kind for column in TableEncoder(**arguments).fit(X).columns_}


@pytest.mark.parametrize("name", ["__null_dask_index__", "position"])
def test_a_stored_index_is_no_feature_unless_kept(tmp_path, name):
    index = pd.Index(np.arange(30) ** 2, name=name)
    pd.DataFrame({"x": np.arange(30) % 3}, index).to_parquet(path := tmp_path / "a.parquet")
    for table in (open_table(path), next(stream_table(path)).take([2, 0, 1]).without([])):
        assert kinds(table) == {"x": "number", name: "left out"}
        assert kinds(table, keep=[name])[name] == "number"
    assert read_table(path).index.equals(index)


def test_an_index_in_a_csv_file_is_taken_for_an_id(tmp_path):
    pd.DataFrame({"x": np.arange(30) % 3}, np.arange(30) ** 2).to_csv(tmp_path / "a.csv")
    with pytest.warns(Notice, match="IDs or free text: 'column0'"):
        TableEncoder().fit(open_table(tmp_path / "a.csv"))


def test_parquet_keeps_far_times_and_categoricals_of_numbers(tmp_path):
    times = [datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 1)]
    frame = pd.DataFrame({"until": np.array(times, "M8[us]"), "zone": pd.Categorical([3, 1])})
    frame.to_parquet(tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    table = open_table(tmp_path / "a.parquet")
    assert table.cells["until"].to_pylist() == times
    assert kinds(table) == {"until": "date", "zone": "category"}


def test_int96_times_keep_the_text_that_label_stores_know(tmp_path):
    path = tmp_path / "a.parquet"
    pd.DataFrame({"t": pd.to_datetime(["2020-01-01"])}).to_parquet(
        path, use_deprecated_int96_timestamps=True
    )
    assert cells(open_table(path)) == {"t": ["2020-01-01 00:00:00.000000000"]}


def test_parquet_parts_need_no_suffix(tmp_path):
    for name in ("000000_0", "part.c000", "part.parquet.bak", "_metadata"):
        parquet.write_table(pa.table({"x": [1, 2]}), tmp_path / name)
    (tmp_path / "README").write_text("notes")
    assert sorted(file.name for file in parquet_files(tmp_path)) == ["000000_0", "part.c000"]
    assert cells(open_table(tmp_path / "000000_0")) == {"x": ["1", "2"]}


@pytest.mark.parametrize(
    ("log", "system"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/a", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_old_versions_is_refused(tmp_path, log, system):
    for file in (tmp_path / "sales" / log, tmp_path / "sales/year=1/a.parquet"):
        file.parent.mkdir(parents=True)
        file.touch()
    for folder in (tmp_path, tmp_path / "sales", tmp_path / "sales/year=1"):
        with pytest.raises(ValueError, match=f"sales holds a table of {system}.*old and deleted"):
            parquet_files(folder)


def test_the_parts_of_a_folder_know_their_index(tmp_path):
    for part in range(2):
        index = pd.Index(np.arange(30) ** 2 + part, name="position")
        pd.DataFrame({"x": np.arange(30) % 3}, index).to_parquet(tmp_path / f"00000{part}_0")
    folder = Folder.open(tmp_path, ReadOptions())
    assert kinds(folder.read(1)) == {"x": "number", "position": "left out"}


def test_an_address_is_called_one():
    with pytest.raises(ValueError, match=r"s3://bucket/a\.csv is an address"):
        read_table("s3://bucket/a.csv")


def test_a_workbook_keeps_long_ids_and_tells_of_formulas_without_values(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "twice"], [4006381333000, "=A2*2"], [1.5, 3], [7, 14]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(Notice, match="no stored value, as in cell B2"):
        assert cells(open_table(tmp_path / "a.xlsx"))["id"] == ["4006381333000", "1.5", "7"]


ARFF = r"""% it's a comment
@RELATION 'pets'
@attribute 'body weight' NUMERIC % in kg
@attribute kind{thé,'big cat', "it's", 'a,b'}
@attribute note string
@attribute born date
@attribute seen date "dd/MM/yyyy 'at' HH:mm"
@DATA
1,thé,50%,2020-01-02T03:04:05,?
2, 'big cat', 'say \'hi\'\n100%', ?, '31/01/2024 at 09:30' % so it's said
?	"it's"	x	?	?
{0 4, 1 'a,b', 2 y}
{}, {2.5}
"""


def test_arff_as_weka_writes_it(write):
    with pytest.warns(Notice, match="weights"):
        table = open_table(write(ARFF, "a.arff"))
    assert cells(table) == {
        "body weight": ["1", "2", None, "4", "0"],
        "kind": ["thé", "big cat", "it's", "a,b", "thé"],
        "note": ["50%", "say 'hi'\n100%", "x", "y", None],
        "born": ["2020-01-02 03:04:05", *[None] * 4],
        "seen": [None, "2024-01-31 09:30:00", *[None] * 3],
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,a,3", "Line 4 .*3 values where 2"),
        ("{2 a}", "Line 4 .*index below 2"),
        ("1,c", "'y' .*'c' is not among"),
        ("one,a", "'x' .*is numeric.*'one'"),
    ],
)
def test_faulty_arff_rows_are_refused(write, row, message):
    with pytest.raises(ValueError, match=message):
        open_table(write(f"@attribute x real\n@attribute y {{a,b}}\n@data\n{row}\n", "a.arff"))


def test_a_nominal_with_a_value_for_each_row_is_an_id(write):
    names = [f"n{n}" for n in range(30)]
    body = "".join(f"{name},{n % 3}\n" for n, name in enumerate(names))
    text = f"@attribute name {{{','.join(names)}}}\n@attribute x real\n@data\n{body}"
    with pytest.warns(Notice, match="IDs or free text: 'name'"):
        TableEncoder().fit(open_table(write(text, "a.arff")))


@pytest.mark.parametrize(
    "text",
    [
        '  x    y  town\n1.5   20  "New York"\n\n 12  300  Rome\n',
        "x     y     town\n1.5   20    New York\n12    300   Rome\n",
        '# cars\nx  y\ttown\n1.5  20\t"New York"\n12  300\tRome\n',
        'x y town\r\n1.5 20 "New York"\r\n12 300 Rome\r\n',
    ],
)
def test_columns_lined_up_with_spaces(write, text):
    expected = {"x": ["1.5", "12"], "y": ["20", "300"], "town": ["New York", "Rome"]}
    assert cells(open_table(write(text, "a.txt"))) == expected


def test_a_lone_column_is_not_split_but_a_separator_is_suggested(write):
    assert open_table(write("town\nNew York\nSan Jose\n")).columns == ["town"]
    path = write("x:y\na:b\nc:d\n")
    with pytest.warns(Notice, match="one column.*separator=':'"):
        open_table(path)
    assert open_table(path, ReadOptions(separator=":")).columns == ["x", "y"]


@pytest.mark.parametrize(
    "second",
    [",Response,Response,Response", "Who?,Tea?,Coffee?,Which?", ",Tea,Coffee,", "no.,,,kind"],
)
def test_a_second_header_above_categories_stops(write, second):
    body = [f"{n},{'ab'[n % 2]},{'cde'[n % 3]},{'fg'[n % 5 > 1]}" for n in range(60)]
    path = write("\n".join(["id,q1,q2,label", second, *body]))
    with pytest.raises(ValueError, match=r"second header row.*header=True"):
        open_table(path)
    with pytest.warns(Notice, match="second header row"):
        assert len(open_table(path, ReadOptions(header=True))) == 61


@pytest.mark.parametrize(
    "headers",
    [
        "ID,Drinks,,,,,,Score,Group\n,a,b,c,d,e,f,Response,Response",
        "ID,Drinks,,,,,,,\n,a,b,c,d,e,f,g,h",
        "ID,Drinks,,,,,,Score,Group\nno.,a,b,c,d,e,f,Answer,Answer",
    ],
)
def test_a_header_with_many_gaps_is_no_title(write, headers):
    body = "".join(f"\n{n * 13},{'a' * (n % 2)},b,,d,,f,{n % 5},x" for n in range(30))
    with pytest.raises(ValueError, match="second header row"):
        open_table(write(headers + body))
    table = open_table(write(headers.split("\n")[0] + body))
    assert (table.columns[:2], len(table)) == (["ID", "Drinks"], 30)


def test_a_second_header_stops_a_short_survey_too(write):
    with pytest.raises(ValueError, match=r"second header row.*'Response'"):
        open_table(write("id,q,label\n,Response,Response\n1,Yes,a\n2,No,b\n"))


def test_a_long_run_of_digits_or_spaces_does_not_hang(write):
    text = f"x,y\n{'9' * 200_000} x,1{' ' * 200_000}x\nb,c\n"
    assert kinds(open_table(write(text))) == {"x": "category", "y": "category"}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ((json.dumps({f"k{n}": 1}) for n in range(120_000)), "different keys"),
        (['{"a":' * 3000 + "1" + "}" * 3000], "nested too deeply"),
        (['{"a":' + "[" * 100_000 + "]" * 100_000 + "}"], "nested too deeply"),
    ],
    ids=["keys", "objects", "lists"],
)
def test_json_beyond_the_limits_is_refused(write, lines, message):
    with pytest.raises(ValueError, match=message):
        open_table(write("\n".join(lines), "a.jsonl"))


def test_records_may_lack_a_key_unless_it_may_be_misspelt(write):
    encoder = TableEncoder().fit([{"a": 1, "b": 2}, {"a": 2, "b": 4}, {"a": 5}])
    for records in ({"a": 7}, {"a": 7, "c": 1}, open_table(write('{"a": 7}', "a.jsonl"))):
        with pytest.warns(Notice, match="no 'b', which counts as missing"):
            assert encoder.transform(records).tolist() == [[7, 4, 1]]
    with pytest.warns(Notice, match="no 'a', which counts as missing"):
        assert encoder.transform({"b": 7}).tolist() == [[2, 7, 0]]
    with pytest.raises(ValueError, match="needs 'a'"):
        encoder.transform({"aa": 1, "b": 7})
