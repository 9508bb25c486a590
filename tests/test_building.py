"""A wheel comes with machine code for a newcomer's first fits, and builds without it too."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
WRITES = "import os, sys; open(f'{os.environ[\"NUMBA_CACHE_DIR\"]}/{sys.argv[1]}.nbc', 'x')"
FIRST_USES = """
import backend, warm_up
absent = {name.replace("-", "_"): None for name in backend.UNUSED}
sys.modules |= absent
warm_up.svms(), warm_up.tables()
list(map(sys.modules.pop, absent))

from sklearn.datasets import load_digits
from fewfit import SVC
from fewfit.cli import main
from fewfit.compute import jit

jit._Cache.load_overload = lambda cache, *_: exit(f"{cache._function} is not warmed up")
X, y = load_digits(return_X_y=True)
SVC().fit(X, y).predict(X)
table, codes = warm_up.letters(200)
table.assign(kind=codes % 3, label=codes < 75).to_csv("table.csv", index=False)
assert main(["fit", "table.csv", "-o", "model"]) == main(["predict", "model", "table.csv"]) == 0
"""


def python(code, folder, **variables):
    command, variables = [sys.executable, "-c", code], os.environ | variables
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def backend(tmp_path):
    """Calls a hook of the build backend, in a project with the given script as its warm-up."""
    for name in "pyproject.toml", "README.md", "building/backend.py", "src/fewfit/__init__.py":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)

    def call(hook, warm_up=WRITES, **variables):
        (tmp_path / "building" / "warm_up.py").write_text(warm_up)
        code = f"import backend; print(backend.{hook})"
        return python(code, tmp_path, PYTHONPATH="building", **variables)

    return call


@pytest.mark.parametrize(
    ("warm_up", "variables", "n_files"),
    [
        (WRITES, {}, 2),
        (WRITES + "; os._exit(1)", {}, 2),
        ("import no_such_module", {}, 0),
        (WRITES, {"HATCH_BUILD_NO_HOOKS": "1"}, 0),
    ],
)
def test_a_wheel_is_for_any_platform_only_without_machine_code(
    backend, tmp_path, warm_up, variables, n_files
):
    name = backend("build_wheel('.')", warm_up, **variables)
    held = zipfile.ZipFile(tmp_path / name).namelist()
    assert sum(file.startswith("fewfit/compute/machine_code/") for file in held) == n_files
    assert name.endswith("-py3-none-any.whl") == (n_files == 0)


def test_only_a_wheel_needs_the_dependencies_to_be_built(backend):
    assert "numba" in backend("get_requires_for_build_wheel()")
    assert "numba" not in backend("get_requires_for_build_editable()")


def test_the_warm_up_reaches_all_that_the_first_uses_need(tmp_path):
    python(f"import sys; sys.path.append({str(ROOT / 'building')!r})\n{FIRST_USES}", tmp_path)
