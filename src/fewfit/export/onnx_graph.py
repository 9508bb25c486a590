"""Builds an ONNX graph of standard operators, one call for each node."""

from typing import Any

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.common.extras import require_extra
from fewfit.common.messages import InputError

FEATURES = "features"
DOUBLE, INT32, STRING = 11, 6, 8  # of onnx.TensorProto

_OPSET, _IR_VERSION = 17, 8
_LARGEST_BYTES = 1_900_000_000  # protobuf stops at 2 GiB


class Graph:
    """A graph from `FEATURES`: float64, with `width` to a row. Values are known by their names."""

    def __init__(self, width: int) -> None:
        require_extra("onnx", "Exporting to ONNX")
        import onnx

        self._onnx, self._width = onnx, width
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._outputs: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return the name of its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{operator.lower()}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def output(self, name: str, value: str, element: int, *row_shape: int) -> None:
        """Make `value`, which has `row_shape` for each row, the graph's next output."""
        helper = self._onnx.helper
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element, ["rows", *row_shape]))

    def serialised(self) -> bytes:
        helper = self._onnx.helper
        inputs = [helper.make_tensor_value_info(FEATURES, DOUBLE, ["rows", self._width])]
        return helper.make_model(
            helper.make_graph(self._nodes, "fewfit", inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="fewfit",
        ).SerializeToString()

    def sum(self, value: str, axis: int, keepdims: bool = False) -> str:
        return self("ReduceSum", value, [axis], keepdims=int(keepdims))

    def sigmoid(self, value: str) -> str:
        return self("Div", 1.0, self("Add", self("Exp", self("Neg", value)), 1.0))

    def squared_distances(self, x: str, vectors: Floats) -> str:
        """‖x - v‖² from each row to each vector, as ‖x‖² + ‖v‖² - 2x·v."""
        products = self("MatMul", x, -2 * vectors.T)
        norms = self("ReduceSumSquare", x, axes=[1])
        return self("Add", self("Add", products, np.square(vectors).sum(axis=1)), norms)

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        if array.dtype.kind in "fiu":
            array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name


def check_size(n_numbers: int, cure: str) -> None:
    """Refuse a graph that would hold this many float64 numbers, before it is built."""
    if 8 * n_numbers > _LARGEST_BYTES:
        raise InputError(f"The model is too large for ONNX's 2 GB; {cure}.")
