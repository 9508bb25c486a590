"""The compile cache follows the sources, and is not needed."""

import importlib
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import pytest
from numba import config

from fewfit.compute import jit

MODULE = "from fewfit.compute.jit import compiled\n{}\n@compiled\ndef {}(x):\n    return {}\n"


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
        callee=MODULE.format("from sizes import STEP", "inner", "x + STEP"),
        caller=MODULE.format("from callee import inner", "outer", "inner(x)"),
    )
    return write


def test_the_cache_follows_callees_and_constants_and_nothing_else(modules):
    assert modules()(10) == 11
    unchanged = modules(sizes="STEP = 1\nUNUSED = 2")
    assert unchanged(10) == 11
    assert unchanged.stats.cache_hits
    assert modules(sizes="STEP = 2")(10) == 12
    assert modules(callee=MODULE.format("", "inner", "-x"))(10) == -10


def test_a_build_with_bounds_checks_has_its_own_cache(modules, monkeypatch):
    plain = modules().__qualname__
    monkeypatch.setattr(config, "BOUNDSCHECK", 1)
    assert modules().__qualname__ != plain


def test_a_new_process_finds_the_cache_and_runs_it_without_the_compiler(modules, tmp_path):
    source = MODULE.format("import numpy as np", "outer", "np.sqrt(np.ones(x)).sum()")
    assert modules(caller=source.replace("compiled", "summing"))(3) == 3
    code = "from caller import outer; exit(outer(3) != 3 or not outer.stats.cache_hits)"
    for seed in "12":  # which give a set of texts different orders
        variables = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=variables, check=True)


def make_all_read_only(monkeypatch):
    def refuse(*args, **options):
        raise PermissionError

    # Permissions do not bind the superuser, so refuse the write by which Numba tries a folder.
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)


def test_functions_run_where_no_folder_is_writable(modules, monkeypatch):
    make_all_read_only(monkeypatch)
    uncached = modules()
    assert uncached(10) == 11
    assert uncached.stats.cache_path is None


@pytest.mark.parametrize("other", [None, "Numba", "CPU"])
def test_installed_code_serves_only_the_cpu_and_numba_that_made_it(modules, monkeypatch, other):
    (built := modules())(10)
    monkeypatch.setattr(jit, "INSTALLED", Path(built.stats.cache_path))
    make_all_read_only(monkeypatch)
    if other == "Numba":
        monkeypatch.setattr(numba, "__version__", "0.1")
    if other == "CPU":
        monkeypatch.setattr(built.targetctx.codegen(), "magic_tuple", lambda: "another")
    installed = modules()
    assert installed(10) == 11
    assert bool(installed.stats.cache_hits) == (other is None)


def damage(path, others, chance):
    content = path.read_bytes()
    at = chance.randrange(len(content))
    damaged = [
        b"",
        content[:at],
        content[:at].ljust(len(content), b"\0"),
        content[:at] + bytes([content[at] ^ 1 << chance.randrange(8)]) + content[at + 1 :],
        chance.randbytes(len(content)),
        chance.choice(others),
    ]
    path.write_bytes(chance.choice(damaged))


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_cache_is_compiled_again_and_mended(modules, seed):
    def run():
        outer = modules()
        assert (outer(10), outer(0.5)) == (11, 1.5)
        return outer.stats

    chance, files = random.Random(seed), sorted(Path(run().cache_path).glob("*.nb?"))
    outer_files = [path for path in files if path.name.startswith("outer")]
    for _ in range(3):
        contents = {path: path.read_bytes() for path in outer_files}
        for path in files:
            damage(path, [content for at, content in contents.items() if at != path], chance)
        assert not run().cache_hits
    assert not run().cache_misses


def test_a_full_disk_costs_only_the_cache(modules):
    outer, limits = modules(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        answer = outer(10)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert answer == modules()(10) == 11


@pytest.mark.parametrize("obstacle", ["the folder is a file", "the files are folders"])
def test_a_cache_that_cannot_be_opened_costs_only_itself(modules, obstacle):
    (outer := modules())(10)
    folder, fresh = Path(outer.stats.cache_path), modules()
    for path in folder.glob("*.nb?"):
        path.unlink()
        path.mkdir()
    if obstacle == "the folder is a file":
        folder.rename(folder.with_name("moved"))
        folder.touch()
    assert fresh(10) == 11
