"""Runs functions as Dask tasks.

Every task is pure and nothing is scattered, so Dask can remake whatever a lost worker held.
Functions travel as pickled bytes, which the scheduler passes on without importing fewfit.
"""

import operator
import pickle
import uuid
import warnings
from collections import ChainMap, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

import cloudpickle
from dask.task_spec import Task, TaskRef
from distributed import Client, Future, KilledWorker, as_completed

from fewfit.compute.parts import Result
from fewfit.compute.progress import report
from fewfit.tables import collecting_notices, notify

Graph = dict[Any, Any]

_FETCHED_TOGETHER = 16


def run(
    client: Client,
    function: Callable[..., Result],
    arguments: Iterable[Sequence[Any]],
    stage: str,
    inputs: Graph | None = None,
) -> Iterator[Result]:
    """`function(*each)` for each of `arguments`, in order.

    An argument may be a `TaskRef`: to a task of `inputs`, or to a future that the caller holds.
    """
    loading, calls = _calls(partial(_noting, function), arguments)
    return _results(_start(client, [calls], (inputs or {}) | loading)[0], stage)


def run_keeping(
    client: Client,
    function: Callable[..., tuple[Result, Any]],
    arguments: Iterable[Sequence[Any]],
    stage: str,
    inputs: Graph | None = None,
) -> tuple[Iterator[Result], list[Future]]:
    """`run` for a function of two results, of which the second stays on its worker."""
    loading, pairs = _calls(partial(_noting_first, function), arguments)
    halves = [_graph(operator.getitem, [(TaskRef(key), at) for key in pairs]) for at in (0, 1)]
    sent, staying = _start(client, halves, (inputs or {}) | loading | pairs)
    return _results(sent, stage), staying


def share(client: Client, value: Any) -> Future:
    """A value for many tasks, sent once."""
    with _sending():
        return client.submit(pickle.loads, cloudpickle.dumps(value), pure=False)


@contextmanager
def _sending() -> Iterator[None]:
    """Dask advises scattering large data, but scattered data is lost with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _graph(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> Graph:
    name = f"fewfit-{uuid.uuid4().hex}"
    return {(name, at): Task((name, at), function, *each) for at, each in enumerate(arguments)}


def _calls(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> tuple[Graph, Graph]:
    """A task that loads `function`, which may hold much data, and the tasks that call it."""
    loading = _graph(pickle.loads, [(cloudpickle.dumps(function),)])
    loaded = TaskRef(next(iter(loading)))
    return loading, _graph(operator.call, [(loaded, *each) for each in arguments])


def _start(client: Client, wanted: list[Graph], inputs: Graph) -> list[list[Future]]:
    """The futures of each of `wanted`. They go as one plain graph: the scheduler's time on a
    `dask.delayed` for each task grows with the square of their number."""
    graph = dict(ChainMap(*wanted, inputs))
    with _sending():
        return client.get(graph, [list(tasks) for tasks in wanted], sync=False)


def _results(futures: list[Future], stage: str) -> Iterator[Any]:
    """Results are fetched in their turn and then let go. A failure is raised out of turn."""
    if not futures:
        return
    client, total, done, waiting = futures[0].client, len(futures), 0, deque(futures)
    completions = as_completed(futures, loop=client.loop)
    del futures
    report(stage, 0, total)
    try:
        for finished in completions.batches():
            for future in finished:
                if future.status in ("error", "cancelled"):
                    future.result()
                if (done := done + 1) < total:
                    report(stage, done, total)
            while waiting and (waiting[0].done() or done == total):
                turn = [waiting.popleft()]
                while waiting and waiting[0].done() and len(turn) < _FETCHED_TOGETHER:
                    turn.append(waiting.popleft())
                for result, notices in client.gather(turn):
                    for notice in notices:
                        notify(notice)
                    yield result
        report(stage, total, total)
    except KilledWorker:
        raise OSError(
            "Worker after worker died on the same task, most likely for lack of memory; "
            "give the workers more, or make the partitions smaller."
        ) from None
    except CancelledError:
        raise ConnectionError("The scheduler was lost, or it cancelled the job.") from None


def _noting(function: Callable[..., Result], *arguments: Any) -> tuple[Result, list[str]]:
    with collecting_notices() as notices:
        return function(*arguments), notices


def _noting_first(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    (result, kept), notices = _noting(function, *arguments)
    return (result, notices), kept
