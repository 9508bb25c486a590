"""Reaches a scheduler, or starts one on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from typing import Any

from distributed import Client, LocalCluster

from fewfit.common.messages import notify
from fewfit.common.progress import report

_PATIENCE = 3  # seconds


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler at `address`, or for "local" of a cluster that ends with it."""
    report("Connecting", 0)
    with ExitStack() as stack:
        if address == "local":
            client = Client(stack.enter_context(local_cluster()), set_as_default=False)
        else:
            client = _reach(address)
        stack.enter_context(client)
        _check_workers(client, address)
        yield client


def local_cluster(**options: Any) -> LocalCluster:
    """One-thread worker processes that listen only on loopback, by default one for each core."""
    environment = os.environ.copy()
    try:
        return LocalCluster(
            host="127.0.0.1",
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            **options,
        )
    finally:
        # Dask sets its workers' thread counts in this process's environment, and leaves them.
        os.environ.clear()
        os.environ.update(environment)


def _reach(address: str) -> Client:
    try:
        return Client(address, timeout=_PATIENCE, set_as_default=False)
    except OSError:
        raise ConnectionError(
            f"No Dask scheduler answers at {address}; check that it runs and can be reached "
            "from here, or give --scheduler local."
        ) from None
    except ValueError:
        raise ValueError(
            f"{address!r} is not a scheduler's address; give tcp://HOST:PORT, or local."
        ) from None


def _check_workers(client: Client, address: str) -> None:
    versions = client.run(metadata.version, "fewfit", on_error="return")
    if not versions:
        notify(f"The scheduler at {address} has no workers yet; the job waits for one.")
    for worker, version in versions.items():
        if version != (own := metadata.version("fewfit")):
            raise ValueError(f"The worker at {worker} lacks fewfit {own}; install it there.")
