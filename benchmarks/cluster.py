"""The commands on a Dask cluster: a data set beyond its memory, and quality against one machine."""

import contextlib
import io
import json
import multiprocessing
import os
import tempfile
import time
import warnings
from collections import defaultdict, namedtuple
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import dask.array as da
import numpy as np
import pyarrow as pa
from distributed import Client
from pyarrow import parquet

from benchmarks import svm_tasks
from benchmarks.common import header, load, peak_memory, row, run_tables, timed
from fewfit import ActiveLearner, MultilevelSVC
from fewfit.cli import main
from fewfit.cluster.connection import local_cluster
from fewfit.common.progress import listening

MEMORY = 1_500_000_000  # of all workers together, however many
FEATURES, FILE_ROWS, FILES = 128, 32_768, 270
PARTITIONS = (8, 128)
PASSES = ("Surveying", "Counting", "Scanning", "Encoding", "Coarsening", "Reading", "Predicting")
ROUNDS = 3  # `predict` takes longer than all the rest, and runs in the first only
MB = 1e6

Run = namedtuple("Run", "output seconds n_passes passing peaks moved control")


def write_data(folder, n_files):
    """Two classes in 16 blobs. Column `label` has every class, and `few` one in each file."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 0.6, (FEATURES, 16)).astype(np.float32)
    folder.mkdir()
    for number in range(n_files):
        blobs = rng.integers(16, size=FILE_ROWS)
        X = rng.standard_normal((FEATURES, FILE_ROWS), np.float32) + centres[:, blobs]
        columns = {f"x{at}": column for at, column in enumerate(X)} | {"label": blobs % 2}
        columns["few"] = pa.array(blobs % 2, mask=np.arange(FILE_ROWS) > 0)
        path = folder / f"part-{number}.parquet"
        parquet.write_table(pa.table(columns), path, compression=None, use_dictionary=False)


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")


def loopback_bytes():
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def command(line):
    """Run a command here. Gives its output, seconds, passes over the rows, their seconds, peak."""
    started, passes = {}, []

    def note(stage, done, total):
        if stage.startswith(PASSES) and total and total > 1:
            if done == 0:
                started[stage] = time.perf_counter()
            elif done == total:
                passes.append(time.perf_counter() - started[stage])

    forget_peak()
    with listening(note), contextlib.redirect_stdout(io.StringIO()) as output:
        status, seconds = timed(main, line.split())
    assert status == 0
    return output.getvalue(), seconds, len(passes), sum(passes), peak_memory()


def jobs(data, output):
    pick = f"pick {data} -n 100 --target few --ignore label"
    return {
        "pick": pick,
        "pick, farthest_first": f"{pick} --strategy farthest_first",
        "train": f"train {data} -o {output}/model --ignore few --json",
        "predict": f"predict {output}/model {data} -o {output}/predictions",
    }


def multiply():
    """Seconds for work that involves neither fewfit nor another process."""
    square = np.ones((512, 512), np.float32)
    return timed(lambda: sum((square @ square)[0, 0] for _ in range(1_500)))[1]


def run_jobs(scratch, n_workers, skipped):
    """Each job's figures, on a fresh cluster. The commands run in a process of their own."""
    with (
        local_cluster(n_workers=n_workers, memory_limit=MEMORY // n_workers) as cluster,
        Client(cluster) as client,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as shell,
    ):
        workers = set(client.nthreads())
        for folder in ("warm-up", "data"):
            for name, line in jobs(scratch / folder, tempfile.mkdtemp(dir=scratch)).items():
                if name in skipped:
                    continue
                for file in (scratch / folder).iterdir():
                    file.read_bytes()  # into the page cache
                client.run(forget_peak)
                forget_peak()
                before = loopback_bytes()
                line += f" --scheduler {cluster.scheduler_address}"
                *figures, own = shell.submit(command, line).result()
                moved = loopback_bytes() - before
                assert set(client.nthreads()) == workers, "a worker ran out of memory"
                peaks = [own, peak_memory(), *client.run(peak_memory).values()]
                if folder == "data":
                    each = [client.submit(multiply, workers=[at], pure=False) for at in workers]
                    control = sum(1 / seconds for seconds in client.gather(each))
                    yield name, Run(*figures, peaks, moved, control)


def scale(options):
    """The commands on one worker and on two."""
    n_files, runs = FILES // 15 if options.quick else FILES, defaultdict(list)
    size = n_files * FILE_ROWS * FEATURES * 4
    print(f"{n_files * FILE_ROWS:,} rows, {size / MB:,.0f} MB: ", end="")
    print(f"{size / MEMORY:.2f}× the workers' limit\n")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_data(scratch / "data", n_files)
        write_data(scratch / "warm-up", 2)
        os.sync()
        for turn, n_workers in product(range(1 if options.quick else ROUNDS), (1, 2)):
            for job, run in run_jobs(scratch, n_workers, skipped=["predict"] if turn else []):
                runs[job, n_workers].append(run)
    print_runs(runs)


def print_runs(runs):
    """Of each job, the run with the median time in passes; then the speed-ups of each round."""
    header(
        *("job", "workers", "seconds", "passes", "in passes, s"),
        *("driver, MB", "scheduler, MB", "workers, MB", "moved, MB"),
    )
    for (job, n_workers), own in sorted(runs.items()):
        run = sorted(own, key=lambda run: run.passing)[len(own) // 2]
        driver, scheduler, *workers = (f"{peak / MB:.0f}" for peak in run.peaks)
        row(
            *(job, n_workers, f"{run.seconds:.1f}", run.n_passes, f"{run.passing:.1f}"),
            *(driver, scheduler, ", ".join(workers), f"{run.moved / MB:.0f}"),
        )
    print()
    header("job", "speed-up in passes", "each round", "matrix products")
    for job in sorted({job for job, _ in runs}):
        pairs = list(zip(runs[job, 1], runs[job, 2], strict=True))
        gains = [one.passing / two.passing for one, two in pairs]
        control = np.median([two.control / one.control for one, two in pairs])
        rounds = ", ".join(f"{gain:.2f}" for gain in gains)
        row(job, f"{np.median(gains):.2f}×", rounds, f"{control:.2f}×")
    levels = json.loads(runs["train", 1][0].output)["levels"]
    print(f"\nThe model's level: {next(level for level in levels if level['chosen'])}")


def forest(options):
    """G-mean over the folds, and its difference with the training rows in partitions."""
    header("task", "one machine", *(f"{n_parts} partitions" for n_parts in PARTITIONS))
    with local_cluster(n_workers=2) as cluster, Client(cluster):
        for name in ("Forest 3", "Forest 5", "Forest 7"):
            scores, n_folds = [], 1 if options.quick else 5
            for X, y, X_test, y_test in svm_tasks.folds(options.data, name, n_folds):
                pools = [X, *(spread(X, n_parts) for n_parts in PARTITIONS)]
                models = [MultilevelSVC(random_state=0).fit(rows, y) for rows in pools]
                scores.append([svm_tasks.gmean(y_test, model.predict(X_test)) for model in models])
            here, *there = np.mean(scores, axis=0)
            row(name, f"{here:.4f}", *(f"{score:.4f} ({score - here:+.4f})" for score in there))


def coverage(options):
    """1-NN accuracy on other rows after 600 labels in batches of 100, over the seeds."""
    header("data", "pool", "seeds", "one machine", "cluster", "difference")
    with local_cluster(n_workers=2) as cluster, Client(cluster):
        for name, seeds in (("usps", 5), ("letter", 5), ("covertype", 20)):
            X, y = load(options.data, name, np.float32)
            n_test, scores = min(len(X) // 5, 20_000), []
            for seed in range(1 if options.quick else seeds):
                test = np.random.default_rng(seed).choice(len(X), n_test, replace=False)
                pool, labels = np.delete(X, test, axis=0), np.delete(y, test)
                learners = [taught(rows, labels, seed) for rows in (pool, spread(pool))]
                scores.append([np.mean(one.predict(X[test]) == y[test]) for one in learners])
            here, there = np.mean(scores, axis=0)
            row(
                name,
                f"{len(pool):,}",
                len(scores),
                f"{here:.4f}",
                f"{there:.4f}",
                f"{there - here:+.4f}",
            )


def spread(X, n_parts=8):
    return da.from_array(X, chunks=(-(-len(X) // n_parts), -1), name=False).persist()


def taught(X, y, seed):
    learner = ActiveLearner(X, "coverage", random_state=seed)
    for _ in range(6):
        rows = learner.query(100)
        learner.teach(rows, y[rows])
    return learner


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sending large graph")
    run_tables(__doc__, [scale, forest, coverage], warm_up=lambda: None)
