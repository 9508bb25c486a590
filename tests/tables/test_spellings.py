"""How cells are read: as the model read its training rows, each row on its own, doubts told."""

import datetime
import json
import math
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fewfit import TableEncoder, load, read_table, save
from fewfit.common.messages import Notice, collecting_notices
from fewfit.tables import ReadOptions, as_table, open_table
from fewfit.tables.columns import read_cells
from fewfit.tables.version_1 import Version1Column

pytestmark = pytest.mark.filterwarnings("error")


def column(*cells):
    return pd.DataFrame({"x": list(cells)})


def read(cells, kind):
    return read_cells(as_table(column(*cells)), "x", kind)


def days(text):
    return pd.Timestamp(text, tz="UTC").as_unit("s").timestamp() / 86_400


@pytest.fixture
def table(write):
    def table(*lines, **options):
        path = write("\n".join(["x;y", *lines]) + "\n")
        return open_table(path, ReadOptions(expected=("x",), **options))

    return table


@pytest.mark.parametrize(
    ("trained", "options", "row", "expected"),
    [
        (["45.500;1,5", "2.250;3"], {}, "75.000;2", 75_000),
        (["45.500;1", "2.250;3"], {"decimal": ","}, "75.000;2", 75_000),
        (["455;1,5", "22;3"], {}, "75.000;2", 75_000),
        (["45,500;1.5", "2,250;3"], {}, "75,000;2", 75_000),
        (["4.5;1", "2.25;3"], {}, "7,5;2", 7.5),
        (["4,5;1", "2,25;3"], {}, "7.5;2", 7.5),
    ],
)
def test_the_decimal_mark_is_remembered(table, tmp_path, trained, options, row, expected):
    from_file = TableEncoder().fit(table(*trained, **options))
    from_frame = TableEncoder().fit(read_table(tmp_path / "data.csv", **options))
    assert from_file.columns_ == from_frame.columns_
    assert from_file.transform(table(row))[0, 0] == expected


def test_a_file_with_another_mark_stops_where_that_matters(table):
    encoder = TableEncoder().fit(table("4.5;1.5", "2.25;3"))
    assert encoder.transform(table("1,25;1,5"))[0].tolist() == [1.25, 1.5]
    with pytest.raises(ValueError, match=r"'1.250'.*another decimal mark.*decimal=','"):
        encoder.transform(table("1.250;1,5", "1,125;2"))
    assert encoder.transform(table("1.250;1,5", decimal=","))[0, 0] == 1250


@pytest.mark.parametrize("spell", [float, str])
@pytest.mark.parametrize(("step", "expected"), [(0.25, 1.25), (90.5, 1250)])
def test_the_range_of_training_settles_a_separator_that_it_never_had(table, spell, step, expected):
    encoder = TableEncoder().fit(column(*(spell(n * step) for n in range(20))))
    for batch in (table("1,250;1"), table("1,250;1", "2.5;1"), column("1,250", "2,5")):
        assert encoder.transform(batch)[0, 0] == expected


def test_a_file_with_both_marks_is_predicted_without_a_word(table):
    both = table(*(f"{n},125;{n % 7}.0" for n in range(1, 30)), "4,5;1.0")
    X = (encoder := TableEncoder()).fit_transform(both)
    assert X[0].tolist() == [1.125, 1]
    np.testing.assert_array_equal(encoder.transform(both), X)


def test_points_that_may_separate_thousands_are_announced(table):
    with pytest.warns(Notice, match="'1.200' is read as a decimal mark.*decimal=','"):
        TableEncoder().fit(table("950;1", "1.200;3"))


def test_the_unit_is_remembered():
    encoder = TableEncoder().fit(column("1 kg", "2 kg", "4 kg"))
    with pytest.warns(Notice, match="'9 lb'"):
        assert encoder.transform(column("7 kg", "9 lb", "8")).ravel().tolist() == [7, 2, 8]
    with pytest.warns(Notice, match="unit '%', and had none"):
        TableEncoder().fit(column("0.1", "0.5")).transform(column("30%"))


def test_odd_cells_never_stop_a_prediction():
    encoder = TableEncoder().fit(column(1.0, 2.0, 4.0))
    for cells in (["inf", "inf", "0.5"], ["inf", "-inf"] * 10, ["pending", "tbd"]):
        with pytest.warns(Notice, match="counts as missing"):
            assert encoder.transform(column(*cells))[:2].tolist() == [[2], [2]]


