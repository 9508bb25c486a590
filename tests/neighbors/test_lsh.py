import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError

from fewfit import LSHIndex
from fewfit.neighbors.hashing import Hasher, Hashing
from fewfit.neighbors.tuning import agreement


def recall(index, X, Q):
    return np.mean(index.kneighbors(Q)[1][:, 0] == cdist(Q, X).argmin(axis=1))


def assert_valid(index, X, Q, k):
    distances, positions = index.kneighbors(Q, k)
    assert positions.min() >= 0
    assert all(len(set(row)) == k for row in positions)
    assert (np.diff(distances, axis=1) >= 0).all()
    np.testing.assert_allclose(distances, np.take_along_axis(cdist(Q, X), positions, 1))


@pytest.mark.parametrize("distance", [0.25, 1.0, 3.0])
def test_hashes_agree_as_often_as_theory_says(distance):
    X = np.array([[0.0, 0.0, 0.0], [0.6, 0.0, 0.8]]) * distance
    keys = Hasher(X, Hashing(1.0, 2, 5000, 1, 0, 2, seed=0)).hash(X).keys
    expected = agreement(np.array(1 / distance)) ** 2
    assert np.mean(keys[0] == keys[1]) == pytest.approx(expected, abs=0.02)


def test_the_knob_trades_candidates_for_recall(clustered):
    X, _, Q = clustered
    low, high = (LSHIndex(wanted, random_state=0).fit(X) for wanted in (0.5, 0.99))
    assert 0.45 <= recall(low, X, Q) < 0.9
    assert recall(high, X, Q) >= 0.97
    assert high.hashing_["n_candidates"] < len(X) / 20


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X,
        lambda X: X * 1e-6,
        lambda X: X + 1e8,
        lambda X: X[:, :2],
        lambda X: np.tile(X, 8),
    ],
    ids=["as is", "tiny unit", "far origin", "two columns", "wide enough to sketch"],
)
def test_default_recall_holds_in_any_unit(clustered, change):
    X, Q = change(clustered[0]), change(clustered[2])
    index = LSHIndex(random_state=0).fit(X)
    assert recall(index, X, Q) >= 0.92
    assert_valid(index, X, Q, 7)


def test_copies_do_not_fool_the_tuning(clustered):
    X, Q = np.repeat(clustered[0][:1500], 3, axis=0), clustered[2]
    distances, _ = LSHIndex(random_state=0).fit(X).kneighbors(Q)
    assert np.mean(np.isclose(distances[:, 0], cdist(Q, X).min(axis=1))) >= 0.92


def test_sketches_rule_out_hardly_any_true_neighbour(clustered):
    X, Q = np.tile(clustered[0], 8), np.tile(clustered[2], 8)
    index = LSHIndex(random_state=0).fit(X)
    unscreened = pickle.loads(pickle.dumps(index))
    unscreened.hashing_["sketch_length"] = 0
    assert index.hashing_["sketch_length"] > 0
    assert np.mean(index.kneighbors(Q, 3)[0] == unscreened.kneighbors(Q, 3)[0]) >= 0.98


def test_a_query_far_from_every_bucket_gets_its_true_neighbours(clustered):
    X, _, Q = clustered
    index, far = LSHIndex(random_state=0).fit(X), np.vstack([Q[:3], Q[:3] + 1e4, Q[:1] * 1e30])
    assert_valid(index, X, far, 5)
    assert_valid(index, X, far[:4], len(X))


@pytest.mark.parametrize("X", [np.ones((1, 3)), np.ones((40, 3)), np.eye(3)])
def test_degenerate_rows_are_all_found(X):
    assert_valid(LSHIndex(random_state=0).fit(X), X, np.array([[1.0, 1, 1], [5, 0, 0]]), len(X))


def test_added_rows_are_found_and_the_index_retunes_as_it_grows(clustered):
    X, _, Q = clustered
    index = LSHIndex(random_state=0).add(X[:3])
    for start, stop in [(3, 2500), (2500, 2501), (2501, 4000)]:
        index.add(X[start:stop])
    assert index.hashing_["n_tuned"] == 2500
    np.testing.assert_array_equal(index.kneighbors(X)[1][:, 0], np.arange(len(X)))
    assert recall(index, X, Q) >= 0.92
    reloaded = pickle.loads(pickle.dumps(index))
    np.testing.assert_array_equal(reloaded.kneighbors(Q, 3), index.kneighbors(Q, 3))


def test_answers_are_the_same_alone_in_a_batch_and_on_any_threads(clustered):
    X, _, Q = clustered
    together = LSHIndex(random_state=0).fit(X).kneighbors(Q, 3)[1]
    serial = LSHIndex(random_state=0, n_jobs=1).fit(X)
    alone = [serial.kneighbors(query[None], 3)[1][0] for query in Q]
    np.testing.assert_array_equal(together, alone)


def test_wide_sparse_rows_are_searched_as_they_are(clustered):
    columns = np.sort(np.random.default_rng(0).choice(100_000, 48, replace=False))
    spread = sparse.csr_array((np.ones(48), columns, np.arange(49)), shape=(48, 100_000))
    X, Q = np.maximum(clustered[0][:1500], 0), np.maximum(clustered[2], 0)
    index = LSHIndex(random_state=0).fit(sparse.csr_array(X[:1000]) @ spread)
    index.add(sparse.csr_array(X[1000:]) @ spread)
    found = index.kneighbors(sparse.csr_array(Q) @ spread)[1][:, 0]
    assert np.mean(found == cdist(Q, X).argmin(axis=1)) >= 0.92


def test_mistakes_are_named():
    X = np.eye(3)
    with pytest.raises(NotFittedError):
        LSHIndex().kneighbors(X)
    with pytest.raises(ValueError, match="recall must be"):
        LSHIndex(recall=90).fit(X)
    index = LSHIndex().fit(X)
    with pytest.raises(ValueError, match="only 3 rows"):
        index.kneighbors(X, 4)
    with pytest.raises(ValueError, match="whole number"):
        index.kneighbors(X, 0)
    with pytest.raises(ValueError, match="2 features"):
        index.add(X[:, :2])
    with pytest.raises(ValueError, match="NaN"):
        index.kneighbors(X * np.nan)


def test_copies_that_are_added_later_do_not_crowd_the_buckets(clustered):
    X = clustered[0][:1000]
    index = LSHIndex(random_state=0).fit(X[:800]).add(np.repeat(X[:1], 500, axis=0)).add(X[800:])
    assert index.hashing_["n_tuned"] == 800
    assert index.kneighbors(X[:1], 3)[1].tolist() == [[0, 800, 801]]
    assert index.kneighbors(X[-1:])[1].tolist() == [[1499]]
