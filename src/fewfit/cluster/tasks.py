"""Runs functions as Dask tasks.

Every task is pure and nothing is scattered, so Dask can remake whatever a lost worker held.
Functions travel as pickled bytes, which the scheduler passes on without importing fewfit.
"""

import operator
import pickle
import uuid
import warnings
from abc import ABC, abstractmethod
from collections import ChainMap, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import cloudpickle
from dask.task_spec import Task, TaskRef
from distributed import Client, Future, KilledWorker, as_completed
from numpy.typing import NDArray

from fewfit.compute.parts import Part, Result, take
from fewfit.compute.progress import report
from fewfit.compute.rows import Indices, Matrix
from fewfit.compute.scaling import sampled_rows
from fewfit.compute.threads import Item, Pool, thread_count, workers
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
    """`function(*each)` for each of `arguments`, in order. They may refer to `inputs`' tasks."""
    calls = _calls(client, partial(_noting, function), arguments)
    return _results(_start(client, [calls], inputs)[0], stage)


class DaskSource(ABC):
    """What the row sources share. `read(number, *inputs(number))` gives a partition."""

    graph: Graph | None = None  # the tasks that `inputs` refers to

    def __init__(
        self, client: Client, starts: Indices, n_features: int, read: Callable[..., Part]
    ) -> None:
        self.client, self.starts, self.n_features, self._read = client, starts, n_features, read

    def inputs(self, number: int) -> tuple[Any, ...]:
        return ()

    def scan(
        self, function: Callable[[Part], Result], stage: str, only: Sequence[int] | None = None
    ) -> Iterator[Result]:
        numbers = range(len(self.starts) - 1) if only is None else only
        arguments = [(number, *self.inputs(number)) for number in numbers]
        return run(self.client, partial(_visit, self._read, function), arguments, stage, self.graph)

    def scan_keeping(
        self, function: Callable[[Part, Any], tuple[Result, Any]], kept: Any, stage: str
    ) -> tuple[Iterator[Result], Any]:
        memories = kept or [None] * (len(self.starts) - 1)
        arguments = [(memory, at, *self.inputs(at)) for at, memory in enumerate(memories)]
        pairs = _calls(self.client, partial(_visit_keeping, self._read, function), arguments)
        halves = [_graph(operator.getitem, [(TaskRef(key), at) for key in pairs]) for at in (0, 1)]
        sent, staying = _start(self.client, halves, (self.graph or {}) | pairs)
        return _results(sent, stage), staying

    def scaling_sample(self) -> Matrix:
        return take(self, sampled_rows(int(self.starts[-1])), "Measuring columns")

    @abstractmethod
    def count_labels(self) -> list[tuple[NDArray[Any], Indices]]: ...

    def workers(self, n_jobs: int | None) -> "closing[Pool]":
        return closing(ClusterPool(self.client, thread_count(n_jobs)))


class ClusterPool(Pool):
    """Local threads, except that `tasks` go to the workers."""

    def __init__(self, client: Client, size: int) -> None:
        super().__init__(size)
        self._client = client
        self._shared: Any = None
        self._future: Future | None = None

    def tasks(
        self,
        function: Callable[[Any, Item, Pool], Result],
        shared: Any,
        items: Sequence[Item],
        each_alone: bool = False,
    ) -> list[Result]:
        if len(items) < 2:
            return super().tasks(function, shared, items, each_alone)
        if shared is not self._shared:  # a level is sent once for all its trials
            self._shared, self._future = shared, _share(self._client, shared)
        arguments = [(self._future, cloudpickle.dumps(item)) for item in items]
        return list(run(self._client, partial(_task, function), arguments, "Training"))


@contextmanager
def _sending() -> Iterator[None]:
    """Dask advises scattering large data, but scattered data is lost with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _share(client: Client, value: Any) -> Future:
    with _sending():
        return client.submit(pickle.loads, cloudpickle.dumps(value), pure=False)


def _graph(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> Graph:
    name = f"fewfit-{uuid.uuid4().hex}"
    return {(name, at): Task((name, at), function, *each) for at, each in enumerate(arguments)}


def _calls(
    client: Client, function: Callable[..., Any], arguments: Iterable[Sequence[Any]]
) -> Graph:
    """Tasks that share one copy of `function`, which may hold much data."""
    shared = _share(client, function)
    return _graph(operator.call, [(shared, *each) for each in arguments])


def _start(client: Client, wanted: list[Graph], inputs: Graph | None) -> list[list[Future]]:
    """The futures of each of `wanted`. They go as one plain graph: the scheduler's time on a
    `dask.delayed` for each task grows with the square of their number."""
    graph = dict(ChainMap(*wanted, inputs or {}))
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


def _visit(read: Callable[..., Part], function: Callable[[Part], Result], *inputs: Any) -> Result:
    return function(read(*inputs))


def _visit_keeping(
    read: Callable[..., Part], function: Callable[..., Any], memory: Any, *inputs: Any
) -> tuple[Any, Any]:
    (result, kept), notices = _noting(lambda: function(read(*inputs), memory))
    return (result, notices), kept


def _task(function: Callable[..., Result], shared: Any, item: bytes) -> Result:
    with workers(1) as pool:
        return function(shared, pickle.loads(item), pool)