def test_drift_is_announced():
    frame = pd.DataFrame({"plan": ["basic", "plus", "pro"] * 10, "fee": np.arange(30) * 1.5})
    encoder = TableEncoder().fit(frame)
    for change, message in [
        ({"plan": [1, 2, 3] * 10}, "100% of the rows, column 'plan'.*'1'"),
        ({"fee": frame["fee"] * 100}, "97% of the rows, column 'fee'.*outside the 0 to 43.5.*unit"),
        ({"fee": None}, "100% of the rows, column 'fee'.*missing"),
    ]:
        with pytest.warns(Notice, match=message):
            encoder.transform(frame.assign(**change))
    encoder.transform(frame.assign(plan=["new", *frame["plan"][1:]]))


@pytest.mark.parametrize(
    ("cells", "span"),
    [
        (np.arange(1960, 2020), "1960 to 1989"),
        (pd.date_range("2024-01-01 09:30", periods=60), "2024-01-01 to 2024-01-30"),
    ],
)
def test_later_rows_are_called_extrapolations_and_nothing_else(cells, span):
    encoder = TableEncoder().fit(column(*cells[:30]))
    encoder.transform(column(*cells[:30]))
    with pytest.warns(Notice, match=f"100% .* outside the {span} of training; .*extrapolations.$"):
        encoder.transform(column(*cells[30:]))


def test_a_wild_cell_is_announced():
    with pytest.warns(Notice, match=r"'99999' in row 60, far from its other numbers \(20 to 79\)"):
        TableEncoder().fit(column(*np.random.default_rng(0).permutation(60) + 20, 99999))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Nov-99", "1999-11-01"),
        ("Feb-05", "2005-02-01"),
        ("Mar 24", "2024-03-01"),
        ("Mar '24", "2024-03-01"),
        ("04-Jul-22", "2022-07-04"),
        ("04JUL2022", "2022-07-04"),
        ("2022-Jul-04", "2022-07-04"),
        ("July 4th, 2022", "2022-07-04"),
        ("the day", None),
        ("Monday, 4th of July 2022 at 2:30 p.m.", "2022-07-04 14:30"),
        ("Sept. 4, 2022 12:05 AM", "2022-09-04 00:05"),
        ("1939, May", "1939-05-01"),
        ("07/2022", "2022-07-01"),
        ("2022-Q3", "2022-07-01"),
        ("20220704", "2022-07-04"),
        ("04.07.22", "2022-07-04"),
        ("2022-07-04 14:30:00 EDT", "2022-07-04 18:30"),
        ("2022-07-04T14:30:00.500+05:30", "2022-07-04 09:00:00.5"),
        ("Mon, 04 Jul 2022 14:30:00 GMT", "2022-07-04 14:30"),
        ("Mon Jul  4 14:30:00 -0100 2022", "2022-07-04 15:30"),
        ("Mon Jul 04 2022 14:30:00 GMT+0200 (Central European Summer Time)", "2022-07-04 12:30"),
        ("04/Jul/2022:14:30:00 +0000", "2022-07-04 14:30"),
        ("3:15 pm July 4th, 2022", "2022-07-04 15:15"),
        ("3:15 PM EDT, Mon 4 Jul 2022", "2022-07-04 19:15"),
        ("3:15 pm Oct 4, 2022 PDT", "2022-10-04 22:15"),
        ("9:05 Sat August 6 2022", "2022-08-06 09:05"),
        ("14:30:05+02:00 2022-07-04", "2022-07-04 12:30:05"),
        ("14:30 25/07/2022", "2022-07-25 14:30"),
        ("3pm on 4 July 2022", "2022-07-04 15:00"),
        ("July 4, 2022 at 3 PM", "2022-07-04 15:00"),
        ("2022-07-04 14:30 America/New_York", "2022-07-04 18:30"),
        ("2022-01-04 14:30 America/New_York", "2022-01-04 19:30"),
        ("July 4, 2022 2:30 PM Pacific Daylight Time", "2022-07-04 21:30"),
        ("2022-07-04 14:30 user logged in", None),
        ("3:15 pm", None),
        ("May", None),
        ("Marble 12", None),
        ("2022-02-31", None),
        ("1.2.10", None),
    ],
)
def test_dates(cell, expected):
    value = np.nan if expected is None else days(expected)
    np.testing.assert_allclose(read([cell], "date").values, value, rtol=0, atol=1e-5)


