import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import kneighbors_graph

from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.coarsening import COARSENINGS, label_propagation
from fewfit.multilevel.hierarchy import Hierarchy
from fewfit.multilevel.local import LocalLevels, WeightedRows
from fewfit.multilevel.scoring import Scorer
from fewfit.neighbors.graph import neighbor_graph

X = np.random.default_rng(0).normal(size=(3000, 4))


def graph_of(X):
    return neighbor_graph(X, 10, np.random.default_rng(0), ThreadPool(1))


@pytest.mark.parametrize(("n", "least_recall"), [(800, 1.0), (3000, 0.93)])
def test_graph_finds_the_true_neighbours(n, least_recall):
    graph, truth = graph_of(X[:n]), kneighbors_graph(X[:n], 10, mode="distance").tocoo()
    found = graph[truth.row, truth.col]
    assert np.mean(found > 0) >= least_recall
    assert_allclose(found[found > 0], 1 / truth.data[found > 0])
    assert (graph != graph.T).nnz == 0


@pytest.mark.parametrize("name", COARSENINGS)
def test_every_coarsening_keeps_the_contract(name):
    parents = COARSENINGS[name](graph_of(X), np.ones(len(X)), np.random.default_rng(0))
    assert 1 < parents.shape[1] <= 0.6 * len(X)
    assert parents.sum(axis=0).min() >= 1
    shares = parents.sum(axis=1)
    assert_allclose(shares[shares > 0], 1)
    assert shares.all() or name == "independent_set"
    centres = (parents.T @ X) / parents.sum(axis=0)[:, None]
    fine, coarse = parents.nonzero()
    assert np.median(np.linalg.norm(X[fine] - centres[coarse], axis=1)) < 1.3


def test_label_propagation_caps_its_clusters():
    coarsen = COARSENINGS["label_propagation"]
    assert coarsen(graph_of(X), np.ones(len(X)), np.random.default_rng(0)).sum(axis=0).max() == 5


@pytest.mark.parametrize("name", COARSENINGS)
@pytest.mark.parametrize("points", [X, X.round(), X + 1e-13 * (X > 0) - X.clip(-2, 2)])
def test_every_depth_has_the_classs_whole_weight(name, points):
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, len(points))
    hierarchy = Hierarchy(points.__getitem__, rng.permutation(len(points)), weights, 1000)
    hierarchy.coarsen(COARSENINGS[name], 100, rng, ThreadPool(1))
    assert hierarchy.sizes == sorted(hierarchy.sizes, reverse=True)
    assert hierarchy.sizes[-1] <= 100
    for depth in range(len(hierarchy.sizes)):
        assert hierarchy.nodes(depth).weights.sum() == pytest.approx(weights.sum())
        assert np.isfinite(hierarchy.nodes(depth).X).all()


@pytest.mark.parametrize(("n", "skips"), [(300, False), (3000, True)])
def test_zeros_are_skipped_by_the_size_of_the_data_and_not_of_a_probe(n, skips):
    rng = np.random.default_rng(0)
    X = np.eye(40)[rng.integers(40, size=n)] * rng.uniform(1, 2, (n, 1))
    data = WeightedRows(X.__getitem__, np.arange(n) % 2, np.ones(n))
    scorer = Scorer("accuracy", np.arange(2), np.ones(2), may_shift=False)
    levels = LocalLevels(data, scorer, label_propagation, True, rng, ThreadPool(1))
    assert levels.level(0).rows.is_sparse == skips
