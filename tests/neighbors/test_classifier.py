import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from fewfit import KNNClassifier
from fewfit.neighbors import tuning


@pytest.mark.parametrize("index", ["auto", "lsh"])
def test_scikit_learn_estimator_checks(index):
    results = check_estimator(KNNClassifier(index=index), on_skip=None, on_fail=None)
    assert len(results) > 40
    assert [result for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_votes_are_those_of_scikit_learn(metric, store):
    random = np.random.default_rng(0)
    X, Q = np.maximum(random.normal(size=(2, 300, 20)), 0)
    X[0], y = 0, random.integers(4, size=300)
    ours = KNNClassifier(metric=metric, scale=False).fit(store(X), y)
    theirs = KNeighborsClassifier(metric=metric, algorithm="brute").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(store(Q)), theirs.predict_proba(Q), atol=1e-8)


def test_a_tied_vote_goes_to_the_nearer_class():
    model = KNNClassifier(2).fit([[0.0], [3.0], [50.0]], ["b", "a", "a"])
    assert model.predict([[1.0], [2.0]]).tolist() == ["b", "a"]
    assert model.predict_proba([[1.0], [2.0]]).argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    "labels", [[7, -2, 3], ["z", "a", "m"], [True, False, True], pd.Categorical(["z", "a", "m"])]
)
def test_labels_come_back_as_given(labels):
    X = [[0.0], [5.0], [10.0]]
    model = KNNClassifier(1).fit(X, labels)
    assert model.classes_.tolist() == sorted(set(labels))
    assert model.predict(X).tolist() == list(labels)


def test_fewer_rows_than_voters_all_vote():
    model = KNNClassifier().fit([[0.0], [1.0], [9.0]], [0, 0, 1])
    np.testing.assert_allclose(model.predict_proba([[9.0]]), [[2 / 3, 1 / 3]])


def test_neither_units_nor_origin_change_a_prediction():
    random = np.random.default_rng(0)
    (X, Q), y = random.normal(size=(2, 400, 6)), random.integers(3, size=400)
    expected, unit = KNNClassifier().fit(X, y).predict(Q), [1000, 1, 1, 1, 0.001, 1]
    np.testing.assert_array_equal(KNNClassifier().fit(X * unit, y).predict(Q * unit), expected)
    np.testing.assert_array_equal(KNNClassifier().fit(X + 1e8, y).predict(Q + 1e8), expected)


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
def test_wide_sparse_input_gives_what_its_used_columns_would(index_dtype):
    X = sparse.random_array((200, 100_000), density=2e-4, format="csr", rng=0)
    X.indices, X.indptr = X.indices.astype(index_dtype), X.indptr.astype(index_dtype)
    dense, y = X[:, np.unique(X.indices)].toarray(), np.arange(150) % 3
    expected = KNNClassifier(scale=False).fit(dense[:150], y).predict_proba(dense[150:])
    np.testing.assert_array_equal(KNNClassifier().fit(X[:150], y).predict_proba(X[150:]), expected)


def test_auto_hashes_only_large_data_with_structure():
    random = np.random.default_rng(0)
    noise, y = random.normal(size=(20_000, 64)).astype(np.float32), np.arange(20_000) % 2
    clusters = noise[random.integers(1000, size=len(noise))] + noise / 10
    assert KNNClassifier().fit(clusters, y).index_ == "lsh"
    assert KNNClassifier().fit(clusters[:2000], y[:2000]).index_ == "exact"
    assert KNNClassifier().fit(noise, y).index_ == "exact"


def test_auto_knows_that_exact_search_skips_zeros():
    X = np.eye(100, dtype=np.float32)[np.random.default_rng(0).integers(100, size=(4000, 5))].sum(1)
    assert tuning._columns(X) < 20


@pytest.mark.parametrize("index", ["exact", "lsh"])
def test_a_pickle_and_concurrent_fits_predict_the_same(clustered, index):
    X, y, Q = clustered
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: KNNClassifier(index=index).fit(X, y), range(2))
    reloaded = pickle.loads(pickle.dumps(second))
    np.testing.assert_array_equal(reloaded.predict_proba(Q), first.predict_proba(Q))
    assert np.mean(first.predict(Q) == KNeighborsClassifier().fit(X, y).predict(Q)) >= 0.99


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"n_neighbors": 0}, [0, 1, 1], "n_neighbors"),
        ({"index": "kd"}, [0, 1, 1], "'auto', 'exact', 'lsh'"),
        ({"metric": "l1"}, [0, 1, 1], "'euclidean', 'cosine'"),
        ({}, [1, 1, 1], "class"),
        ({}, [0.1, 0.2, 0.3], "continuous"),
    ],
)
def test_mistakes_are_named(settings, y, message):
    with pytest.raises(ValueError, match=message):
        KNNClassifier(**settings).fit(np.eye(3), y)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("weights", ["distance", lambda distances: np.exp(-distances)])
def test_weighted_votes_and_neighbours_are_those_of_scikit_learn(metric, weights):
    random = np.random.default_rng(0)
    (X, Q), y = random.normal(size=(2, 200, 8)), random.integers(3, size=200)
    ours = KNNClassifier(weights=weights, metric=metric, scale=False).fit(X, y)
    theirs = KNeighborsClassifier(weights=weights, metric=metric).fit(X, y)
    for queries in (Q, X):
        expected = theirs.predict_proba(queries)
        np.testing.assert_allclose(ours.predict_proba(queries), expected, atol=1e-6)
    for arguments in ((Q,), (Q, 9), (), (None, 2)):
        np.testing.assert_allclose(ours.kneighbors(*arguments), theirs.kneighbors(*arguments))
    np.testing.assert_array_equal(ours.kneighbors(Q, 1, False), theirs.kneighbors(Q, 1, False))
    with pytest.raises(ValueError, match="only 199 other rows"):
        ours.kneighbors(n_neighbors=200)


@pytest.mark.parametrize("index", ["exact", "lsh"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_copies_are_indexed_once_and_all_found(index, store):
    random = np.random.default_rng(0)
    points = random.integers(3, size=(30, 4)).astype(float)  # many ties between different rows
    X = points[np.minimum(random.geometric(0.3, 400), 29)]
    model = KNNClassifier(index=index, scale=False).fit(store(X), np.arange(400) % 2)
    assert model.hashing_.get("n_tuned", 0) <= 30
    for k in (7, 400) if index == "exact" else (400,):
        expected = np.argsort(cdist(points, X), axis=1, kind="stable")[:, :k]
        for each in (model, pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(each.kneighbors(store(points), k)[1], expected)
    assert (model.kneighbors()[1] != np.arange(400)[:, None]).all()
