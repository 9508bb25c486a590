import threading
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from fewfit.label_files import store_beside
from fewfit.labelling.opening import open_session, open_to_label
from fewfit.labelling.serving import address, create_server, listen
from fewfit.workflow import DataOptions


class Sample(NamedTuple):
    """An unlabelled table, and the label of each row."""

    path: Path
    truth: list[str]

    def label_first(self, count):
        frame = pd.read_csv(self.path)
        frame.assign(label=pd.Series(self.truth[:count])).to_csv(self.path, index=False)


@pytest.fixture
def pets(tmp_path):
    """300 rows in three blobs."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    points = np.array([[0, 0], [16, 0], [0, 16]])[kinds] + rng.normal(size=(300, 2))
    path = tmp_path / "pets.csv"
    pd.DataFrame(points.round(3), columns=["weight", "height"]).to_csv(path, index=False)
    return Sample(path, np.array(["cat", "dog", "owl"])[kinds].tolist())


@pytest.fixture
def prices(pets):
    """The same rows, with an amount that follows their weight but for a noise of 1."""
    amounts = 50 + 3 * pd.read_csv(pets.path)["weight"] + np.random.default_rng(1).normal(size=300)
    return Sample(pets.path, [f"{amount:g}" for amount in amounts.round(2)])


@pytest.fixture
def session_for():
    """Opens DATA as `fewfit label` does."""
    with ExitStack() as stack:

        def session_for(data, accept_changes=False, **options):
            source = open_to_label(
                data, DataOptions(**{"task": None} | options), store_beside(data)
            )
            session = open_session(source, store_beside(data), accept_changes=accept_changes)
            return stack.enter_context(closing(session))

        yield session_for


@pytest.fixture
def serve(session_for):
    """Starts a real server in this process, and returns its address. `serve.stop()` ends all."""
    with ExitStack() as stack:

        def serve(data, port=0, **options):
            server = create_server(stack.enter_context(closing(session_for(data, **options))))
            listener = stack.enter_context(listen(port))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return address(listener)

        serve.stop = stack.close
        yield serve
