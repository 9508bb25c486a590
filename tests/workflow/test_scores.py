import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics

from fewfit.datasets.fingerprints import Fingerprints, row_hashes
from fewfit.workflow.scores import Confusion


@pytest.mark.parametrize("k", [2, 5])
def test_figures_are_scikit_learns(k):
    truth, predicted = np.random.default_rng(k).integers(k, size=(2, 300))
    confusion = Confusion.of(list("abcde")[:k], truth, predicted)
    figures, recalls = confusion.figures(), metrics.recall_score(truth, predicted, average=None)
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert figures["balanced_accuracy"] == pytest.approx(recalls.mean())
    assert figures["gmean"] == pytest.approx(recalls.prod() ** (1 / k))
    assert figures.get("sensitivity") == (recalls[1] if k == 2 else None)
    precisions = [scores["precision"] for scores in confusion.per_class().values()]
    assert precisions == pytest.approx(metrics.precision_score(truth, predicted, average=None))


def test_a_class_with_no_rows_is_no_part_of_the_means():
    confusion = Confusion.of(list("abc"), np.array([0, 0, 1]), np.array([0, 2, 1]))
    assert confusion.figures()["balanced_accuracy"] == 0.75
    assert confusion.per_class()["c"] == {"rows": 0, "recall": None, "precision": 0}


def test_a_row_hashes_alike_dense_or_sparse():
    X = sparse.random_array((50, 30), density=0.3, format="csr", rng=0)
    np.testing.assert_array_equal(row_hashes(X), row_hashes(X.toarray()))
    assert len(set(row_hashes(np.eye(300)))) == 300


@pytest.mark.parametrize("levels", [40, 10**6])
def test_training_rows_are_told_from_chance_duplicates(levels):
    X = np.random.default_rng(0).integers(levels, size=(40_000, 3))
    trained_on = Fingerprints.of(X[:30_000])
    assert trained_on.overlap(row_hashes(X[30_000:])) == 0
    assert trained_on.overlap(row_hashes(X[20_000:])) >= 0.45
