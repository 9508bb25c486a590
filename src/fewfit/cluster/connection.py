"""Reaches a scheduler, or starts one on this machine."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from typing import Any

import distributed
from distributed import Client, LocalCluster, Security, rpc

from fewfit.common.messages import InputError, notify
from fewfit.common.progress import report

_PATIENCE = 3  # seconds


class _NoAnswer(ConnectionError):
    """Nothing listens at the address."""


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler at `address`, or for "local" of a cluster that ends with it."""
    report("Connecting", 0)
    with ExitStack() as stack:
        if address == "local":
            client = Client(stack.enter_context(local_cluster()), set_as_default=False)
        else:
            stack.enter_context(_blaming_versions(address))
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
    client = Client.__new__(Client)
    try:
        client.__init__(address, timeout=_PATIENCE, set_as_default=False)
    except (TypeError, LookupError):
        client.status = "closed"  # or its finaliser would wait on the half-made connection
        raise
    except OSError:
        raise _NoAnswer(
            f"No Dask scheduler answers at {address}; check that it runs and can be reached "
            "from here, or give --scheduler local."
        ) from None
    except ValueError:
        raise InputError(
            f"{address!r} is not a scheduler's address; give tcp://HOST:PORT, or local."
        ) from None
    return client


@contextmanager
def _blaming_versions(address: str) -> Iterator[None]:
    """Releases of Dask fail on each other's messages in many ways, all of which mean one thing."""
    try:
        yield
    except (InputError, _NoAnswer):  # mistakes that have their own message
        raise
    except Exception:
        own, other = distributed.__version__, _scheduler_version(address)
        if other in (own, None):
            raise
        raise ConnectionError(
            f"The scheduler at {address} runs Dask {other}, and this machine has {own}; "
            "install one version everywhere."
        ) from None


def _scheduler_version(address: str) -> str | None:
    """Asked without a client, which an older scheduler may turn away. None if it does not say."""

    async def ask() -> str:
        security = Security().get_connection_args("client")
        async with rpc(address, timeout=_PATIENCE, connection_args=security) as scheduler:
            return (await scheduler.versions())["packages"]["distributed"]

    try:
        return asyncio.run(asyncio.wait_for(ask(), _PATIENCE))
    except (OSError, LookupError):
        return None


def _check_workers(client: Client, address: str) -> None:
    versions = client.run(metadata.version, "fewfit", on_error="return")
    if not versions:
        notify(f"The scheduler at {address} has no workers yet; the job waits for one.")
    for worker, version in versions.items():
        if version != (own := metadata.version("fewfit")):
            raise InputError(f"The worker at {worker} lacks fewfit {own}; install it there.")
