import threading
from contextlib import closing
from itertools import product

import joblib
import pytest

from fewfit.compute.threads import ThreadPool, thread_count, workers


def test_thread_count_follows_n_jobs_and_the_allowance(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    allowed = joblib.cpu_count()
    counts = [thread_count(n_jobs) for n_jobs in (None, 1, -1, -2, 10_000)]
    assert counts == [1, 1, allowed, max(1, allowed - 1), allowed]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_joblib_worker_takes_only_its_share(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    n_workers = max(2, joblib.cpu_count())
    tasks = [joblib.delayed(thread_count)(-1)] * 2
    assert joblib.Parallel(n_workers, backend=backend)(tasks) == [1, 1]


def test_nested_maps_keep_their_order():
    with workers(-1) as pool:
        nested = pool.map(lambda n: pool.spans(lambda *span: span, n, 2), range(4))
    assert nested == [[], [(0, 1)], [(0, 2)], [(0, 2), (2, 3)]]


@pytest.mark.parametrize("busy", [0, 1])
def test_an_idle_thread_helps_with_a_nested_map(busy):
    both = threading.Barrier(2, timeout=60)

    def task(item):
        both.wait()  # each thread has one task
        return sorted(pool.map(lambda _: both.wait(), range(2))) if item == busy else None

    with closing(ThreadPool(2)) as pool:
        assert pool.map(task, range(2))[busy] == [0, 1]


def test_deeply_nested_maps_run_each_task_once():
    def leaves(path):
        below = pool.map(leaves, [(*path, k) for k in range(3)]) if len(path) < 6 else [[path]]
        return [leaf for part in below for leaf in part]

    with closing(ThreadPool(5)) as pool:
        assert leaves(()) == list(product(range(3), repeat=6))


def test_a_failure_stops_the_other_threads():
    pool, started = ThreadPool(3), []

    def task(item):
        started.append(item)
        if item == 5:
            raise KeyboardInterrupt
        while item > 5:
            pool.map(str, [item])

    with pytest.raises(KeyboardInterrupt):
        pool.map(task, range(1000))
    pool.close()
    assert len(started) < 10
