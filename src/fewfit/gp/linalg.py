"""Dense linear algebra whose result does not depend on the number of threads.

BLAS splits a sum differently for each thread count, so it is held to one thread, and fewfit's own
threads run independent calls side by side. SciPy's wrappers of LAPACK keep the GIL; these do not.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

from fewfit.common.arrays import Floats

_LEAF = 64
_ABOVE = ~np.tri(_LEAF, dtype=bool)

_lock = threading.Lock()
_limits: list[Any] = []  # one for each open `serial_blas`; the first remembers the user's setting


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, until the last thread that asked for this has left."""
    with _lock:
        _limits.append(None if _limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()


# LAPACK reads by columns, so it takes each matrix for its transpose, and a lower triangle for an
# upper one ("U").


def inverse_factor(A: Floats) -> Floats:
    """Overwrite a positive definite A with the lower triangular L⁻¹, where A = L Lᵀ."""
    _invert_factor(A)
    np.copyto(A, 0, where=~np.tri(len(A), dtype=bool))
    return A


def invert(A: Floats) -> tuple[Floats, float]:
    """Overwrite a positive definite A with its inverse. Also return the log of A's determinant."""
    _invert_factor(A)
    log_determinant = -2 * float(np.log(A.diagonal()).sum())
    _call("lapack", "lauum", b"U", len(A), A, np.zeros(1, np.intc))
    for start in range(0, len(A), _LEAF):  # mirror the lower triangle, a strip at a time
        stop = start + _LEAF
        square = A[start:stop, start:stop]
        np.copyto(square, square.T, where=_ABOVE[: len(square), : len(square)])
        A[start:stop, stop:] = A[stop:, start:stop].T
    return A, log_determinant


def solve(A: Floats, B: Floats) -> Floats:
    """A⁻¹B, for a positive definite A. Only its lower triangle is read, and it is overwritten."""
    _factor(A)
    columns = np.array(B.T, A.dtype, order="C")
    _call("lapack", "potrs", b"U", *B.shape, A, columns, np.zeros(1, np.intc))
    return columns.T


def times_transposed(A: Floats, L: Floats) -> Floats:
    """Overwrite A with A Lᵀ, for a lower triangular L."""
    _call("blas", "trmm", b"L", b"U", b"T", b"N", *A.shape[::-1], 1.0, L, A)
    return A


def product_minus(A: Floats, B: Floats, C: Floats) -> Floats:
    """Overwrite C with A B - C."""
    _call("blas", "gemm", b"N", b"N", *C.shape[::-1], len(B), 1.0, B, A, -1.0, C)
    return C


def add_to_diagonal(A: Floats, values: Floats | float) -> Floats:
    np.einsum("ii->i", A)[:] += values
    return A


def negative_squared_distances(A: Floats, B: Floats) -> Floats:
    """-‖a - b‖², for the rows of A against those of B, in one product."""
    left, right = (np.ones((len(rows), A.shape[1] + 2), A.dtype) for rows in (A, B))
    np.multiply(A, 2, out=left[:, 2:])
    right[:, 2:] = B
    left[:, 0], right[:, 1] = -np.einsum("ij,ij->i", A, A), -np.einsum("ij,ij->i", B, B)
    return left @ right.T


def _factor(A: Floats) -> None:
    status = np.zeros(1, np.intc)
    _call("lapack", "potrf", b"U", len(A), A, status)
    if status[0]:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")


def _invert_factor(A: Floats) -> None:
    _factor(A)
    _invert_triangle(A)


def _invert_triangle(L: Floats) -> None:
    """By halves, whose products run at twice the speed of OpenBLAS's own inversion."""
    if (n := len(L)) <= _LEAF:
        _call("lapack", "trtri", b"U", b"N", n, L, np.zeros(1, np.intc))
        return
    half = n // 32 * 16
    first, corner, second = L[:half, :half], L[half:, :half], L[half:, half:]
    _invert_triangle(first)
    _invert_triangle(second)
    _call("blas", "trmm", b"L", b"U", b"N", b"N", half, n - half, -1.0, first, corner)
    _call("blas", "trmm", b"R", b"U", b"N", b"N", half, n - half, 1.0, second, corner)


def _call(library: str, name: str, *arguments: Any) -> None:
    """Call a routine in the precision of its matrices. Each is followed by its row stride."""
    (dtype,) = {a.dtype for a in arguments if isinstance(a, np.ndarray) and a.ndim == 2}
    letter, real = ("s", ctypes.c_float) if dtype == np.float32 else ("d", ctypes.c_double)
    pointers: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            pointers.append(argument.ctypes.data)
            if argument.ndim == 2:
                assert argument.shape[1] == 1 or argument.strides[1] == dtype.itemsize
                stride = max(argument.strides[0] // dtype.itemsize, argument.shape[1])
                pointers.append(ctypes.byref(ctypes.c_int(stride)))
        elif isinstance(argument, bytes):
            pointers.append(argument)
        else:
            kind: Any = real if isinstance(argument, float) else ctypes.c_int
            pointers.append(ctypes.byref(kind(argument)))
    _routine(library, letter + name, len(pointers))(*pointers)


@cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
