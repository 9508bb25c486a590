import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from fewfit.compute.nearest import ExactIndex, Found
from fewfit.compute.threads import workers


def search(X, Q, k, n_jobs=-1, **options):
    found = Found.empty(Q.shape[0], k)
    with workers(n_jobs) as pool:
        ExactIndex(X).search(Q, found, pool, **options)
    return found


def assert_brute_force(found, X, Q):
    squared = cdist(Q, X, "sqeuclidean")
    ids = np.argsort(squared, axis=1, kind="stable")[:, : found.ids.shape[1]]
    np.testing.assert_array_equal(found.ids, ids)
    np.testing.assert_allclose(found.squared, np.take_along_axis(squared, ids, 1), rtol=1e-5)


@pytest.mark.parametrize("seed", range(24))
def test_search_is_brute_force_for_any_shape_and_storage(seed):
    random = np.random.default_rng(seed)
    n, m, d = random.integers(1, [700, 300, 70])
    X, Q = (random.normal(size=(rows, d)) * (random.random((rows, d)) < 0.9) for rows in (n, m))
    if seed % 2:
        X, Q = X * (random.random(X.shape) < 0.3), Q * (random.random(Q.shape) < 0.3)
    if seed % 3 == 0:
        X, Q = X.astype(np.float32), Q.astype(np.float32)
    store_X, store_Q = random.choice([np.asarray, np.asfortranarray, sparse.csr_array], 2)
    assert_brute_force(search(store_X(X), store_Q(Q), min(n, 1 + seed % 7)), X, Q)


@pytest.mark.kernels
def test_equal_distances_go_to_the_smaller_id():
    random = np.random.default_rng(0)
    X, Q = random.integers(3, size=(2, 2500, 4)).astype(float)
    assert_brute_force(search(X, Q[:100], 9), X, Q[:100])


@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X + 1e9,
        lambda X: X + 1e7 * (np.arange(len(X)) % 3)[:, None],
        lambda X: np.float32(X * 1e-30),
        lambda X: np.float32(X * 1e25),
        lambda X: X * 1e100,
    ],
    ids=["far origin", "far clusters", "underflow", "overflow of norms", "overflow of values"],
)
def test_what_float32_cannot_resolve_is_still_exact(distort):
    X, Q = map(distort, np.random.default_rng(0).normal(size=(2, 300, 20)))
    assert_brute_force(search(X, Q, 3), X, Q)


def test_groups_keep_the_nearest_of_each():
    random = np.random.default_rng(0)
    X, Q, groups = random.normal(size=(400, 5)), random.normal(size=(90, 5)), np.arange(400) % 6
    squared = cdist(Q, X, "sqeuclidean")
    by_group = np.column_stack([squared[:, groups == group].min(axis=1) for group in range(6)])
    found = search(X, Q, 3, groups=groups)
    np.testing.assert_array_equal(groups[found.ids], np.argsort(by_group, axis=1)[:, :3])
    np.testing.assert_allclose(found.squared, np.sort(by_group, axis=1)[:, :3])


def test_overlapping_searches_add_up_to_one():
    X, Q = np.random.default_rng(0).normal(size=(2, 200, 8))
    found = Found.empty(len(Q), 4)
    with workers(1) as pool:
        for ids in (np.arange(150, 200), np.arange(2), np.arange(170)):
            ExactIndex(X[ids]).search(Q, found, pool, ids)
    assert_brute_force(found, X, Q)


def test_answers_are_the_same_alone_in_a_batch_and_on_any_threads():
    X, Q = np.random.default_rng(0).normal(size=(2, 3000, 40)).astype(np.float32)
    together = search(X, Q, 3)
    np.testing.assert_array_equal(together, search(X, Q, 3, n_jobs=1))
    np.testing.assert_array_equal(together.at(slice(77, 78)), search(X, Q[77:78], 3))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_distances_hold_their_digits_even_between_close_rows(store):
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 30)) + 1e4 * (np.arange(700) % 2)[:, None]
    sources = ExactIndex(store(X))
    with workers(-1) as pool:
        distances = sources.distances(store(X[:131]), pool)
    np.testing.assert_allclose(distances, cdist(X, X[:131]), rtol=1e-4)
    np.testing.assert_allclose(sources.squared_distances_from(5), ((X - X[5]) ** 2).sum(axis=1))


@pytest.mark.parametrize("case", ["plain", "far origin", "wild rows", "near copies", "groups"])
def test_screening_on_a_projection_is_still_exact(case):
    random = np.random.default_rng(0)
    X, Q = random.normal(size=(2, 1100, 4)) @ random.normal(size=(4, 128))
    X += 0.05 * random.normal(size=X.shape)
    if case == "wild rows":
        X[1], X[2, 5], Q[40] = 1e3 * X[1], 1e30, 1e25
    if case == "near copies":
        X[800:] = Q[:300] = X[500:800] + 1e-6 * random.normal(size=(300, 128))
    X, Q = (X + 1e6, Q + 1e6) if case == "far origin" else (X, Q)
    assert ExactIndex(X)._projection is not None
    options = {"groups": np.arange(len(X)) % 7} if case == "groups" else {}
    in_small_batches = [search(X, part, 4, **options) for part in np.split(Q, 2)]
    found = search(X, Q, 4, **options)
    for field, parts in zip(found, zip(*in_small_batches, strict=True), strict=True):
        np.testing.assert_array_equal(field, np.concatenate(parts))
    if case in ("plain", "near copies"):
        assert_brute_force(found, X, Q)
