import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fewfit import TableEncoder
from fewfit.common.messages import Notice, collecting_notices

pytestmark = pytest.mark.filterwarnings("error")


def kinds(encoder):
    return {column.name: column.kind for column in encoder.columns_}


def test_each_kind_of_column():
    frame = pd.DataFrame(
        {
            "age": ["30", "?", "50", "40"],
            "city": ["Rome", " rome", "NA", "Oslo"],
            "member": [True, False, True, True],
            "day": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-11"]),
            "same": 7,
            "nothing": None,
        }
    )
    encoder = TableEncoder()
    X = encoder.fit_transform(frame)
    names = ["age", "age is missing", "city=", "city=oslo", "city=rome", "member", "day"]
    assert encoder.get_feature_names_out().tolist() == [*names, "day weekday"]
    assert X.dtype == np.float32
    assert X.tolist() == [
        [30, 0, 0, 0, 1, 1, -2, 0],
        [40, 1, 0, 0, 1, 0, -1, 1],
        [50, 0, 1, 0, 0, 1, 0, 2],
        [40, 0, 0, 1, 0, 1, 8, 3],
    ]
    np.testing.assert_array_equal(encoder.transform(frame), X)


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_pandas_typed_or_as_text_in_any_chunks(seed):
    random = np.random.default_rng(seed)
    n = 9_000
    frame = pd.DataFrame(
        {
            "real": random.normal(size=n),
            "digit": random.integers(10, size=n),
            "count": random.integers(11, size=n),
            "word": random.choice(list("abcde"), n),
        }
    )
    expected = pd.get_dummies(frame).to_numpy(np.float32)
    text = pa.table(frame.astype(str))
    cut = int(random.integers(n))
    for table in (frame, text, pa.concat_tables([text.slice(0, cut), text.slice(cut)])):
        np.testing.assert_array_equal(TableEncoder().fit_transform(table), expected)


def test_columns_are_matched_by_name():
    encoder = TableEncoder().fit(pd.DataFrame({"net_pay": [1.0, 3.0], "kind": ["a", "b"]}))
    other = pd.DataFrame({"extra": [0, 0], "Kind": ["B", "unseen"], "Net Pay": ["5", None]})
    assert encoder.transform(other).tolist() == [[5, 0, 1], [3, 0, 0]]
    with pytest.raises(ValueError, match="needs 'kind'"):
        encoder.transform(other.drop(columns="Kind"))
    with pytest.raises(ValueError, match=r"held numbers in training.*'x' in row 0"):
        encoder.transform(pd.concat([other.assign(**{"Net Pay": ["x", "y"]})] * 10))


def test_codes_survive_being_read_as_numbers():
    encoder = TableEncoder().fit(pd.DataFrame({"code": ["007", "12", "A1", "B2"]}))
    assert encoder.transform(pd.DataFrame({"code": [7.0, 12.0]})).argmax(axis=1).tolist() == [1, 0]


def test_ids_and_free_text_are_left_out_unless_kept():
    n = 40
    shuffled = np.random.default_rng(0).permutation(n) * 3
    frame = pd.DataFrame(
        {
            "counter": range(n),
            "customerId": shuffled,
            "code": [f"X{value}" for value in shuffled],
            "review": [f"this is review {value}" for value in shuffled],
            "paid": shuffled,
        }
    )
    with pytest.warns(Notice, match="'counter', 'customerId', 'code', 'review'"):
        assert TableEncoder().fit_transform(frame).shape == (n, 1)
    assert TableEncoder(keep=["counter"]).fit_transform(frame[["counter"]]).shape == (n, 1)
    with pytest.raises(ValueError, match=r"text=\['review'\]"):
        TableEncoder().fit(frame[["review"]])


GAP = np.where(np.arange(40) == 0, np.nan, 1)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("customer_id", (7000 + 13 * np.arange(40)) * GAP, "left out"),
        ("no", np.arange(40) * GAP, "left out"),
        ("no", np.arange(40) * np.roll(GAP, 1), "left out"),
        ("invoice", np.arange(40) + 10_001, "left out"),
        ("order_id", np.arange(40) + 1960, "left out"),
        ("Jahr", np.arange(40) + 1960, "number"),
        ("Jahr", (np.arange(40) + 1960) * GAP, "number"),
        ("age", np.arange(40) + 18, "number"),
        ("Week", np.arange(40) + 1, "number"),
        ("ratio", np.where(np.arange(40) % 4, np.arange(40) / 7, np.inf), "number"),
        ("ratio", np.where(np.arange(40) % 4, -np.inf, np.arange(40) / 7), "number"),
        ("ratio", [*(np.arange(20) / 7), *["∞", "-Infinity"] * 10], "number"),
    ],
)
def test_ids_are_told_from_quantities(name, cells, kind, as_text):
    frame = pd.DataFrame({name: list(map(str, cells)) if as_text else cells, "x": [0, 1] * 20})
    with collecting_notices():
        assert kinds(TableEncoder().fit(frame))[name] == kind


@pytest.mark.parametrize("cell", ["about 3", "inf"])
def test_an_odd_cell_among_numbers_is_named(cell):
    frame = pd.DataFrame({"x": [*map(str, np.arange(30) / 4), cell]})
    with pytest.warns(Notice, match=f"'{cell}' in row 30"):
        assert TableEncoder().fit_transform(frame)[30, 1] == 1


def test_a_recurring_word_among_few_numbers_makes_categories():
    frame = pd.DataFrame({"children": [*"012" * 9, "3+", "3+"]})
    assert kinds(TableEncoder().fit(frame)) == {"children": "category"}


def test_numbers_far_from_zero_keep_their_detail():
    near = np.random.default_rng(0).normal(size=(50, 1))
    X = TableEncoder().fit_transform(near + 1.7e9)
    np.testing.assert_allclose(X - X[0], near - near[0], atol=1e-5)


def test_the_order_of_dates_is_remembered_and_never_mixed():
    encoder = TableEncoder().fit(pd.DataFrame({"day": ["01/03/2024", "25/02/2024"]}))
    assert encoder.transform(pd.DataFrame({"day": ["02/03/2024"]}))[0, 0] == 1
    for batch in (["02/25/2024"], ["02/25/2024", "25/02/2024"]):
        with pytest.raises(ValueError, match="dates='month-first'"):
            encoder.transform(pd.DataFrame({"day": batch}))


def test_categories_are_bounded():
    names = [f"c{n}" for n in range(100_001)]
    assert TableEncoder().fit_transform(pd.DataFrame({"c": names[:900] * 10})).shape == (9000, 501)
    with pytest.raises(ValueError, match=r"100,001 categories.*ignore=\['c'\]"):
        TableEncoder().fit(pd.DataFrame({"c": names * 3}))
    with pytest.raises(ValueError, match="No column"):
        TableEncoder().fit(pd.DataFrame({"c": [f"head of {name}" for name in names] * 3}))


def test_works_in_a_pipeline_whatever_the_index():
    frame = pd.DataFrame({"kind": list("abab") * 5, "mixed": [1, "x", 2.5, None] * 5}, [3] * 20)
    y = frame["kind"] == "a"
    assert make_pipeline(TableEncoder(), LogisticRegression()).fit(frame, y).score(frame, y) == 1
