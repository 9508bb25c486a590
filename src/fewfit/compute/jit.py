"""How fewfit compiles: without the GIL, with IEEE division, and cached on disk where it can be.

Numba checks a cached function against its own file only, though callees and constants from other
files are compiled into it. So each function's cache is named by a digest of all that goes into its
machine code. A cache that is damaged, full or read-only costs a compilation, and nothing else.
"""

import gc
import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba import config
from numba.core import caching, serialize

Function = Callable[..., Any]
Namespace = dict[str, Any]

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


class _CheckedFiles:
    """A file for each signature, which starts with a digest of the rest.

    Numba's own files have no checksum, so it would run damaged machine code.
    """

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def save(self, key: Any, data: Any) -> None:
        content = serialize.dumps((key, data))
        self._path(key).write_bytes(hashlib.sha256(content).digest() + content)

    def load(self, key: Any) -> Any:
        whole = self._path(key).read_bytes()
        if whole[:32] == hashlib.sha256(content := whole[32:]).digest():
            with suppress(ImportError, AttributeError):  # a class that it names has moved
                held_key, data = pickle.loads(content)
                return data if held_key == key else None
        return None

    def _path(self, key: Any) -> Path:
        name = hashlib.sha256(f"{numba.__version__}{key}".encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{name}.nbc")


class _Cache(caching.FunctionCache):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(Path(self.cache_path, self._impl.filename_base))

    def _guard_against_spurious_io_errors(self) -> AbstractContextManager[None]:
        return suppress(OSError)


def _compile(function: Function, **options: Any) -> Function:
    settings = (options, config.BOUNDSCHECK, config.CPU_NAME, config.CPU_FEATURES)
    key = f"{_digest(function.__globals__)}{_digest(globals())}{settings}"
    function.__qualname__ += "_" + hashlib.sha256(key.encode()).hexdigest()[:16]
    jitted = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    with suppress(RuntimeError):  # Numba found no writable folder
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
    return _compile(function, fastmath={"reassoc", "contract"})
