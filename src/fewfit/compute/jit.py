"""How fewfit compiles: without the GIL, with IEEE division, and cached on disk where it can be.

Numba checks a cached function against its own file only, though callees and constants from other
files are compiled into it. So each function's cache is named by a digest of all that goes into its
machine code. Where no folder is writable, every process compiles for itself.
"""

import gc
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba import config

Function = Callable[..., Any]
Namespace = dict[str, Any]

_digests: dict[str, str] = {}  # by the module's name


def _digest(module: Namespace) -> str:
    """A digest of a module's source, and of what its kernels can take from other modules."""
    name = module["__name__"]
    if name not in _digests:
        _digests[name] = ""  # ends the search at a module that is already being read
        source = Path(module["__file__"]).read_bytes()
        imported = "".join(sorted(set(_imported(module))))
        _digests[name] = hashlib.sha256(source + imported.encode()).hexdigest()
    return _digests[name]


def _imported(module: Namespace) -> Iterator[str]:
    """Digests of the kernels' modules, values of constants, and fields of named tuples."""
    for name, value in module.items():
        if _is_compiled(value):
            yield _digest(inspect.unwrap(value).__globals__)
        elif isinstance(value, ModuleType) and value.__name__.startswith("fewfit."):
            if any(map(_is_compiled, vars(value).values())):
                yield _digest(vars(value))
        elif isinstance(value, Number):
            yield f"{name}={value}"
        elif isinstance(value, type) and issubclass(value, tuple):
            yield f"{name}{getattr(value, '_fields', '')}"


def _is_compiled(value: object) -> bool:
    """Whether `value` is a jitted function or an intrinsic."""
    return type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Numba makes so many objects that collecting garbage would take a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _compile(function: Function, **options: Any) -> Function:
    settings = (options, config.BOUNDSCHECK, config.CPU_NAME, config.CPU_FEATURES)
    key = f"{_digest(function.__globals__)}{_digest(globals())}{settings}"
    function.__qualname__ += "_" + hashlib.sha256(key.encode()).hexdigest()[:16]
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    with suppress(RuntimeError):  # Numba found no writable folder
        compiled.enable_caching()
    compiled.compile = _without_collecting()(compiled.compile)
    return compiled


def kernel(function: Function) -> Function:
    """Compile a function of arrays."""
    return _compile(function)


def leaf(function: Function) -> Function:
    """Compile a function that allocates nothing, without the cost of counting references."""
    return _compile(function, _nrt=False)


def helper(function: Function) -> Function:
    """Compile a `leaf` that only other compiled functions call."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def inner(function: Function) -> Function:
    """Compile a `leaf` that LLVM merges into its callers, so that no tuple of arrays is passed."""
    return _compile(function, _nrt=False, forceinline=True)


def summing(function: Function) -> Function:
    """Compile a function whose sums may be taken in any order, which lets them vectorise."""
    return _compile(function, fastmath={"reassoc", "contract"})
