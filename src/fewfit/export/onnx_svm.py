"""An SVM's decision values, votes and probabilities as ONNX nodes.

ONNX's own SVMClassifier operator holds float32 only, which loses rows near the boundary.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats
from fewfit.export.onnx_graph import DOUBLE, FEATURES, INT32, Graph, check_size
from fewfit.export.portable import Portable, svm_terms

_LEAST_ODDS = 1e-7  # as in `fewfit.svm.calibration`


def decisions(graph: Graph, model: Portable) -> str:
    """The decision value of each pair of classes, or the only one, in LIBSVM's signs."""
    svm = model.estimator
    vectors, (coefficients, rho) = svm.support_vectors_, svm_terms(svm)
    n_vectors, width = vectors.shape
    check_size(n_vectors * (width + len(coefficients)), "export it with --format libsvm")
    vectors = np.asarray(vectors.toarray() if sparse.issparse(vectors) else vectors, np.float64)
    # The RBF kernel ignores a shift, and ‖x‖² + ‖v‖² - 2x·v cancels less around the centre.
    centre = np.median(vectors, axis=0) if svm.kernel == "rbf" and n_vectors else np.zeros(width)
    x = graph("Div", graph("Sub", FEATURES, model.offset + centre * model.scale), model.scale)
    cuts, sums = np.cumsum(svm.n_support_)[:-1], []
    for own, weights in zip(
        np.split(vectors - centre, cuts), np.split(coefficients.T, cuts), strict=True
    ):
        if not len(own):  # runtimes differ on empty products
            own, weights = np.zeros((1, width)), np.zeros((1, len(coefficients)))
        sums.append(graph("MatMul", _kernel(graph, svm, x, own), weights))
    if (k := len(sums)) == 1:
        return graph("Sub", sums[0], rho)
    shares, (i, j) = graph("Concat", *sums, axis=1), np.triu_indices(k, 1)
    halves = [graph("Gather", shares, at, axis=1) for at in (i * (k - 1) + j - 1, j * (k - 1) + i)]
    return graph("Sub", graph("Add", *halves), rho)


def vote(graph: Graph, svm: Any, values: str) -> tuple[str, str]:
    """The position of each row's winner, and the votes of each class."""
    k = len(svm.classes_)
    first_wins = graph("Greater", values, 0.0)
    wins = (graph("Cast", side, to=INT32) for side in (first_wins, graph("Not", first_wins)))
    scores = votes = _by_class(graph, k, *wins)
    if svm.break_ties and k > 2:
        sums = _by_class(graph, k, values, graph("Neg", values))
        confidence = graph("Div", sums, graph("Mul", graph("Add", graph("Abs", sums), 1.0), 3.0))
        scores = graph("Add", graph("Cast", votes, to=DOUBLE), confidence)
    return graph("ArgMax", scores, axis=1, keepdims=0), votes


def probabilities(graph: Graph, svm: Any, values: str, winner: str) -> str:
    """What `predict_proba` gives, step for step."""
    k = len(svm.classes_)
    first = graph.sigmoid(graph("Sub", graph("Mul", values, -svm.probA_), svm.probB_))
    if k == 2:
        return graph("Concat", first, graph("Sub", 1.0, first), axis=1)
    coupled = _coupled(graph, k, graph("Clip", first, _LEAST_ODDS, 1 - _LEAST_ODDS))
    return coupled if svm.probB_.any() else _with_winner_on_top(graph, k, coupled, winner)


def _kernel(graph: Graph, svm: Any, x: str, vectors: Floats) -> str:
    if svm.kernel == "linear":
        return graph("MatMul", x, vectors.T)
    gamma = float(svm.gamma_)
    if svm.kernel == "rbf":
        return graph("Exp", graph("Mul", graph.squared_distances(x, vectors), -gamma))
    affine = graph("Add", graph("MatMul", x, gamma * vectors.T), float(svm.coef0))
    if svm.kernel == "poly":
        return graph("Pow", affine, float(svm.degree))
    return graph("Tanh", affine)


def _by_class(graph: Graph, k: int, for_first: str, for_second: str) -> str:
    """Each class's sum over its pairs, of what each pair gives its first or its second class."""
    owners = np.concatenate(np.triu_indices(k, 1))
    places = np.argsort(owners, kind="stable").reshape(k, k - 1)
    both = graph("Concat", for_first, for_second, axis=1)
    return graph.sum(graph("Gather", both, places, axis=1), 2)


def _coupled(graph: Graph, k: int, first: str) -> str:
    """Wu, Lin and Weng's second method, from each pair's probability of its first class."""
    (i, j), n_pairs = np.triu_indices(k, 1), k * (k - 1) // 2
    places = np.zeros((k, k), np.int64)
    places[i, j], places[j, i] = np.arange(n_pairs), n_pairs + np.arange(n_pairs)
    both = graph("Concat", first, graph("Sub", 1.0, first), axis=1)
    odds = graph("Mul", graph("Gather", both, places, axis=1), 1 - np.eye(k))
    diagonal = graph("Mul", graph("ReduceSumSquare", odds, axes=[1]), np.eye(k))
    crossed = graph("Mul", odds, graph("Transpose", odds, perm=[0, 2, 1]))
    solution = _solved_for_ones(graph, k, graph("Add", graph("Sub", diagonal, crossed), 1.0))
    positive = graph("Max", solution, 0.0)
    return graph("Div", positive, graph.sum(positive, 1, keepdims=True))


def _solved_for_ones(graph: Graph, k: int, form: str) -> str:
    """x with form · x = 1, by Gauss-Jordan elimination. A definite form needs no pivoting."""
    system = graph("Pad", form, [0, 0, 0, 0, 0, 1], 1.0)
    for step in range(k):
        line = graph("Gather", system, [step], axis=1)
        line = graph("Div", line, graph("Gather", line, [step], axis=2))
        factors = graph("Sub", graph("Gather", system, [step], axis=2), np.eye(k, 1, -step))
        system = graph("Sub", system, graph("Mul", factors, line))
    return graph("Gather", system, k, axis=2)


def _with_winner_on_top(graph: Graph, k: int, chances: str, winner: str) -> str:
    """Where coupling favours another class than the vote, the two trade probabilities."""
    is_winner, is_favoured = (
        graph("Cast", graph("Equal", position, np.arange(k)), to=DOUBLE)
        for position in (graph("Unsqueeze", winner, [1]), graph("ArgMax", chances, axis=1))
    )
    trade = graph("Sub", is_winner, is_favoured)
    shortfall = graph.sum(graph("Mul", chances, trade), 1, keepdims=True)
    return graph("Sub", chances, graph("Mul", shortfall, trade))
