"""These tests run on a real cluster: two worker processes on loopback."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewfit.cli import main

if not find_spec("distributed") and not os.environ.get("CI"):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="package")
def client():
    import dask
    from distributed import Client

    from fewfit.cluster.connection import local_cluster

    # Dask retires for good a worker that is down again 15 s after it was first killed.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    unprofiled = dask.config.set({"distributed.worker.profile.enabled": False})
    with patient, unprofiled, local_cluster(n_workers=2) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def run(client, capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder, on the cluster unless it is given `on=None`."""
    monkeypatch.chdir(tmp_path)

    def run(line, on=client.scheduler.address, status=0):
        ended = main([*line.split(), *(["--scheduler", on] if on else [])])
        out, err = capsys.readouterr()
        assert ended == status, err
        return err if status else out

    return run


@pytest.fixture
def rings():
    """Noisy rings, in columns of unlike units, sorted so that the partitions differ."""

    def rings(n, n_classes=2, seed=0):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n, 3))
        X = X[np.argsort(X[:, 0])]
        radii = np.linalg.norm(X, axis=1) + random.normal(0, 0.1, n)
        return X * [1, 50, 0.1], np.digitize(radii, [2.0, 1.2][: n_classes - 1][::-1])

    return rings


@pytest.fixture
def spread(client):
    import dask.array as da

    return lambda X, n_parts=4: da.from_array(X, chunks=(-(-len(X) // n_parts), 2))


@pytest.fixture
def save_folder(run):
    """Writes a table as the folder `parts`, and as whole.parquet."""

    def save_folder(frame, n_files=3):
        Path("parts").mkdir(exist_ok=True)
        frame.to_parquet("whole.parquet")
        for at, rows in enumerate(np.array_split(np.arange(len(frame)), n_files)):
            frame.iloc[rows].to_parquet(f"parts/part-{8 + at}.parquet")

    return save_folder


@pytest.fixture
def write_folder(rings, save_folder):
    """Saves and returns a table with IDs, a rare category and a rare event."""

    def write_folder(n=9000, n_files=3):
        X, y = rings(n)
        frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
            serial=np.arange(n) + 7,
            tag=[f"T{number}" for number in np.random.default_rng(0).permutation(n)],
            colour=np.where(np.arange(n) == n - 5, "rare", np.where(X[:, 1] > 0, "red", "blue")),
            alarm=(np.arange(n) == n // 2 + 1).astype(int),
            label=np.array(["in", "out"])[y],
        )
        save_folder(frame, n_files)
        return frame

    return write_folder
