"""What the row sources have in common: their passes, and their threads, run as Dask tasks."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import cloudpickle
from dask.task_spec import TaskRef
from distributed import Client
from numpy.typing import NDArray

from fewfit.cluster.tasks import Graph, run, run_keeping, share
from fewfit.common.arrays import Indices, Matrix
from fewfit.compute.partitions import Part, Result, take
from fewfit.compute.scaling import sampled_rows
from fewfit.compute.threads import Item, ThreadPool, thread_count, workers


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
        arguments = [(number, *self.inputs(number)) for number in range(len(self.starts) - 1)]
        visit = partial(_visit_keeping, self._read, function)
        return run_keeping(self.client, visit, arguments, kept, stage, self.graph)

    def scaling_sample(self) -> Matrix:
        return take(self, sampled_rows(int(self.starts[-1])), "Measuring columns")

    @abstractmethod
    def count_labels(self) -> list[tuple[NDArray[Any], Indices]]: ...

    def workers(self, n_jobs: int | None) -> "closing[ThreadPool]":
        return closing(ClusterThreads(self.client, thread_count(n_jobs)))


class ClusterThreads(ThreadPool):
    """Local threads, except that `tasks` go to the workers."""

    def __init__(self, client: Client, size: int) -> None:
        super().__init__(size)
        self._client = client
        self._shared: Any = None
        self._future: Any = None

    def tasks(
        self,
        function: Callable[[Any, Item, ThreadPool], Result],
        shared: Any,
        items: Sequence[Item],
        each_alone: bool = False,
    ) -> list[Result]:
        if len(items) < 2:
            return super().tasks(function, shared, items, each_alone)
        if shared is not self._shared:  # a level is sent once for all its trials
            self._shared, self._future = shared, share(self._client, shared)
        arguments = [(TaskRef(self._future.key), cloudpickle.dumps(item)) for item in items]
        return list(run(self._client, partial(_task, function), arguments, "Training"))


def _visit(read: Callable[..., Part], function: Callable[[Part], Result], *inputs: Any) -> Result:
    return function(read(*inputs))


def _visit_keeping(
    read: Callable[..., Part], function: Callable[..., Any], memory: Any, *inputs: Any
) -> tuple[Any, Any]:
    return function(read(*inputs), memory)


def _task(function: Callable[..., Result], shared: Any, item: bytes) -> Result:
    with workers(1) as threads:
        return function(shared, pickle.loads(item), threads)
