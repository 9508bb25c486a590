"""Runs functions as Dask tasks.

Every task is pure and nothing is scattered, so Dask can remake whatever a lost worker held.
Functions travel as pickled bytes, which the scheduler passes on without importing fewfit.
"""

import operator
import pickle
import uuid
import warnings
from collections import ChainMap, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import cloudpickle
import dask
from dask.task_spec import List, Task, TaskRef
from distributed import Client, Future, KilledWorker, as_completed

from fewfit.common.messages import collecting_notices, notify
from fewfit.common.progress import report
from fewfit.compute.partitions import Result

Graph = dict[Any, Any]

# A task costs the scheduler milliseconds, so where calls are many it makes several in turn.
_LARGEST_BUNDLE, _TASKS_A_THREAD = 8, 32
_FETCHED_TOGETHER = 16  # calls


class Kept(NamedTuple):
    """What calls left on the workers: a future for each `bundle` of them."""

    futures: list[Future]
    bundle: int


def run(
    client: Client,
    function: Callable[..., Result],
    arguments: Sequence[Sequence[Any]],
    stage: str,
    inputs: Graph | None = None,
) -> Iterator[Result]:
    """`function(*each)` for each of `arguments`, in order.

    An argument may be a `TaskRef`: to a task of `inputs`, or to a future that the caller holds.
    """
    bundle = _bundle_size(client, arguments)
    loading, calls = _calls(partial(_call_each, function), _bundled(arguments, bundle))
    (sent,) = _start(client, [calls], loading, inputs or {})
    return _results(sent, bundle, len(arguments), stage)


def run_keeping(
    client: Client,
    function: Callable[..., tuple[Result, Any]],
    arguments: Sequence[Sequence[Any]],
    kept: Kept | None,
    stage: str,
    inputs: Graph | None = None,
) -> tuple[Iterator[Result], Kept]:
    """`run` for a function whose second result stays on its worker.

    Its first argument is what the same call left in `kept`, or else None.
    """
    bundle = kept.bundle if kept else _bundle_size(client, arguments)
    bundles = [
        (*each, TaskRef(kept.futures[at].key) if kept else None)
        for at, each in enumerate(_bundled(arguments, bundle))
    ]
    loading, pairs = _calls(partial(_call_each_keeping, function), bundles)
    halves = [_graph(operator.getitem, [(TaskRef(key), at) for key in pairs]) for at in (0, 1)]
    sent, staying = _start(client, halves, loading | pairs, inputs or {})
    return _results(sent, bundle, len(arguments), stage), Kept(staying, bundle)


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


def _bundle_size(client: Client, arguments: Sequence[Sequence[Any]]) -> int:
    """Calls to a task. One that needs other tasks' data goes alone, to hold only its own."""
    if any(isinstance(value, TaskRef) for each in arguments for value in each):
        return 1
    threads = max(1, sum(client.nthreads().values()))
    return max(1, min(len(arguments) // (_TASKS_A_THREAD * threads), _LARGEST_BUNDLE))


def _bundled(arguments: Sequence[Sequence[Any]], size: int) -> list[tuple[Any]]:
    calls = [List(*each) for each in arguments]
    return [(List(*calls[at : at + size]),) for at in range(0, len(calls), size)]


def _graph(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> Graph:
    name = f"fewfit-{uuid.uuid4().hex}"
    return {(name, at): Task((name, at), function, *each) for at, each in enumerate(arguments)}


def _calls(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> tuple[Graph, Graph]:
    """A task that loads `function`, which may hold much data, and the tasks that call it."""
    loading = _graph(pickle.loads, [(cloudpickle.dumps(function),)])
    loaded = TaskRef(next(iter(loading)))
    return loading, _graph(operator.call, [(loaded, *each) for each in arguments])


def _start(client: Client, wanted: list[Graph], steps: Graph, inputs: Graph) -> list[list[Future]]:
    """The futures of each of `wanted`, which need `steps` of our own and the user's `inputs`.

    They go as one plain graph: the scheduler's time on a `dask.delayed` for each task grows with
    the square of their number.
    """
    own = dict(ChainMap(*wanted, steps))
    # Tasks run in the order in which their results are fetched, so that none pile up. Inputs come
    # last, so that no chunk is made while one waits to be used.
    turns = dict.fromkeys(inputs, -len(own)) | {key: -key[1] for key in own}
    with _sending(), dask.annotate(priority=defaultdict(int, turns).__getitem__):
        return client.get(inputs | own, [list(tasks) for tasks in wanted], sync=False)


def _results(futures: list[Future], bundle: int, total: int, stage: str) -> Iterator[Any]:
    """Results are fetched in their turn and then let go. A failure is raised out of turn."""
    if not futures:
        return
    client, done, waiting = futures[0].client, 0, deque(futures)
    completions = as_completed(futures, loop=client.loop)
    del futures
    report(stage, 0, total)
    try:
        for finished in completions.batches():
            for future in finished:
                if future.status in ("error", "cancelled"):
                    future.result()
                if (done := done + bundle) < total:
                    report(stage, done, total)
            while waiting and (waiting[0].done() or done >= total):
                turn = [waiting.popleft()]
                while waiting and waiting[0].done() and len(turn) * bundle < _FETCHED_TOGETHER:
                    turn.append(waiting.popleft())
                for results, notices in client.gather(turn):
                    for notice in notices:
                        notify(notice)
                    yield from results
        report(stage, total, total)
    except KilledWorker:
        raise OSError(
            "Worker after worker died on the same task, most likely for lack of memory; "
            "give the workers more, or make the partitions smaller."
        ) from None
    except CancelledError:
        raise ConnectionError("The scheduler was lost, or it cancelled the job.") from None


def _call_each(function: Callable[..., Result], calls: list[Any]) -> tuple[list[Result], list[str]]:
    with collecting_notices() as notices:
        return [function(*each) for each in calls], notices


def _call_each_keeping(function: Callable[..., Any], calls: list[Any], memories: Any) -> Any:
    calls = [(memories[at] if memories else None, *each) for at, each in enumerate(calls)]
    pairs, notices = _call_each(function, calls)
    results, memories = zip(*pairs, strict=True)
    return (results, notices), memories
