"""Frames and records give the features that files give, and `read_table` joins the two."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fewfit import TableEncoder, read_table
from fewfit.tables import as_table, open_table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def frame(rows, write):
    return read_table(write(rows)).drop(columns="label")


def test_frames_arrays_and_records_give_the_same_features(frame):
    encoder = TableEncoder().fit(frame)
    X = encoder.transform(frame)
    records = frame.to_dict("records")
    polars = pl.from_pandas(frame)
    for other in (
        records,
        frame.to_dict("list"),
        polars,
        polars.with_columns(pl.col("city").cast(pl.Categorical)),
        polars.with_columns(pl.col("city").cast(pl.Enum(list(frame["city"].unique())))),
        frame.to_numpy(),
        frame.to_numpy().tolist(),
        frame.set_axis(pd.Index(np.arange(30) ** 2, name="position")),
    ):
        np.testing.assert_array_equal(TableEncoder().fit_transform(other), X)
    for record in (records[3], frame.iloc[3], [frame.iloc[3]]):
        np.testing.assert_array_equal(encoder.transform(record), X[3:4])


@pytest.mark.parametrize("X", [[1, 2], "text", pd.Series([1, 2]), pl.Series([1, 2]), []])
def test_what_is_no_table_is_refused(X):
    with pytest.raises(ValueError, match="Expected a DataFrame"):
        TableEncoder().fit(X)


def test_types_overrule_a_kind():
    frame = pd.DataFrame({"postcode": [8001, 8002, 8001], "size": ["1", "big", "2"]})
    encoder = TableEncoder(types={"Postcode": "category", "size": "number"})
    with pytest.warns(UserWarning, match="'big'"):
        encoder.fit(frame)
    names = ["postcode=8001", "postcode=8002", "size", "size is missing"]
    assert encoder.get_feature_names_out().tolist() == names


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"town": "category"}, "no column 'town'; give `types=`"),
        ({"city": "text"}, "one of: 'number', 'category'"),
        ({"city": "date"}, "No cell of column 'city' is a date"),
        (["city"], "under its name"),
    ],
)
def test_wrong_types_are_refused(frame, types, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder(types=types).fit(frame)


def test_read_table_types_numbers_and_dates_and_leaves_codes(write):
    path = write("n;price;day;code;label\n1;1.234,5;31.01.2024;007;NA\n2;75.000;1.2.2024;12;?\n")
    frame = read_table(path)
    assert [kind.kind for kind in frame.dtypes[:3]] == ["i", "f", "M"]
    assert frame["price"].tolist() == [1234.5, 75000]
    assert frame["day"].dt.strftime("%F").tolist() == ["2024-01-31", "2024-02-01"]
    assert frame["code"].tolist() == ["007", "12"]
    assert frame["label"].fillna("").tolist() == ["NA", ""]
    from_file = TableEncoder().fit_transform(open_table(path))
    np.testing.assert_array_equal(TableEncoder().fit_transform(frame), from_file)


def test_read_table_takes_matrices(write, tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2))
    assert read_table(tmp_path / "a.npy").to_numpy().tolist() == [[1, 0], [0, 1]]
    frame = read_table(write("1 1:0.5 3:2\n-1 2:1\n", "a.libsvm"))
    assert frame.to_numpy().tolist() == [[0.5, 0, 2, 1], [0, 1, 0, -1]]


def test_polars_types_that_arrow_lacks(frame):
    narrow = pl.from_pandas(frame).with_columns(
        pl.col("city").cast(pl.Categorical), pair=pl.concat_list("count", "count")
    )
    wide = narrow.cast({"count": pl.Int128, "pair": pl.List(pl.Int128)})
    X = TableEncoder().fit_transform(narrow)
    np.testing.assert_array_equal(TableEncoder().fit_transform(wide), X)
    huge = pl.DataFrame({"n": pl.Series([2**64, None, 2**65], dtype=pl.Int128)})
    assert TableEncoder().fit_transform(huge)[:, 0].tolist() == [2**64, 2**65, 2**65]


@pytest.mark.parametrize("step", ["Y", "Q", "M", "W", "D", "h"])
def test_periods_are_times_in_a_frame_and_in_any_file(tmp_path, step):
    frame = pd.DataFrame({"at": pd.period_range("2001-01-01", periods=30, freq=step), "x": 1})
    frame.loc[3, "at"] = None
    X = (encoder := TableEncoder()).fit_transform(frame)
    first = 2001 if step == "Y" else (pd.Timestamp("2001-01-01") - pd.Timestamp(0)).days
    assert X[0, 0] + encoder.columns_[0].offset == pytest.approx(first)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv", index=False)
    for path in tmp_path.iterdir():
        for other in (open_table(path), read_table(path)):
            np.testing.assert_array_equal(encoder.transform(other), X)
            np.testing.assert_array_equal(TableEncoder().fit_transform(other), X)


def test_a_model_of_the_ordinals_of_periods_still_gets_them(tmp_path):
    frame = pd.DataFrame({"at": pd.period_range("1970-02", periods=3, freq="M")})
    frame.to_parquet(tmp_path / "a.parquet")
    encoder = TableEncoder().fit(pd.DataFrame({"at": [1, 2, 3]}))
    assert encoder.transform(open_table(tmp_path / "a.parquet")).ravel().tolist() == [1, 2, 3]


def test_a_number_names_a_column_before_it_counts_them():
    table = as_table(pd.DataFrame({2: [1], 0: [1], "x": [1], "y": [1]}))
    assert [table.require(name, "") for name in (2, "0", 3, -2)] == ["column2", "column0", "y", "x"]
