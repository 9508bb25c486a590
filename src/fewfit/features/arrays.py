"""The encoders of ready-made features: a matrix from Python, and one from a file."""

from typing import Self

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Matrix
from fewfit.common.messages import InputError, notify
from fewfit.compute.scaling import sampled_rows
from fewfit.features.encoders import Vectors
from fewfit.features.inputs import ArrayTable
from fewfit.tables import Table
from fewfit.tables.columns import read_cells


class ArrayEncoder:
    """Passes on a matrix in its own precision, and reads the same numbers from a file.

    A table's columns are found by `names`, or without those taken in order. A cell that is not
    a finite number becomes its column's entry in `fill`, or without that is refused.
    """

    def __init__(
        self, n_features: int, names: list[str] | None = None, fill: Floats | None = None
    ) -> None:
        self.n_features, self.names, self.fill = n_features, names, fill

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        """The encoder of this finite matrix, which fills with its means."""
        n_rows, n_features = matrix.shape
        if sparse.issparse(matrix):
            return cls(n_features)
        return cls(n_features, fill=matrix[sampled_rows(n_rows)].mean(axis=0, dtype=float))

    @property
    def columns_(self) -> list[Vectors]:
        if self.names:
            return [Vectors(name, "number", 1) for name in self.names]
        return [Vectors("(vectors)", "vector", self.n_features)]

    def transform(self, table: Table) -> Matrix:
        """The table's matrix, or its cells as numbers."""
        matrix = table.matrix
        if matrix is None:
            matrix = self._numbers(table)
        elif sparse.issparse(matrix) and not isinstance(table, ArrayTable):
            matrix = self._from_libsvm(table)
        if matrix.shape[1] != self.n_features:
            raise InputError(
                f"{table.name} has {matrix.shape[1]} features, but fewfit is expecting "
                f"{self.n_features} features as input."
            )
        matrix = matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)
        return matrix if sparse.issparse(matrix) else self._filled(matrix, table)

    def _numbers(self, table: Table) -> Floats:
        if len(table.columns) > self.n_features and not self.names:
            table = table.without([table.find("label")])
        names = table.needed(self.names) if self.names else table.columns
        values = [read_cells(table, name, "number").values for name in names]
        return np.array(values, np.float64).reshape(len(names), len(table)).T

    def _from_libsvm(self, table: Table) -> Matrix:
        if (table.matrix.indices == 0).any():
            raise InputError(
                f"{table.name} has the index 0, and a model from Python reads LIBSVM files from "
                "index 1; write the file with zero_based=False."
            )
        matrix = table.matrix[:, 1:]
        matrix.resize(len(table), self.n_features)
        return matrix

    def _filled(self, matrix: Floats, table: Table) -> Floats:
        if (is_finite := np.isfinite(matrix)).all():
            return matrix
        fault = f"Row {table.first_row + is_finite.all(axis=1).argmin()} of {table.name}"
        if self.fill is None:
            raise InputError(f"{fault} has a cell that is not a finite number; fill or remove it.")
        notify(f"{fault} has a cell that is not a finite number; such cells count as missing.")
        return np.where(is_finite, matrix, self.fill.astype(matrix.dtype))


class MatrixEncoder:
    """Passes on a file's matrix, and remembers its shape.

    In a LIBSVM file, index `first_index_` is the first feature. Trailing features may be absent
    from a file, and those never seen in training are dropped.
    """

    def fit(self, table: Table) -> Self:
        matrix = table.matrix
        self.first_index_ = int(sparse.issparse(matrix) and bool(np.all(matrix.indices > 0)))
        self.n_features_in_ = matrix.shape[1] - self.first_index_
        if self.n_features_in_ < 1:
            raise InputError(f"There are no features in {table.name}.")
        return self

    @property
    def columns_(self) -> list[Vectors]:
        return [Vectors("(vectors)", "vector", self.n_features_in_)]

    def transform(self, table: Table) -> Matrix:
        if (matrix := table.matrix) is None:
            raise InputError(
                f"The model was trained on vectors, and {table.name} has none; "
                "give a matrix, a .npy or LIBSVM file, or pass --vectors."
            )
        if sparse.issparse(matrix) and not isinstance(table, ArrayTable):
            matrix = matrix[:, self.first_index_ :]
            matrix.resize(len(table), self.n_features_in_)
        if matrix.shape[1] != self.n_features_in_:
            raise InputError(
                f"The model needs {self.n_features_in_} features a row, "
                f"but {table.name} has {matrix.shape[1]}; use vectors made the same way."
            )
        matrix = matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)
        if not (is_finite := np.isfinite(np.asarray(matrix.sum(axis=1)).ravel())).all():
            row = table.first_row + int(is_finite.argmin())
            raise InputError(f"Row {row} of {table.name} has NaN or infinity; fill or remove it.")
        return matrix
