import os
import shutil
import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fewfit.label_files import store_beside
from fewfit.labelling.opening import open_session
from fewfit.labelling.serving import address, create_server, listen
from fewfit.workflow import DataOptions, open_data


@pytest.fixture
def pets(tmp_path):
    """300 unlabelled rows in three blobs, and the class of each."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    points = np.array([[0, 0], [16, 0], [0, 16]])[kinds] + rng.normal(size=(300, 2))
    path = tmp_path / "pets.csv"
    pd.DataFrame(points.round(3), columns=["weight", "height"]).to_csv(path, index=False)
    return SimpleNamespace(path=path, truth=np.array(["cat", "dog", "owl"])[kinds].tolist())


@pytest.fixture
def session_for():
    """Opens DATA as `fewfit label` does."""
    with ExitStack() as stack:

        def session_for(data, accept_changes=False, **options):
            source = open_data(data, DataOptions(**options))
            session = open_session(source, store_beside(data), accept_changes=accept_changes)
            return stack.enter_context(closing(session))

        yield session_for


@pytest.fixture
def serve(session_for):
    """Starts a real server in this process, and returns its address."""
    with ExitStack() as stack:

        def serve(data, **options):
            server = create_server(session_for(data, **options))
            listener = stack.enter_context(listen(0))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return address(listener)

        yield serve


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)  # The first fit compiles.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
