"""Hatchling, with a hook that compiles for this machine while a wheel is built.

The machine code only saves time: where it is absent, or is for another CPU or Numba, fewfit
compiles on first use. So nothing that goes wrong here fails the build. An editable install
compiles nothing, and neither does a build with HATCH_BUILD_NO_HOOKS=1, whose wheel is pure Python.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import hatchling.build
from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

JOBS = "svms", "tables"  # functions of warm_up.py; Numba uses one core in each process
MOST_SECONDS = 300
UNUSED = "python-calamine", "rich", "typer"  # by the jobs


def get_requires_for_build_wheel(config_settings=None):
    needs = hatchling.build.get_requires_for_build_wheel(config_settings)
    return [need for need in needs if not need.startswith(UNUSED)]


def get_requires_for_build_editable(config_settings=None):
    os.environ["HATCH_BUILD_NO_HOOKS"] = "1"  # or else it would ask for all that the hook needs
    return hatchling.build.get_requires_for_build_editable(config_settings)


class CompileAhead(BuildHookInterface):
    def initialize(self, version, build_data):
        self._cache = TemporaryDirectory(ignore_cleanup_errors=True)
        if version == "editable":
            return
        with ThreadPoolExecutor(len(JOBS)) as threads:
            list(threads.map(self._run, JOBS))
        for path in Path(self._cache.name).rglob("*.nbc"):
            build_data["force_include"][str(path)] = f"fewfit/compute/machine_code/{path.name}"
            build_data.update(infer_tag=True, pure_python=False)

    def finalize(self, version, build_data, artifact_path):
        self._cache.cleanup()

    def _run(self, job):
        script = Path(self.root, "building", "warm_up.py")
        try:
            subprocess.run(
                [sys.executable, "-B", script, job],
                cwd=self._cache.name,
                env=os.environ | {"NUMBA_CACHE_DIR": self._cache.name, "OPENBLAS_NUM_THREADS": "1"},
                stdout=subprocess.DEVNULL,
                timeout=MOST_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            self.app.display_warning(f"Some functions will be compiled on first use: {error}")
