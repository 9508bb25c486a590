"""How fewfit compiles: without the GIL, cached on disk, with IEEE division."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

Function = Callable[..., Any]

# pip leaves Numba's cache files behind, and an old one can fail to load. So each installation
# names its own. Numba misses a change to a callee in another file: touch this one to recompile.
_INSTALLED = int(Path(__file__).stat().st_mtime)


def _compile(function: Function, **options: Any) -> Function:
    function.__qualname__ += f"_{_INSTALLED}"
    return numba.njit(
        nogil=True, cache=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )(function)


def kernel(function: Function) -> Function:
    """Compile a function of arrays."""
    return _compile(function)


def leaf(function: Function) -> Function:
    """Compile a function that allocates nothing, without the cost of counting references."""
    return _compile(function, _nrt=False)


def inner(function: Function) -> Function:
    """Compile a `leaf` that LLVM merges into its callers, so that no tuple of arrays is passed."""
    return _compile(function, _nrt=False, forceinline=True)


def summing(function: Function) -> Function:
    """Compile a function whose sums may be taken in any order, which lets them vectorise."""
    return _compile(function, fastmath={"reassoc", "contract"})
