"""The thread pool that runs compiled functions.

It lives for one call, so nothing survives a `fork` and concurrent fits share no state.
"""

import math
import numbers
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend

from fewfit.common.messages import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALLEST_TASK = 4e6  # multiply-adds worth waking a thread for
_LARGEST_TASK = 4e9  # multiply-adds between two chances for Ctrl-C


class _Abandoned(BaseException):
    """Unwinds a task whose threads have failed or were interrupted."""


class Deadline(float):
    """A time on the monotonic clock. Machines' clocks differ, so it is pickled as the time left."""

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    def __reduce__(self) -> tuple[Any, ...]:
        return Deadline.after, (self - time.monotonic(),)


@cache
def _allowed_cpus(_process: int) -> int:
    """CPUs under affinity and cgroup quota, which are too slow to read at every call."""
    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None is 1, -1 all that this process may use, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a non-zero integer or None, got {n_jobs!r}.")
    allowed = _allowed_cpus(os.getpid())
    # joblib tells its worker processes their share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit() and n_jobs < 0:
        allowed = min(allowed, max(1, int(share)))
    if get_active_backend()[0].nesting_level and threading.current_thread().name != "MainThread":
        allowed = 1  # one of joblib's worker threads: its siblings have the other cores
    return max(1, min(int(n_jobs), allowed) if n_jobs > 0 else allowed + 1 + int(n_jobs))


class ThreadPool:
    """Runs tasks on `size` threads, the caller's among them. A nested `map` runs serially."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._executor = ThreadPoolExecutor(size - 1, "fewfit") if size > 1 else None
        self._mapping = False
        self._failure: BaseException | None = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`function` of each item, in order."""
        items = list(items)
        if self._executor is None or self._mapping or len(items) < 2:
            return [self._run(function, item) for item in items]
        results: list[Any] = [None] * len(items)
        positions = iter(range(len(items)))

        def drain() -> None:
            try:
                for position in positions:
                    results[position] = self._run(function, items[position])
            except BaseException as failure:
                self._failure = self._failure or failure

        self._mapping = True
        helpers = [self._executor.submit(drain) for _ in range(min(self.size, len(items)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        self._mapping = False
        if self._failure:
            raise self._failure
        return results

    def step(self, n: int, cost: float, multiple: int, tasks_a_thread: int = 1) -> int:
        """How many of `n` rows, each worth `cost` multiply-adds, should make one task.

        It follows the thread count, so no row's result may depend on the others in its task.
        """
        rounds = max(tasks_a_thread, math.ceil(n * cost / _LARGEST_TASK / self.size))
        step = max(n / (rounds * self.size), _SMALLEST_TASK / cost)
        return math.ceil(step / multiple) * multiple

    def spans(self, function: Callable[[int, int], Result], n: int, step: int) -> list[Result]:
        """`function(start, stop)` over range(n) cut into pieces of `step`."""
        return self.map(lambda start: function(start, min(start + step, n)), range(0, n, step))

    def tasks(
        self,
        function: Callable[[Any, Item, "ThreadPool"], Result],
        shared: Any,
        items: Sequence[Item],
        each_alone: bool = False,
    ) -> list[Result]:
        """`function(shared, item, threads)` for each item: pure work, which a cluster may take.

        With `each_alone`, one item after another has all the threads.
        """
        if each_alone:
            return [function(shared, item, self) for item in items]
        return self.map(lambda item: function(shared, item, self), items)

    def check(self) -> None:
        """Unwind the calling task if another has failed, or the threads were interrupted."""
        if self._failure:
            raise _Abandoned

    def _run(self, function: Callable[[Item], Result], item: Item) -> Result:
        self.check()
        return function(item)

    def close(self) -> None:
        """Stop the tasks still running, at their next `map`, and wait for the threads."""
        self._failure = self._failure or _Abandoned()
        if self._executor:
            self._executor.shutdown(cancel_futures=True)


@contextmanager
def workers(n_jobs: int | None) -> Iterator[ThreadPool]:
    """Threads for the length of a `with` block."""
    threads = ThreadPool(thread_count(n_jobs))
    try:
        yield threads
    finally:
        threads.close()
