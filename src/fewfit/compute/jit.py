"""How fewfit compiles: without the GIL, with IEEE division, and cached on disk where it can be.

Numba checks a cached function against its own file only, though callees and constants from other
files are compiled into it. So each function's cache is named by a digest of all that goes into its
machine code. A cache that is damaged, full or read-only costs a compilation, and nothing else.

A wheel comes with the files that its build compiled (see `building/`), which are looked at first.
"""

import gc
import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.machinery import EXTENSION_SUFFIXES
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba import config
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

Function = Callable[..., Any]
Namespace = dict[str, Any]

INSTALLED = Path(__file__).with_name("machine_code")

_digests: dict[str, str] = {}  # by the module's name


def _digest(module: Namespace) -> str:
    """A digest of a module's code, and of what its functions can take from other modules."""
    name = module["__name__"]
    if name not in _digests:
        _digests[name] = ""  # ends the search at a module that is already being read
        code = Path(module["__file__"]).read_bytes()
        imported = "".join(sorted(set(_imported(module))))
        _digests[name] = hashlib.sha256(code + imported.encode()).hexdigest()
    return _digests[name]


def _imported(module: Namespace) -> Iterator[str]:
    """Digests of compiled functions' modules, values of constants, and fields of named tuples."""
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


class _Cache(caching.NullCache):
    """A file for each signature, CPU and Numba, which starts with a digest of the rest.

    Numba's own files have no checksum, so it would run damaged machine code.
    """

    def __init__(self, function: Function) -> None:
        self._function = function

    @cached_property
    def cache_path(self) -> str | None:
        try:
            return caching.CompileResultCacheImpl(self._function).locator.get_cache_path()
        except RuntimeError:  # Numba found no writable folder
            return None

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        key, name = self._key_and_name(signature, context)
        if held := _read(INSTALLED, name, key) or _read(self.cache_path, name, key):
            rtsys.initialize(context)  # all the rest of Numba's slow start is only for compiling
            return CompileResult._rebuild(context, *held)
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        if self.cache_path and not result.library.has_dynamic_globals:  # addresses of this process
            key, name = self._key_and_name(signature, result.target_context)
            content = serialize.dumps((key, result._reduce()))
            with suppress(OSError):
                Path(self.cache_path, name).write_bytes(hashlib.sha256(content).digest() + content)

    def _key_and_name(self, signature: Any, context: Any) -> tuple[Any, str]:
        versions = EXTENSION_SUFFIXES[0], numba.__version__  # the former names Python's ABI
        key = self._function.__qualname__, signature, context.codegen().magic_tuple(), versions
        digest = hashlib.sha256(str(key).encode()).hexdigest()[:16]
        return key, f"{self._function.__name__}.{digest}.nbc"


def _read(folder: Path | str | None, name: str, key: Any) -> Any:
    """What the file holds for `key`, if it is there and whole."""
    with suppress(OSError, ImportError, AttributeError):  # the latter if a class has moved
        whole = Path(folder, name).read_bytes() if folder else b""
        if whole[:32] == hashlib.sha256(content := whole[32:]).digest():
            held_key, held = pickle.loads(content)
            return held if held_key == key else None
    return None


def _compile(function: Function, **options: Any) -> Function:
    settings = (options, config.BOUNDSCHECK, config.OPT, config.CPU_NAME, config.CPU_FEATURES)
    key = f"{_digest(function.__globals__)}{_digest(globals())}{settings}"
    function.__qualname__ += "_" + hashlib.sha256(key.encode()).hexdigest()[:16]
    jitted = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    jitted._cache = _Cache(function)
    jitted.compile = _without_collecting()(jitted.compile)
    return jitted


def compiled(function: Function) -> Function:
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
    return _compile(function, fastmath={"reassoc": True, "contract": True})  # a set has no order
