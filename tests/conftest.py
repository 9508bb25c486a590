import gc
import os
import shutil
import subprocess
from importlib.util import find_spec

import pytest

# Tests run in several processes, each with fewfit's own threads: BLAS need not add more.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import lasts for good, so that searching it for garbage is time lost."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture
def embed_extra(tmp_path, monkeypatch):
    """The real models, and an empty cache of vectors."""
    if not find_spec("sentence_transformers") and not os.environ.get("CI"):
        pytest.skip("needs the 'embed' extra")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *args, **options: tmp_path)


@pytest.fixture
def libsvm(tmp_path, monkeypatch):
    """Runs a command line of LIBSVM's real programs, in an empty folder."""
    if not shutil.which("svm-predict") and os.environ.get("CI") != "true":
        pytest.skip("needs LIBSVM's svm-predict (Debian: libsvm-tools)")
    monkeypatch.chdir(tmp_path)
    return lambda line: subprocess.run(line, shell=True, check=True, capture_output=True)
