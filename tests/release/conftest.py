import runpy
import shutil
from pathlib import Path

import pytest

from fewfit.cli import main

V1 = Path(__file__).parents[1] / "fixtures" / "v1"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command line in a copy of the releases' files, and returns what it printed."""
    shutil.copytree(V1.with_name("v2"), tmp_path / "v2")
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))

    def run(line):
        status, printed = main(line.split()), capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture(scope="session")
def inputs():
    """Gives the rows that the first release's models were asked about."""
    return runpy.run_path(str(V1 / "make.py"))["inputs"]
