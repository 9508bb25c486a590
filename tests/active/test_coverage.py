import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from fewfit import ActiveLearner, simulate
from fewfit.active import coverage
from fewfit.compute.nearest import Found

SPREADING = ["coverage", "farthest_first", "uncertain_farthest_first"]


@pytest.mark.parametrize("seed", range(3))
def test_the_lazy_greedy_is_the_plain_greedy(seed):
    random = np.random.default_rng(seed)
    X, (weights, own) = random.normal(size=(150, 4)), random.random((2, 150))
    between, distances = cdist(X, X), cdist(X, random.normal(size=(3, 4))).min(axis=1)
    picks = coverage._pick(between.astype(np.float32), distances, weights, own, 20)
    for pick in picks:
        gains = np.maximum(distances - between, 0) @ weights - (weights - own) * distances
        assert pick == gains.argmax()
        distances = np.minimum(distances, between[pick])
    assert len(picks) == 20


def test_the_sample_keeps_sums_unbiased():
    random = np.random.default_rng(0)
    distances, weights, values = random.random((3, 500)) ** 3
    reach, sums = Found(distances[:, None] ** 2, None), []
    for _ in range(300):
        sample, near, masses = coverage._sample(reach, weights, 50, random)
        sums.append(masses @ (near * values[sample]))
    assert len(sample) == 50
    assert np.mean(sums) == pytest.approx(weights @ (distances * values), rel=0.03)


@pytest.mark.parametrize("strategy", SPREADING)
@pytest.mark.parametrize("sizes", [[60] * 5, [1000, 300, 50, 20, 20]])
def test_far_blobs_get_one_pick_each(blobs, strategy, sizes):
    X, y = blobs(sizes, apart=100)
    learner = ActiveLearner(X, strategy, scale=False, random_state=0)
    assert sorted(y[learner.query(5)]) == [0, 1, 2, 3, 4]
    learner.teach(np.flatnonzero(y == 0)[:2], ["known", "known"])
    assert sorted(y[learner.query(4)]) == [1, 2, 3, 4]


@pytest.mark.parametrize("strategy", [*SPREADING, "minimax"])
def test_distinct_points_come_before_copies(strategy):
    X = np.repeat([[0.0, 2.0], [3.0, 5.0]], 5, axis=0)
    rows = ActiveLearner(X, strategy, random_state=0).query(6)
    assert len(set(rows)) == 6
    assert sorted(rows[:2] // 5) == [0, 1]


def test_a_distinct_row_outside_the_subsample_comes_before_copies(monkeypatch):
    monkeypatch.setattr(coverage, "SUBSAMPLE_ROWS", 10)
    X = np.zeros((2000, 2))
    X[1234] = 5
    assert ActiveLearner(X, random_state=0).query(3)[1] == 1234


def test_skipped_rows_count_as_covered(blobs):
    X, y = blobs([50] * 4, apart=100)
    learner = ActiveLearner(X, scale=False, random_state=0)
    first = learner.query(2)
    learner.skip(first)
    assert sorted(y[[*first, *learner.query(2)]]) == [0, 1, 2, 3]


@pytest.mark.parametrize("n_features", [5, 20])
def test_a_blob_of_noise_does_not_take_the_whole_batch(blobs, n_features):
    X, blob = blobs([200] * 5, apart=15, n_features=n_features)
    y = np.where(blob == 4, np.random.default_rng(0).integers(4, size=len(X)), blob)
    learner = ActiveLearner(X, scale=False, random_state=0)
    learner.teach(range(60), y[:60])
    assert 0.3 <= np.mean(blob[learner.query(20)] == 4) <= 0.85


def test_a_rare_far_blob_is_found_in_a_large_pool(blobs):
    X, y = blobs([9980] * 5 + [100], apart=10, n_features=20)
    learner, seen = ActiveLearner(X, random_state=0), []
    for _ in range(4):
        rows = learner.query(25)
        learner.teach(rows, y[rows])
        seen += y[rows].tolist()
    assert 5 in seen


def test_a_batch_of_several_rounds_stays_spread(blobs):
    X = np.repeat(blobs([300])[0], 2, axis=0)
    assert len(set(ActiveLearner(X, random_state=0).query(300) // 2)) == 300


def test_it_needs_far_fewer_labels_than_random_picks():
    X, y = load_digits(return_X_y=True)
    sizes = {"n_labels": 150, "batch_size": 15, "n_seeds": 3}
    result = simulate(X, y, ["coverage"], method="nearest", scale=False, **sizes)
    assert result.labels_to_match_random["coverage"] <= 75
