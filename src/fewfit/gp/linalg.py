"""Dense linear algebra whose result does not depend on the number of threads.

BLAS splits a sum differently for each thread count, so it is held to one thread, and fewfit's own
pool runs independent calls side by side. SciPy's wrappers of LAPACK keep the GIL; these do not.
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


def cholesky(A: Floats) -> Floats:
    """Overwrite the lower triangle of a positive definite A with L, where A = L Lᵀ."""
    _factor_routine("potrf", A)
    return A


def cholesky_solve(L: Floats, b: Floats) -> Floats:
    """(L Lᵀ)⁻¹ b, for a vector b."""
    x, n = np.array(b, L.dtype), len(L)
    for transposed in (b"T", b"N"):
        _call("blas", "trsv", L.dtype, b"U", transposed, b"N", n, L, n, x, 1)
    return x


def cholesky_inverse(L: Floats) -> Floats:
    """(L Lᵀ)⁻¹."""
    inverse = triangular_inverse(L)
    return inverse.T @ inverse


def triangular_inverse(L: Floats) -> Floats:
    """L⁻¹, from the lower triangle of L."""
    inverse = L * _lower_ones(len(L))
    _factor_routine("trtri", inverse, b"N")
    return inverse


def times_transposed(A: Floats, L: Floats) -> Floats:
    """Overwrite A with A Lᵀ, for a lower triangular L."""
    (n, m), one = A.shape, np.ones(1, A.dtype)
    _call("blas", "trmm", A.dtype, b"L", b"U", b"T", b"N", m, n, one, L, m, A, m)
    return A


def add_to_diagonal(A: Floats, values: Floats | float) -> Floats:
    A.reshape(-1)[:: len(A) + 1] += values
    return A


def _lower_ones(n: int) -> Any:
    return np.tri(n, dtype=bool)


def _factor_routine(name: str, A: Floats, *options: bytes) -> None:
    # LAPACK reads by columns, so a lower triangle in rows is its upper one.
    status = np.zeros(1, np.intc)
    _call("lapack", name, A.dtype, b"U", *options, len(A), A, len(A), status)
    if status[0]:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")


def _call(library: str, name: str, dtype: Any, *arguments: bytes | int | Any) -> None:
    pointers: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            assert argument.flags.c_contiguous
            assert argument.dtype in (dtype, np.intc)
            argument = argument.ctypes.data
        elif isinstance(argument, int):
            argument = ctypes.byref(ctypes.c_int(argument))
        pointers.append(argument)
    _routine(library, ("s" if dtype == np.float32 else "d") + name, len(pointers))(*pointers)


@cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
