import time

import dask.array as da
import numpy as np

from fewfit.cluster import DaskArray
from fewfit.cluster.tasks import run


def test_tasks_start_about_in_the_order_of_their_results(client):
    def started(_number):
        now = time.time()
        time.sleep(0.02)
        return now

    ranks = np.argsort(np.argsort(list(run(client, started, [(at,) for at in range(60)], ""))))
    assert np.median(np.abs(ranks - np.arange(60))) < 5


def test_a_chunk_is_used_before_most_others_are_made(client):
    X = da.zeros((60, 1), chunks=1).map_blocks(lambda chunk: chunk + time.time(), dtype=float)
    times = DaskArray(X).scan(lambda part: (part.features([0]).item(), time.time()), "")
    made, used = np.array(list(times)).T
    waiting = [np.count_nonzero((made <= now) & (now < used)) for now in made]
    assert max(waiting) < 30
