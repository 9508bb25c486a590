"""A single record's own path, against that of a table of one row."""

import pickle

import numpy as np
import pandas as pd
import pytest

from fewfit import AutoRegressor
from fewfit.common.messages import collecting_notices
from fewfit.tables import RecordEncoder, TableEncoder

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": rng.integers(18, 70, 300),
        "serial": 1e9 + rng.normal(size=300),
        "tiny": 1e-40 * rng.lognormal(size=300),
        "income": np.where(rng.random(300) < 0.2, np.nan, rng.lognormal(size=300)),
        "price": [f"{value:.2f} €".replace(".", ",") for value in rng.lognormal(size=300)],
        "member": rng.choice(["Yes", "no", None], 300),
        "shop": [f"shop {number}" for number in rng.zipf(1.3, 300) % 60],
        "code": rng.choice(["007", "1", "x"], 300),
        "sold": (np.datetime64("2024-01-01") + rng.integers(400, size=300)).astype(str),
        "constant": 1,
    }
)
ODD = [
    None,
    np.nan,
    np.inf,
    True,
    1,
    1.0,
    7,
    -2.5,
    2**53 + 1,
    10**400,
    1e35,
    "",
    "NA",
    " 12 ",
    "?!",
]


def outcome(encode, record):
    with collecting_notices() as notices:
        return encode(record).tolist(), notices


@pytest.mark.parametrize("column", FRAME.columns)
def test_any_cell_gives_the_features_and_notices_of_a_table_every_time(column):
    with collecting_notices():
        encoder = TableEncoder().fit(FRAME)
    quick = RecordEncoder(encoder.columns_)
    for record, cell in zip(FRAME.to_dict("records"), 2 * [*ODD, *FRAME[column][:5]], strict=False):
        record[column] = cell
        assert outcome(quick.features, record) == outcome(encoder.transform, record)


def test_other_records_take_the_tables_path_and_a_pickle_holds_no_remembered_cell():
    model = AutoRegressor(random_state=0).fit(FRAME, FRAME["age"] + rng.normal(size=300))
    record = FRAME.to_dict("records")[0]
    expected = model.predict(FRAME[:1])
    shouted = {name.upper(): cell for name, cell in record.items()}
    for X in record, [record], shouted, record | {"sold": pd.Timestamp(record["sold"])}:
        assert model.predict(X) == expected
    with pytest.warns(UserWarning, match="did not have"):
        model.predict(record | {"code": "a secret"})
    assert b"a secret" not in pickle.dumps(model)
