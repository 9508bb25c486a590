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


class _Job:
    """The tasks of one call of `map`. Jobs are numbered in the order in which they begin."""

    def __init__(self, function: Callable[[Any], Any], items: list[Any], number: int) -> None:
        self.function, self.items, self.number = function, items, number
        self.results: list[Any] = [None] * len(items)
        self.n_started, self.n_finished = 1, 0  # the first task is the caller's


class ThreadPool:
    """Runs tasks on `size` threads, the caller's among them.

    A task may call `map` in its turn, and threads that have nothing else to do then help it.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._executor = ThreadPoolExecutor(size - 1, "fewfit") if size > 1 else None
        self._changed = threading.Condition()  # guards what follows
        self._open: list[_Job] = []  # those with tasks that have not started, oldest first
        self._n_jobs = self._n_helpers = 0
        self._failure: BaseException | None = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`function` of each item, in order. The calling thread takes the first."""
        items = list(items)
        if self._executor is None or len(items) < 2:
            return [self._run(function, item) for item in items]
        with self._changed:
            self.check()
            self._n_jobs += 1
            self._open.append(job := _Job(function, items, self._n_jobs))
            for _ in range(min(self.size - 1 - self._n_helpers, len(items) - 1)):
                self._n_helpers += 1
                self._executor.submit(self._work, None, None)
            self._changed.notify_all()
        self._work(job, (job, 0))
        if self._failure:
            raise self._failure
        return job.results

    def step(self, n: int, cost: float, multiple: int, tasks_a_thread: int = 1) -> int:
        """How many of `n` rows, each worth `cost` multiply-adds, should make one task.

        It follows the thread count, so no row's result may depend on the others in its task.
        """
        rounds = max(tasks_a_thread, math.ceil(n * cost / _LARGEST_TASK / self.size))
        step = max(n / (rounds * self.size), _SMALLEST_TASK / cost)
        return math.ceil(step / multiple) * multiple

    def spans(self, function: Callable[[int, int], Result], n: int, step: int) -> list[Result]:
        """`function(start, stop)` over range(n) cut into pieces of `step`."""
        if 0 < n <= step:
            self.check()
            return [function(0, n)]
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

    def _work(self, own: _Job | None, task: tuple[_Job, int] | None) -> None:
        """Run tasks until the caller's `own` job is finished or, with none, while there are any."""
        try:
            while task := task or self._next_task(own):
                (job, position), task = task, None
                job.results[position] = job.function(job.items[position])
                with self._changed:
                    job.n_finished += 1
                    if job.n_finished == len(job.items):
                        self._changed.notify_all()
        except BaseException as failure:
            self._fail(failure)

    def _next_task(self, own: _Job | None) -> tuple[_Job, int] | None:
        """The newest job comes first, since older ones wait for it or are done on the side.

        A caller takes no task of a job older than its own, which might keep it for long.
        """
        with self._changed:
            while not (self._failure or (own and own.n_finished == len(own.items))):
                if self._open and (own is None or self._open[-1].number >= own.number):
                    job = self._open[-1]
                    job.n_started += 1
                    if job.n_started == len(job.items):
                        self._open.pop()
                    return job, job.n_started - 1
                if own is None:
                    self._n_helpers -= 1
                    break
                self._changed.wait()
        return None

    def _fail(self, failure: BaseException) -> None:
        with self._changed:
            self._failure = self._failure or failure
            self._changed.notify_all()

    def close(self) -> None:
        """Stop the tasks still running, at their next `map`, and wait for the threads."""
        self._fail(_Abandoned())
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
