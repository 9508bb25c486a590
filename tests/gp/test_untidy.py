"""Ordinary untidy tables, on which the default model must keep up with a simple one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, roc_auc_score

from fewfit import AutoClassifier, AutoRegressor
from fewfit.common.messages import Notice

pytestmark = pytest.mark.filterwarnings("ignore::fewfit.common.messages.Notice")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(X, y, n):
    kind = AutoClassifier if np.asarray(y).dtype == bool else AutoRegressor
    return kind(random_state=0).fit(X[:n], y[:n])


def score(X, y, n):
    """R² or AUC on the rows after the first n."""
    model = fitted(X, y, n)
    if isinstance(model, AutoRegressor):
        return model.score(X[n:], y[n:])
    return roc_auc_score(y[n:], model.predict_proba(X[n:])[:, 1])


def inside(model, X, y):
    low, high = model.predict_interval(X)
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("counts", [2, 5, "uneven"])
def test_copies_of_rows_change_nothing(rng, counts):
    X = rng.normal(size=(1_150, 4))
    y = X[:, 0] + rng.normal(size=1_150)
    rows = np.repeat(np.arange(150), rng.integers(1, 6, 150) if counts == "uneven" else counts)
    once, copied = fitted(X, y, 150), fitted(X[rows], y[rows], None)
    assert inside(copied, X[150:], y[150:]).mean() == pytest.approx(0.9, abs=0.05)
    assert_allclose(copied.predict(X[150:]), once.predict(X[150:]), atol=0.15)
    once, copied = fitted(X, y > 0, 150), fitted(X[rows], y[rows] > 0, None)
    assert_allclose(copied.predict_proba(X[150:]), once.predict_proba(X[150:]), atol=0.1)


def test_rows_that_agree_by_chance_still_count(rng):
    X = rng.integers(2, size=(900, 2)).astype(float)
    y = rng.random(900) < np.where(X[:, 0], 0.9, 0.2)
    assert_allclose(fitted(X, y, None).predict_proba([[1, 0], [0, 1]])[:, 1], [0.9, 0.2], atol=0.06)


@pytest.mark.parametrize(("n", "wild"), [(1_500, [99_999]), (60, [-9_999]), (600, [5_000] * 6)])
def test_wild_amounts_are_named_and_move_nothing(rng, n, wild):
    X = rng.normal(size=(n + 500, 3))
    truth = 100 + 20 * X[:, 0] + 3 * rng.normal(size=n + 500)
    y = truth.copy()
    y[7 : 7 + len(wild)] = wild
    with pytest.warns(Notice, match=rf"{wild[0]} in row 7\b"):
        model = fitted(X, y, n)
    assert model.score(X[n:], truth[n:]) > 0.96
    assert inside(model, X[n:], truth[n:]).mean() == pytest.approx(0.9, abs=0.07)


@pytest.mark.filterwarnings("error::fewfit.common.messages.Notice")
def test_large_amounts_that_a_column_explains_are_not_wild(rng):
    X = np.c_[rng.normal(size=1_800), np.arange(1_800) % 100 == 0]
    assert score(X, 100 + 5 * X[:, 0] + 20_000 * X[:, 1] + rng.normal(size=1_800), 900) > 0.99


@pytest.mark.parametrize("n", [900, 1_500])
def test_a_long_tail_beside_a_column_that_nearly_equals_it(rng, n):
    y = np.where(rng.random(n + 2_000) < 0.03, rng.lognormal(9, 2.3, n + 2_000), 0).round()
    X = np.c_[y + (rng.random(len(y)) < 0.01) * 500, rng.normal(size=len(y))]
    model = fitted(X, y, n)
    (low, high), predicted = model.predict_interval(X[n:]), model.predict(X[n:])
    assert r2_score(y[n:], predicted) > 0.98
    assert np.all((low >= 0) & (low <= predicted) & (predicted <= high))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["difference", "sum", "growth"])
def test_a_trend_in_noisy_columns_goes_on(kind, seed):
    rng, time = np.random.default_rng(seed), np.linspace(0, 300, 900)
    sales, costs = np.outer([1, 0.6], time) + 20 * rng.normal(size=(2, 900))
    if kind == "growth":
        sales, costs = np.exp(time / 300) * rng.normal(1, 0.07, 900), rng.normal(0, 0.01, 900)
    X, y = np.c_[sales, costs], sales - costs if kind == "difference" else sales + costs
    y += rng.normal(size=900) * y[:600].std() / 3
    assert score(X, y, 600) > RidgeCV().fit(X[:600], y[:600]).score(X[600:], y[600:]) - 0.1


@pytest.mark.parametrize(("n", "slope", "weekly"), [(500, 1, 0), (1_500, -0.3, 30), (90, 2, 10)])
def test_a_trend_goes_on_and_its_interval_widens(rng, n, slope, weekly):
    days = pd.date_range("2020-01-01", periods=n + n // 4)
    X = pd.DataFrame({"day": days, "promotion": rng.integers(2, size=len(days))})
    y = 1_000 + slope * np.arange(len(X)) + weekly * (days.day_of_week > 4) + 20 * X["promotion"]
    y = y.to_numpy() + 5 * rng.normal(size=len(X))
    model = fitted(X, y, n)
    assert model.score(X[n:], y[n:]) > 0.8
    assert inside(model, X[n:], y[n:]).mean() > 0.8
    low, high = model.predict_interval(X)
    assert (high - low)[-10:].mean() > 1.3 * (high - low)[:n].mean()


def test_differences_of_columns_that_nearly_agree(rng):
    opening = 100 * rng.normal(size=800)
    X = np.c_[opening, opening + rng.normal(size=800), rng.normal(size=800)]
    y = X[:, 1] - X[:, 0] + rng.normal(size=800) / 10
    assert score(X, y, 300) > 0.98
    assert score(X, y > 0, 300) > 0.98
    assert score(X, y + X[:, 2], 300) > 0.98


def test_spectra_on_a_drifting_baseline(rng):
    grid, parts = np.linspace(0, 1, 100), rng.random((400, 4))
    peaks = 0.2 * np.exp(-((grid - np.c_[[0.3, 0.4, 0.5, 0.7]]) ** 2) / 0.02)
    X = (
        parts @ peaks
        + rng.normal(size=(400, 2)) @ [grid, grid**0]
        + rng.normal(0, 1e-3, (400, 100))
    )
    assert score(X, parts[:, 1], 150) > 0.98


def test_ten_labels_on_a_line(rng):
    X = rng.normal(size=(8, 310, 5))
    y = 2 * X[..., 0] + X[..., 1] + 0.3 * rng.normal(size=(8, 310))
    ridge = [RidgeCV().fit(a[:10], b[:10]).score(a[10:], b[10:]) for a, b in zip(X, y, strict=True)]
    assert np.mean([score(a, b, 10) for a, b in zip(X, y, strict=True)]) > np.mean(ridge) - 0.04


@pytest.mark.parametrize(
    ("n", "n_shops", "spell"), [(600, 100, "shop {}".format), (600, 100, int), (1_000, 250, hex)]
)
def test_every_category_counts(rng, n, n_shops, spell):
    shops = rng.permutation(np.arange(2 * n) % n_shops)
    X = pd.DataFrame({"shop": list(map(spell, shops)), "x": rng.normal(size=2 * n)})
    y = rng.normal(size=n_shops)[shops] + 0.3 * X["x"].to_numpy() + 0.3 * rng.normal(size=2 * n)
    means = pd.Series(y[:n]).groupby(shops[:n]).mean().reindex(shops[n:]).fillna(0)
    assert score(X, y, n) > r2_score(y[n:], means) + 0.03
    assert score(X, y > 0, n) > roc_auc_score(y[n:] > 0, means) - 0.06


@pytest.mark.parametrize(("n", "n_shops"), [(200, 140), (100, 70), (500, 400)])
def test_categories_of_one_to_three_rows_are_no_id(rng, n, n_shops):
    shops = rng.integers(n_shops, size=3 * n)
    X = pd.DataFrame({"shop": list(map(hex, shops)), "x": rng.normal(size=3 * n)})
    y = rng.normal(size=n_shops)[shops] + 0.1 * rng.normal(size=3 * n)
    assert X["shop"][:n].nunique() > n / 2
    means = pd.Series(y[:n]).groupby(shops[:n]).mean().reindex(shops[n:]).fillna(0)
    assert score(X, y, n) > r2_score(y[n:], means) - 0.05


@pytest.mark.parametrize("seed", range(8))
def test_categories_count_where_one_of_them_dwarfs_the_rest(seed):
    rng = np.random.default_rng(seed)
    shops = rng.integers(100, size=600)
    X = pd.DataFrame({"shop": list(map(hex, shops)), "x": rng.normal(size=600)})
    y = rng.permutation(np.arange(1, 101) ** -1.5)[shops] * rng.normal(1, 0.1, 600)
    known = pd.Series(y[:200]).groupby(shops[:200]).mean()
    means = known.reindex(shops[200:]).fillna(y[:200].mean())
    assert score(X, y, 200) > r2_score(y[200:], means) - 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_few_large_misses_do_not_move_the_amounts_that_are_known_well(seed):
    rng = np.random.default_rng(seed)
    shops = rng.integers(110, size=800)
    X = pd.DataFrame({"shop": list(map(hex, shops)), "x": rng.normal(size=800)})
    y = rng.lognormal(size=110)[shops]
    assert np.median(np.abs(fitted(X, y, 300).predict(X[300:]) - y[300:])) < 0.01


@pytest.mark.parametrize("noise", [0, 1e-3, 0.1])
def test_a_trend_may_bend_beyond_the_range_however_exact_it_was(rng, noise):
    days = np.arange(450.0)
    y = days - 0.2 * np.maximum(days - 300, 0) + rng.normal(0, noise, 450)
    assert inside(fitted(days[:, None], y, 300), days[310:, None], y[310:]).mean() > 0.9


def test_a_sharp_rule_from_a_hundred_labels(rng):
    X = rng.normal(size=(1_100, 4))
    assert score(X, 3.0 * (X[:, 0] > 0.4) + X[:, 1] + rng.normal(0, 0.1, 1_100), 100) > 0.93


def test_copies_do_not_make_a_wide_table_pass_for_pixels(rng):
    X = rng.normal(size=(800, 250))
    y = (X[:, 0] > 0) & (X[:, 1] > 0)
    rows = np.tile(np.arange(300), 3)
    assert fitted(X[rows], y[rows], None).score(X[300:], y[300:]) > 0.93


def test_three_useful_columns_among_a_thousand(rng):
    X = rng.normal(size=(700, 1_000))
    y = 2 * X[:, 0] + X[:, 1] - X[:, 2] + 0.3 * rng.normal(size=700)
    assert score(X, y, 200) > 0.95
    assert score(X, y > 0, 200) > 0.95
    assert score(X, X[:, 5] ** 2 + np.sin(2 * X[:, 9]), 200) > 0.85


@pytest.mark.parametrize("width", [190, 200, 400])
def test_a_long_survey_is_not_taken_for_pixels(rng, width):
    X = rng.integers(1, 6, (900, width)).astype(float)
    assert score(X, (X[:, 0] >= 3) & (X[:, 1] >= 3), 400) > 0.995


@pytest.mark.parametrize("n", [800, 2_000])
def test_intervals_hold_for_each_kind_of_row(rng, n):
    X = pd.DataFrame({"x": rng.uniform(0, 10, 6_000), "wild": rng.random(6_000) < 0.15})
    y = 3 * X["x"].to_numpy() + rng.normal(size=6_000) * np.where(X["wild"], 10, 0.5)
    held = pd.Series(inside(fitted(X, y, n), X[n:], y[n:])).groupby(X["wild"].to_numpy()[n:]).mean()
    assert_allclose(held, 0.9, atol=0.06)


def test_prices_get_no_negative_bound_and_hold_among_the_dearest(rng):
    X = rng.normal(size=(5_000, 5))
    y = np.exp(10 + X[:, 0] + 0.5 * X[:, 1] + 0.3 * rng.normal(size=5_000))
    model = fitted(X, y, 2_000)
    by_price = inside(model, X[2_000:], y[2_000:])[np.argsort(model.predict(X[2_000:]))]
    assert_allclose(by_price.reshape(5, -1).mean(axis=1), 0.9, atol=0.05)
    assert by_price[-300:].mean() > 0.84
    assert model.predict_interval(3 * X)[0].min() >= 0
    assert fitted(X, -y, 300).predict_interval(3 * X)[1].max() <= 0


def test_intervals_allow_for_how_little_a_few_labels_say():
    rng, shares = np.random.default_rng(0), []
    for _ in range(20):
        X = rng.normal(size=(208, 5))
        y = X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=208)
        low, high = AutoRegressor(random_state=0).fit(X[:8], y[:8]).predict_interval(X[8:])
        shares.append(np.mean((low <= y[8:]) & (y[8:] <= high)))
    assert 0.82 < np.mean(shares) < 0.96  # the mean of 20 such fits is known to about 0.05
