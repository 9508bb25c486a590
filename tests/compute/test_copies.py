import numpy as np
import pytest
from scipy import sparse

from fewfit.compute.copies import copies_of


def hot(codes):
    return np.eye(codes.max() + 1)[codes]


def coins(random, n, share=0.5):
    return random.random(n) < share


def fine_tables(random, n=300):
    """Features and labels in which equal rows are all but impossible."""
    levels = random.integers(3, size=(n, 2)) * 1.0
    yield random.normal(size=(n, 8)), coins(random, n)
    yield random.normal(size=(n, 1)), coins(random, n)
    yield random.normal(size=(n, 400)).astype(np.float32), None
    yield np.c_[levels, random.normal(size=n)], coins(random, n)
    yield levels, random.normal(size=n)
    yield random.integers(2, size=(n, 30)) * 1.0, coins(random, n, 0.1)
    yield sparse.random_array((n, 5_000), density=0.002, format="csr", rng=0), coins(random, n)


def coarse_tables(random, n=600):
    """Independent rows, of which many are equal: features, labels and each feature's column."""
    levels, shop = random.integers(4, size=(n, 3)), random.integers(100, size=n)
    yield levels * 1.0, coins(random, n), None
    yield levels * 1.0, None, None
    yield levels * 1.0, levels.sum(axis=1) > 4, None
    yield levels * 1.0, random.poisson(20, n), None
    yield np.c_[levels, levels[:, :2] * 2.5, levels[:, 0] > 1], levels[:, 2] > 1, None
    yield np.hstack([hot(codes) for codes in levels.T]), levels[:, 0] > 1, np.arange(12) // 4
    yield (random.random((n, 10)) < 0.1) * 1.0, coins(random, n), None
    yield hot(shop), shop % 2, np.zeros(100, int)
    yield random.normal(size=(100, 6))[shop], coins(random, n), None  # facts about each shop
    yield random.normal(size=(100, 6))[shop], coins(random, n, 0.04), None
    yield random.normal(size=(3, 6))[shop % 3], shop % 3, None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("extra", [0.05, 0.5, 4])
def test_any_share_of_copies_is_found(seed, extra):
    random = np.random.default_rng(seed)
    for number, (X, y) in enumerate(fine_tables(random)):
        origins = np.append(np.arange(300), random.integers(300, size=int(300 * extra)))
        found = copies_of(X[origins], None if y is None else y[origins])
        np.testing.assert_array_equal(found, origins, f"table {number}")


@pytest.mark.parametrize("seed", range(8))
def test_rows_that_agree_by_chance_are_no_copies(seed):
    for number, (X, y, columns) in enumerate(coarse_tables(np.random.default_rng(seed))):
        np.testing.assert_array_equal(copies_of(X, y, columns), np.arange(600), f"table {number}")


def test_a_coarse_table_that_is_repeated_keeps_its_own_rows():
    X, y, _ = next(coarse_tables(np.random.default_rng(0)))
    found = copies_of(np.tile(X, (3, 1)), np.tile(y, 3))
    assert np.bincount(found)[found].tolist() == [3] * 1800
    np.testing.assert_array_equal(np.tile(X, (3, 1))[found], np.tile(X, (3, 1)))


def test_a_row_of_zeros_is_chance_where_other_rows_are_copied():
    random = np.random.default_rng(0)
    X = np.where(random.random((500, 4)) < 0.6, random.normal(size=(500, 4)), 0)
    origins = np.append(np.arange(500), random.integers(500, size=1000))
    found, is_blank = copies_of(X[origins]), ~X[origins].any(axis=1)
    np.testing.assert_array_equal(found, np.where(is_blank, np.arange(1500), origins))


def test_equal_features_that_have_each_label_often_are_separate_rows():
    random = np.random.default_rng(0)
    X = np.r_[random.normal(size=(300, 4))[np.arange(500) % 300], np.full((100, 4), -9.0)]
    y = np.r_[np.arange(500) % 2, np.arange(100) < 10]
    np.testing.assert_array_equal(copies_of(X, y), np.r_[np.arange(500) % 300, 500:600])
