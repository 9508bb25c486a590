import numpy as np
import pandas as pd
import pytest

from fewfit.common.messages import Notice
from fewfit.datasets import Dataset
from fewfit.datasets.kinds import holds_amounts
from fewfit.tables import open_table, read_amounts

pytestmark = pytest.mark.filterwarnings("error")

random = np.random.default_rng(0)
AMOUNTS = {
    "measures": random.normal(size=8),
    "a score in whole points": random.integers(25, 347, 442),
    "ages": random.integers(18, 90, 500),
    "a few prices": random.integers(100, 900, 12) * 1000,
    "counts with two tails": random.binomial(120, 0.1, 4000),
    "percentages, some zero": [0] * 50 + [*random.integers(55, 100, 900)],
    "money as text, with gaps": [f"${n:,}" for n in random.integers(9999, size=30)] + [None] * 99,
}
CLASSES = {
    "words": ["a", "b"] * 20,
    "booleans": [True, False] * 20,
    "ratings in halves": random.integers(2, 11, 100) / 2,
    "a few of 77 codes": random.integers(77, size=25),
    "all of 77 codes": random.integers(77, size=5000),
    "all of 300 codes": random.integers(300, size=3000),
    "status codes": [200, 404, 500] * 9,
    "padded codes": [f"{n:05}" for n in random.integers(9999, size=50)],
    "a categorical": pd.Categorical(random.normal(size=50)),
    "nothing": [None, None],
}


@pytest.mark.parametrize("name", AMOUNTS | CLASSES)
def test_amounts_are_told_from_classes(name):
    assert holds_amounts((AMOUNTS | CLASSES)[name]) == (name in AMOUNTS)


def test_amounts_are_read_by_the_spelling_of_the_table(write):
    table = open_table(write("x;y;z\n1,5;45.500;a\n2,5;;b\n3,5;soon;c\n4,5;7;d\n"))
    with pytest.warns(Notice, match="'soon' in row 2"):
        np.testing.assert_array_equal(read_amounts(table, "y"), [45500, np.nan, np.nan, 7])
    with pytest.raises(ValueError, match="'z' does not hold amounts"):
        read_amounts(table, "z")


def test_classes_that_look_like_an_amount_are_announced(write):
    table = open_table(write([["y"], *AMOUNTS["a score in whole points"][:, None]]))
    with pytest.warns(Notice, match="in 442 rows, and looks like an amount"):
        Dataset.of(table, "y").with_batches([])
