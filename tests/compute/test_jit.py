"""The compile cache follows the sources, and is not needed."""

import importlib
import sys
import tempfile

import pytest
from numba import config

from fewfit.compute import jit

KERNEL = "from fewfit.compute.jit import kernel\n{}\n@kernel\ndef {}(x):\n    return {}\n"


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """Writes modules, and imports `caller` as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "BOUNDSCHECK", None)

    def write(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source)
        for path in tmp_path.glob("*.py"):
            monkeypatch.delitem(sys.modules, path.stem, raising=False)
        monkeypatch.setattr(jit, "_digests", {})
        importlib.invalidate_caches()
        return importlib.import_module("caller").outer

    write(
        sizes="STEP = 1",
        callee=KERNEL.format("from sizes import STEP", "inner", "x + STEP"),
        caller=KERNEL.format("from callee import inner", "outer", "inner(x)"),
    )
    return write


def test_the_cache_follows_callees_and_constants_and_nothing_else(modules):
    assert modules()(10) == 11
    unchanged = modules(sizes="STEP = 1\nUNUSED = 2")
    assert unchanged(10) == 11
    assert unchanged.stats.cache_hits
    assert modules(sizes="STEP = 2")(10) == 12
    assert modules(callee=KERNEL.format("", "inner", "-x"))(10) == -10


def test_a_build_with_bounds_checks_has_its_own_cache(modules, monkeypatch):
    plain = modules().__qualname__
    monkeypatch.setattr(config, "BOUNDSCHECK", 1)
    assert modules().__qualname__ != plain


def test_kernels_run_where_no_folder_is_writable(modules, monkeypatch):
    def refuse(*args, **options):
        raise PermissionError

    # Permissions do not bind the superuser, so refuse the write by which Numba tries a folder.
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    uncached = modules()
    assert uncached(10) == 11
    assert uncached.stats.cache_path is None
