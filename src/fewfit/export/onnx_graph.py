"""An SVM as an ONNX graph of standard operators, in float64.

ONNX's own SVMClassifier operator holds float32 only, which loses rows near the boundary.
"""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from fewfit.common.extras import require_extra
from fewfit.export.portable import PortableSVM

_OPSET, _IR_VERSION = 17, 8
_LARGEST_BYTES = 1_900_000_000  # protobuf stops at 2 GiB


class _Graph:
    def __init__(self, onnx: Any) -> None:
        self._onnx = onnx
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return the name of its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name


def onnx_bytes(model: PortableSVM) -> bytes:
    """A graph from `features`, unscaled, to `label` (text) and `votes` (for each class)."""
    require_extra("onnx", "Exporting to ONNX")
    import onnx

    n_vectors, width = model.svc.support_vectors_.shape
    n_classes = len(model.labels)
    if 8 * n_vectors * (width + n_classes) > _LARGEST_BYTES:
        raise ValueError("The model is too large for ONNX's 2 GB; export it with --format libsvm.")
    graph = _Graph(onnx)
    votes = _votes(graph, model, _decisions(graph, model))
    winner = graph("ArgMax", votes, axis=1, keepdims=0)
    graph("Gather", np.array(model.labels, object), winner, output="label")
    tensor, types = onnx.helper.make_tensor_value_info, onnx.TensorProto
    inputs = [tensor("features", types.DOUBLE, ["rows", width])]
    outputs = [
        tensor("label", types.STRING, ["rows"]),
        tensor(votes, types.INT32, ["rows", n_classes]),
    ]
    return onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "svm", inputs, outputs, graph.constants),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="fewfit",
    ).SerializeToString()


def _decisions(graph: _Graph, model: PortableSVM) -> str:
    """The decision value of each pair of classes."""
    svc, k = model.svc, len(model.labels)
    vectors = svc.support_vectors_
    vectors = np.asarray(vectors.toarray() if sparse.issparse(vectors) else vectors, np.float64)
    # The RBF kernel ignores a shift, and ‖x‖² + ‖v‖² - 2x·v cancels less around the centre.
    centre = vectors.mean(axis=0) * (svc.kernel == "rbf")
    x = graph("Div", graph("Sub", "features", model.offset + centre * model.scale), model.scale)
    norms = graph("ReduceSumSquare", x, axes=[1]) if svc.kernel == "rbf" else ""
    cuts = np.cumsum(svc.n_support_)[:-1]
    sums = []
    for own, weights in zip(
        np.split(vectors - centre, cuts), np.split(model.coefficients.T, cuts), strict=True
    ):
        if not len(own):  # runtimes differ on empty products
            own, weights = np.zeros((1, len(centre))), np.zeros((1, k - 1))
        sums.append(graph("MatMul", _kernel(graph, svc, x, norms, own), weights.astype(np.float64)))
    shares = graph("Concat", *sums, axis=1)
    i, j = np.array(list(combinations(range(k), 2)), np.int64).T
    halves = [graph("Gather", shares, at, axis=1) for at in (i * (k - 1) + j - 1, j * (k - 1) + i)]
    return graph("Sub", graph("Add", *halves), model.rho.astype(np.float64))


def _kernel(graph: _Graph, svc: Any, x: str, norms: str, vectors: Any) -> str:
    if svc.kernel == "linear":
        return graph("MatMul", x, vectors.T)
    gamma = float(svc.gamma_)
    if svc.kernel == "rbf":
        products = graph("MatMul", x, 2 * gamma * vectors.T)
        exponent = graph("Sub", products, gamma * np.square(vectors).sum(axis=1))
        return graph("Exp", graph("Sub", exponent, graph("Mul", norms, gamma)))
    affine = graph("Add", graph("MatMul", x, gamma * vectors.T), float(svc.coef0))
    return (
        graph("Pow", affine, float(svc.degree)) if svc.kernel == "poly" else graph("Tanh", affine)
    )


def _votes(graph: _Graph, model: PortableSVM, decisions: str) -> str:
    k = len(model.labels)
    first_wins = graph("Greater", decisions, 0.0)
    wins = graph("Concat", first_wins, graph("Not", first_wins), axis=1)
    winners = np.array(list(combinations(range(k), 2))).T.ravel()
    by_class = np.argsort(winners, kind="stable").reshape(k, k - 1).astype(np.int64)
    int32 = 6  # onnx.TensorProto.INT32
    ballots = graph("Gather", graph("Cast", wins, to=int32), by_class, axis=1)
    return graph("ReduceSum", ballots, np.array([2], np.int64), keepdims=0, output="votes")
