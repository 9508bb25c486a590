"""What only a process of its own can show."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fewfit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "pyarrow", "sklearn"}


def test_compiling_is_announced_once(capsys):
    from numba import njit

    from fewfit.cli.terminal import working

    with working():
        assert njit(lambda: 1)() + njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("first use only") == 1


@posix_only
def test_a_new_process_predicts_alike_and_a_full_disk_leaves_the_old_file(fewfit, animals):
    fewfit("train", "animals.csv", "-o", "model")
    expected = fewfit("predict", "model", "animals.csv").out
    Path("out.csv").write_text("old")
    result = python(
        "import resource, sys; from fewfit.cli import main\n"
        "main(['predict', 'model', 'animals.csv'])\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "sys.exit(main(['predict', 'model', 'animals.csv', '-o', 'out.csv']))"
    )
    assert (result.returncode, result.stdout) == (2, expected)
    assert result.stderr.splitlines()[-1] == "error: File too large."  # it may have compiled first
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["animals.csv", "model", "out.csv"]


@posix_only
@pytest.mark.parametrize(
    "line", ["train x.npy y.npy --effort full -o model", "pick x.npy -n 150000 -o batch.csv"]
)
def test_ctrl_c_stops_long_work_and_leaves_no_file(fewfit, line):
    random = np.random.default_rng(0)
    np.save("x.npy", random.normal(size=(200_000, 20)).astype(np.float32))
    np.save("y.npy", random.integers(2, size=200_000))
    code = (
        "import signal, sys; from fewfit.cli import main\n"
        "from fewfit.common.progress import listening\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with listening(lambda stage, *_: print(stage, flush=True)):\n"
        f"    sys.exit(main({line.split()}))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            next(stage for stage in process.stdout if not stage.startswith(("Reading", "Encoding")))
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert sorted(path.name for path in Path().iterdir()) == ["x.npy", "y.npy"]