@pytest.mark.parametrize("layout", ["%m/%d/%y", "%d-%b-%y"])
@pytest.mark.parametrize(("first", "last"), [(1935, 2005), (1962, 1975), (1985, 2045)])
def test_years_of_two_digits_stay_in_one_run(layout, first, last):
    times = [pd.Timestamp(year, 2, 25) for year in range(first, last + 1)]
    cells = [f"{time:{layout}}" for time in times]
    X = (encoder := TableEncoder()).fit_transform(column(*cells))
    np.testing.assert_array_equal(X, TableEncoder().fit_transform(column(*times)))
    np.testing.assert_array_equal(encoder.transform(column(cells[0])), X[:1])


def test_dates_in_both_orders_are_announced_and_predicted():
    cells = ["25/02/2024", "02/26/2024", "01/03/2024"]
    with pytest.warns(Notice, match="some dates start with the month"):
        encoder = TableEncoder().fit(column(*cells))
    with collecting_notices():
        assert [encoder.transform(column(cell))[0, 0] for cell in cells] == [-1, 0, 4]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$4.2M", "$310K", "€1.5 bn", "($2k)", "$12"], [4.2e6, 310e3, 1.5e9, -2e3, 12]),
        (["0 days 01:30:00", "1 day, 0:00:01.5", "-1 days +23:00:00"], [5400, 86401.5, -3600]),
        (["1 year", "3 years"], [1, 3]),
        (["1 days", "3 days"], [86400, 259200]),
        (["P0DT1H30M0S", "PT45S"], [5400, 45]),
        (["14:30", "2:30 PM", "12:00:05 am"], [52200, 52200, 5]),
    ],
)
def test_magnitudes_durations_and_times_of_day(cells, expected):
    assert read(cells, "number").values.tolist() == expected


def test_figures_that_were_not_read_are_announced():
    with pytest.warns(Notice, match="'1.0k', which count as categories.*types="):
        TableEncoder().fit(column(*[f"{1 + n / 10}k" for n in range(30)] * 3))


def test_categories_stay_as_written():
    encoder = TableEncoder().fit(column("3.1", "3.10", "beta", "007", "7", "beta"))
    names = ["x=3.1", "x=3.10", "x=007", "x=7", "x=beta"]
    assert encoder.get_feature_names_out().tolist() == names
    assert encoder.transform(column("3.10", "7", "3.1")).argmax(axis=1).tolist() == [1, 3, 0]


def test_a_version_1_column_reads_as_it_did():
    def parsed(kind, *cells):
        with collecting_notices():
            return Version1Column("x", kind).parse(as_table(column(*cells)), "x").tolist()

    np.testing.assert_array_equal(
        parsed("number", "1.5", "2.5", "3,5", "$1k"), [1.5, 2.5, *[np.nan] * 2]
    )
    assert parsed("number", "1.500", "2,5") == [1500, 2.5]
    np.testing.assert_array_equal(parsed("date", "2 Jan 1970", "July 4th, 2022"), [1, np.nan])


def test_a_date_gives_its_calendar_on_its_own_clock():
    cells = ["2024-01-06T00:30+02:00", "2024-03-04T18:00-05:00", None, "1969-12-31T06:00Z"]
    X = (encoder := TableEncoder()).fit_transform(column(*cells))
    names = ["x", "x is missing", "x weekday", "x weekend", "x month", "x hour"]
    assert encoder.get_feature_names_out().tolist() == names
    assert X[:, 1:].tolist() == [
        [0, 5, 1, 1, 0.5],
        [0, 0, 0, 3, 18],
        [1, 2, 0, 3, 6],
        [0, 2, 0, 12, 6],
    ]
    typed = column(pd.Timestamp(cells[0]))
    np.testing.assert_array_equal(encoder.transform(typed), X[:1])
    weekdays = TableEncoder().fit(column("2024-01-08", "2024-01-09"))
    assert weekdays.get_feature_names_out().tolist() == ["x", "x weekday"]


