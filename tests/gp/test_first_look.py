"""The quick looks at the labels that set the prior, against brute force and on pure chance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from fewfit.gp.contrasts import find_contrasts
from fewfit.gp.effects import UNSEEN, Categories, find_effects, find_flag_effects
from fewfit.gp.relevance import relevance
from fewfit.gp.ridge import fit_ridge
from fewfit.gp.steps import sharp_steps
from fewfit.gp.wild import far_bounds


@pytest.mark.parametrize("width", [4, 50])
def test_ridge_is_scikit_learns(width):
    rng = np.random.default_rng(width)
    A = rng.normal(size=(30, width))
    y = A[:, :4].sum(axis=1) + rng.normal(size=30)
    A, y = A - A.mean(axis=0), y - y.mean()
    ours = fit_ridge(A, y[:, None])
    theirs = Ridge(1 / ours.signal)
    assert_allclose(ours.slopes[:, 0], theirs.fit(A, y).coef_, atol=1e-6)
    assert_allclose(
        y - ours.errors[:, 0], cross_val_predict(theirs, A, y, cv=LeaveOneOut()), atol=1e-5
    )


def test_the_screen_passes_few_columns_or_all_as_the_labels_say():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 500)), rng.normal(size=(300, 1))
    chances = relevance(X, X[:, [3]] + X[:, [8]] ** 2 + y / 2)
    assert chances[[3, 8]].min() > 0.99
    assert chances.mean() < 0.02
    assert relevance(X + y / 2, y).min() > 0.5


def test_effects_are_found_only_where_equal_values_share_them():
    rng = np.random.default_rng(0)
    X = rng.integers(80, size=(800, 30)).astype(float)
    errors = rng.normal(size=80)[X[:, 4].astype(int)] + rng.normal(size=800)
    features, variances = find_effects(X, np.arange(30), errors[:, None])
    assert features.tolist() == [4]
    assert variances[0] == pytest.approx(1, abs=0.4)


def test_a_category_is_known_in_either_precision():
    values = np.log(np.arange(1.0, 2_000))[:, None]
    categories = Categories.of(values.astype(np.float32), np.array([0]))
    assert_array_equal(categories.numbers(values)[:, 0], np.arange(1_999))
    assert_array_equal(categories.numbers(np.array([[-1.0], [0.3], [9.0]])), UNSEEN)


@pytest.mark.parametrize("n", [30, 300, 3_000])
def test_a_tail_is_not_wild_but_a_value_beyond_a_gap_is(n):
    rng = np.random.default_rng(n)
    size = n, 50
    tails = rng.normal(size=size), rng.lognormal(0, 2, size), rng.standard_t(2, size)
    values = np.hstack(
        [*tails, rng.poisson(0.3, size), rng.exponential(size=size) * (rng.random(size) < 0.1)]
    )
    lows, highs, _ = far_bounds(values)
    assert np.mean((lows > values.min(axis=0)) | (highs < values.max(axis=0))) < 0.03
    values[0, :50] = 99_999
    assert_array_equal(far_bounds(values)[1][:50], values[1:, :50].max(axis=0))


@pytest.mark.parametrize("shared", [3, 30])
def test_contrasts_undo_what_columns_share_and_leave_the_others_alone(shared):
    rng = np.random.default_rng(shared)
    own, level = rng.normal(size=(300, 4)), shared * rng.normal(size=(300, 1))
    X = np.hstack([own + level, level, rng.normal(size=(300, 5)), 2 * level])
    contrasts = find_contrasts(X, own[:, :1], np.full(11, -1))
    assert contrasts.features.tolist() == [0, 1, 2, 3]
    assert np.corrcoef(contrasts.values(X).T, own.T).diagonal(4).min() > 0.98
    assert find_contrasts(X, own[:, :1], np.zeros(11, int)) is None
    assert find_contrasts(own, own[:, :1], np.full(4, -1)) is None


def test_steps_are_found_where_they_hold_for_some_rows_and_not_in_slopes():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(200, 8)), 0.1 * rng.normal(size=(200, 1))
    rule = (X[:, [0]] > 0.5) + 1.0 * (X[:, [1]] > 0) * (X[:, [2]] > -0.3)
    steps = sharp_steps(X, rule + noise, np.ones(8))
    assert sorted(steps) == [0, 1, 2]
    assert_allclose([np.mean(steps[at]) for at in range(3)], [0.5, 0, -0.3], atol=0.1)
    assert not sharp_steps(X, X[:, [0]] + np.sin(X[:, [1]]) + noise, np.ones(8))


def test_flags_get_effects_only_where_their_categories_share_errors():
    rng = np.random.default_rng(0)
    shops, towns = rng.integers(12, size=(2, 300))
    X, columns = np.hstack([np.eye(12)[shops], np.eye(12)[towns]]), np.repeat([0, 1], 12)
    errors = rng.normal(size=12)[shops] + rng.normal(size=300)
    assert find_flag_effects(X, columns, errors[:, None]).features.tolist() == list(range(12))
    assert find_flag_effects(X, columns, rng.normal(size=(300, 1))) is None


@pytest.mark.filterwarnings("error")
def test_categories_of_one_row_each_get_no_effects():
    errors = np.random.default_rng(0).normal(size=(8, 1))
    assert find_flag_effects(np.eye(8), np.zeros(8, int), errors) is None
