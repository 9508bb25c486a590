"""Builds an ONNX graph of standard operators, one call for each node."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.common.extras import require_extra
from fewfit.common.messages import InputError

FEATURES = "batch"  # some rows of the input
DOUBLE, INT32, STRING = 11, 6, 8  # of onnx.TensorProto

_INT64 = 7
_INPUT = "features"
_BATCH_ROWS = 128  # a runtime holds several matrices of rows × support vectors at once
_NO_ANSWER = {DOUBLE: np.nan, INT32: 0, STRING: np.array("", object)}
_OPSET, _IR_VERSION = 17, 8
_LARGEST_BYTES = 1_900_000_000  # protobuf stops at 2 GiB


class Graph:
    """A graph from `FEATURES`: float64, with `width` to a row. Values are known by their names.

    The file runs it on a batch of rows at a time, and gives no answer for a row that is not finite.
    """

    def __init__(self, width: int) -> None:
        require_extra("onnx", "Exporting to ONNX")
        import onnx

        self._onnx, self._width = onnx, width
        self._numbers = itertools.count()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._outputs: dict[str, tuple[str, int, tuple[int, ...]]] = {}

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return the name of its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{operator.lower()}{next(self._numbers)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def output(self, name: str, value: str, element: int, *row_shape: int) -> None:
        """Make `value`, which has `row_shape` for each row, the graph's next output."""
        self._outputs[name] = self("Identity", value), element, row_shape

    def serialised(self) -> bytes:
        helper, n_inner = self._onnx.helper, len(self._nodes)
        describe = helper.make_tensor_value_info
        body = helper.make_graph(
            self._nodes,
            "batch",
            [describe(FEATURES, DOUBLE, [None, self._width])],
            [
                describe(value, kind, [None, *shape])
                for value, kind, shape in self._outputs.values()
            ],
        )
        n_rows, outputs = self("Shape", _INPUT, end=1), []
        is_void = self("IsNaN", self.sum(self("Sub", _INPUT, _INPUT), 1))
        scanned = [f"batches_of_{name}" for name in self._outputs]
        batches = self._batches(self._unless(is_void, 0.0, _INPUT, 1), n_rows)
        self._nodes.append(
            helper.make_node("Scan", [batches], scanned, body=body, num_scan_inputs=1)
        )
        for value, (name, (_, kind, shape)) in zip(scanned, self._outputs.items(), strict=True):
            rows = self("Slice", self("Reshape", value, [-1, *shape]), [0], n_rows)
            answer = self._unless(
                is_void, self("Cast", _NO_ANSWER[kind], to=kind), rows, len(shape)
            )
            self._nodes.append(helper.make_node("Identity", [answer], [name]))
            outputs.append(describe(name, kind, ["rows", *shape]))
        inputs = [describe(_INPUT, DOUBLE, ["rows", self._width])]
        return helper.make_model(
            helper.make_graph(self._nodes[n_inner:], "fewfit", inputs, outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="fewfit",
        ).SerializeToString()

    def sum(self, value: str, axis: int, keepdims: bool = False) -> str:
        return self("ReduceSum", value, [axis], keepdims=int(keepdims))

    def clip(self, value: str, low: Any, high: Any) -> str:
        return self("Min", self("Max", value, low), high)

    def single(self, values: Floats) -> str:
        """A constant that stays in float32, at half the size."""
        return self._constant(values.astype(np.float32), widen=False)

    def for_each_row(self, function: Callable[..., str], rows: str, integers: str) -> str:
        """`function` of each row of two matrices in turn, which gives a vector of floats."""
        helper, start = self._onnx.helper, len(self._nodes)
        names = f"row{start}", f"integers{start}"
        result = function(*names)
        inputs = map(helper.make_tensor_value_info, names, (DOUBLE, _INT64), [[None]] * 2)
        output = helper.make_tensor_value_info(result, DOUBLE, [None])
        body = helper.make_graph(self._nodes[start:], result, list(inputs), [output])
        del self._nodes[start:]
        return self("Scan", rows, integers, body=body, num_scan_inputs=2)

    def sigmoid(self, value: str) -> str:
        return self("Div", 1.0, self("Add", self("Exp", self("Neg", value)), 1.0))

    def squared_distances(self, x: str, vectors: Floats) -> str:
        """‖x - v‖² from each row to each vector, as ‖x‖² + ‖v‖² - 2x·v."""
        products = self("MatMul", x, -2 * vectors.T)
        norms = self("ReduceSumSquare", x, axes=[1])
        return self("Add", self("Add", products, np.square(vectors).sum(axis=1)), norms)

    def _batches(self, x: str, n_rows: str) -> str:
        """Batches × rows × features, with rows of zeros to fill the last batch."""
        count = self("Add", self("Div", n_rows, _BATCH_ROWS), 1)
        padded = self("Mul", count, self("Add", self("Div", n_rows, count), 1))
        pads = self("Concat", [0, 0], self("Sub", padded, n_rows), [0], axis=0)
        return self(
            "Reshape", self("Pad", x, pads), self("Concat", count, [-1, self._width], axis=0)
        )

    def _unless(self, is_void: str, instead: Any, rows: str, row_axes: int) -> str:
        return self("Where", self("Reshape", is_void, [0] + [1] * row_axes), instead, rows)

    def _constant(self, value: Any, widen: bool = True) -> str:
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        if widen and array.dtype.kind in "fiu":
            array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name


def check_size(n_numbers: int, cure: str) -> None:
    """Refuse a graph that would hold this many float64 numbers, before it is built."""
    if 8 * n_numbers > _LARGEST_BYTES:
        raise InputError(f"The model is too large for ONNX's 2 GB; {cure}.")
