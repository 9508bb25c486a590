"""The interval of `estimate`, against Wilson's and against tables whose totals are known."""

import numpy as np
import pytest
from scipy import stats

from fewfit.scores.totals import estimate_totals

N, RUNS = 2_000, 80
SIGNAL, NOISE = np.random.default_rng(0).normal(size=(2, N))


def two_classes(chances):
    return np.column_stack([1 - chances, chances])


def held(y, outputs, draw, copies=None):
    """The share of runs whose interval holds the last total, and the interval's mean width."""
    random, ends = np.random.default_rng(1), []
    for _ in range(RUNS):
        drawn, picked = draw(random)
        rows = np.concatenate([drawn, picked]).astype(int)
        found = estimate_totals(outputs, y[rows], rows, np.isin(rows, drawn), copies)
        assert (found.low <= found.estimate).all()
        assert (found.estimate <= found.high).all()
        assert outputs.shape[1] == 1 or found.estimate.sum() == pytest.approx(N)
        ends.append((found.low[-1], found.high[-1]))
    low, high = np.transpose(ends)
    return np.mean((low <= y.sum()) & (y.sum() <= high)), np.mean(high - low)


def only_random(random):
    return random.choice(N, 150, replace=False), []


@pytest.mark.parametrize("hits", [0, 10, 200])
def test_with_no_model_it_is_wilsons_interval(hits):
    truth, rows = (np.arange(400) < hits) * 1, np.arange(400)
    found = estimate_totals(np.zeros((401, 2)), truth, rows, rows >= 0, n_rows=10**9)
    wilson = stats.binomtest(hits, 400).proportion_ci(method="wilson")
    np.testing.assert_allclose([found.low[1] / 1e9, found.high[1] / 1e9], wilson, rtol=0.01)


@pytest.mark.parametrize("cut", [0, 1.5, 3], ids=["common", "rare", "mostly unseen"])
def test_a_good_model_narrows_the_interval_and_a_poor_one_does_no_harm(cut):
    y = (SIGNAL + 0.1 * NOISE - cut > 0) * 1
    models = 0 * SIGNAL, stats.norm.cdf(10 * (SIGNAL - cut)), (NOISE > 0) * 1.0, 1.0 - y
    (_, plain), (_, good), *others = results = [
        held(y, two_classes(chances), only_random) for chances in models
    ]
    assert min(share for share, _ in results) >= 0.91
    assert good <= plain * (0.55 if cut == 0 else 1)
    assert all(width <= 1.001 * plain for _, width in others)


@pytest.mark.parametrize("are_picks_first", [True, False])
def test_picks_that_took_most_of_a_class_bias_nothing(are_picks_first):
    y = (SIGNAL > 1) * 1

    def draw(random):
        free = np.setdiff1d(np.arange(N), np.flatnonzero(y)[: 200 * are_picks_first])
        drawn = random.choice(free, 300, replace=False)
        return drawn, np.setdiff1d(np.flatnonzero(y), drawn)[:200]

    assert held(y, np.zeros((N, 2)), draw)[0] >= 0.93


def test_a_row_with_many_copies_counts_for_all_of_them():
    copies = np.where(
        np.arange(N) < 600, 0, np.where(np.arange(N) < 1_000, np.arange(N) // 8 * 8, np.arange(N))
    )
    y = ((copies < 800) | (SIGNAL[copies] > 1.5)) * 1
    firsts, sizes = np.unique(copies, return_counts=True)

    def draw(random):
        return random.choice(firsts, 150, replace=False, p=sizes / N), []

    assert held(y, np.zeros((N, 2)), draw, copies)[0] >= 0.91


def test_amounts_with_a_long_tail():
    y, outputs = np.exp(1.4 * SIGNAL + 0.3 * NOISE), np.exp(1.3 * SIGNAL)[:, None]
    plain, helped = (held(y, own, only_random) for own in (0 * outputs, outputs))
    assert min(plain[0], helped[0]) >= 0.9
    assert helped[1] < 0.7 * plain[1]


def test_one_wild_output_moves_no_estimate():
    y, rows = SIGNAL + 0.1 * NOISE, np.arange(100)
    outputs = np.append(SIGNAL[:-1], 1e9)[:, None]
    found = estimate_totals(outputs, y[rows], rows, rows >= 0)
    assert found.estimate[0] / N == pytest.approx(y.mean(), abs=0.05)
    assert found.high[0] < N