def test_an_encoder_is_saved_whole(tmp_path):
    when = pd.date_range("2024-01-01", periods=200, freq="31h")
    frame = pd.DataFrame({"when": when, "town": [f"t{n % 50}" for n in range(200)]})
    save(encoder := TableEncoder(n_labelled=9).fit(frame), tmp_path / "model")
    assert load(tmp_path / "model").columns_ == encoder.columns_
    np.testing.assert_array_equal(
        load(tmp_path / "model").transform(frame), encoder.transform(frame)
    )


def test_categories_are_as_many_as_the_labels_can_teach():
    frame = column(*[f"c{n}" for n in range(200) for _ in range(20 if n else 99)])
    X = TableEncoder().fit_transform(frame)
    assert (X.shape[1], len(set(X[:, -1]))) == (201, 200)  # the frequency tells them all apart
    encoder = TableEncoder(n_labelled=200).fit(frame)
    with pytest.warns(Notice, match="did not have"):
        X = encoder.transform(column("c0", "c99", "new"))
    assert X.shape[1] == 31
    assert X[:, :-1].sum(axis=1).tolist() == [1, 0, 0]
    np.testing.assert_allclose(X[:, -1], np.log([99.5, 20.5, 1]), rtol=1e-6)


def test_features_can_be_computed_from_their_recipes_alone():
    random = np.random.default_rng(0)
    start = datetime.datetime(2023, 1, 1, tzinfo=datetime.UTC)
    frame = pd.DataFrame(
        {
            "when": [
                start + datetime.timedelta(minutes=int(n)) for n in random.integers(9e5, size=300)
            ],
            "size": random.normal(size=300),
            "town": [f" Töwn  {n} " for n in random.zipf(1.3, 300)],
        }
    ).mask(random.random((300, 3)) < 0.1)
    encoder = TableEncoder(keep=["town"])
    X = encoder.fit_transform(frame)
    recipes = json.loads(json.dumps([r for column in encoder.columns_ for r in column.recipes()]))

    def feature(recipe, cell):
        kind = recipe["kind"]
        if kind in ("category", "frequency"):
            key = (
                ""
                if pd.isna(cell)
                else " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
            )
            return (
                key == recipe["equals"]
                if kind == "category"
                else math.log(recipe["counts"].get(key, 1))
            )
        if kind == "missing" or pd.isna(cell):
            return pd.isna(cell) if kind == "missing" else recipe["if_missing"]
        if kind == "number":
            return cell
        calendar = {"weekday": cell.weekday(), "weekend": cell.weekday() > 4, "month": cell.month}
        return (
            calendar | {"date": cell.timestamp() / 86_400, "hour": cell.hour + cell.minute / 60}
        )[kind]

    expected = [
        [feature(recipe, row[recipe["column"]]) - recipe.get("offset", 0) for recipe in recipes]
        for row in frame.to_dict("records")
    ]
    assert {"frequency", "hour", "missing"} <= {recipe["kind"] for recipe in recipes}
    np.testing.assert_allclose(X, expected, rtol=1e-6, atol=1e-6)


def test_rarer_arrow_types_are_read_or_named():
    numbers = np.arange(6.0) ** 2
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(numbers.reshape(3, 2))
    cells = {
        "tensor": tensors,
        "view": pa.array([[1, 2], [3, 4], [5, 7]], pa.list_view(pa.int8())),
        "bytes": pa.array([b"\xff", b"a", b"b"], pa.binary_view()),
        "coded bytes": pa.array([b"\xff", b"a", b"b"]).dictionary_encode(),
        "runs": pa.compute.run_end_encode(pa.array(["a", "a", "b"])),
        "span": pa.array([pa.MonthDayNano([n, 0, 0]) for n in range(3)]),
        "half": pa.array(np.float16([1, 2, 4])),
    }
    with pytest.warns(Notice, match="numbers: 'bytes', 'coded bytes', 'span'"):
        X = TableEncoder().fit_transform(pa.table(cells))
    assert X[2].tolist() == [16, 25, 5, 7, 0, 1, 4]
    binned = TableEncoder().fit(column(*numbers).apply(pd.cut, bins=[-1, 5, 30]))
    assert binned.get_feature_names_out().tolist() == ["x=(-1, 5]", "x=(5, 30]"]
