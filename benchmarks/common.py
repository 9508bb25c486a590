"""What the benchmarks share: arguments, data, timing, memory and Markdown tables."""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

IMAGES = Path(__file__).parent.parent / "docs" / "images"


def arguments(description, with_release=False):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="folder of Parquet files with a `label` column")
    parser.add_argument("--quick", action="store_true", help="a smaller run, for a first look")
    if with_release:
        parser.add_argument(
            "--release", type=Path, help="a checkout of an earlier fewfit, as a peer"
        )
    return parser


def load(folder, name, dtype=np.float64):
    """Features, with text columns one-hot encoded, and labels as text."""
    frame = pd.read_parquet(folder / f"{name}.parquet")
    labels = frame.pop("label").astype(str).to_numpy(dtype=str)
    return np.ascontiguousarray(pd.get_dummies(frame).to_numpy(dtype)), labels


def timed(function, *args, **kwargs):
    """The function's result, and the seconds it took."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def in_release(checkout, warm_up, function, *args):
    """`function(*args)`, in a process that imports fewfit from another checkout."""
    return _release_process(checkout, warm_up).submit(function, *args).result()


@cache
def _release_process(checkout, warm_up):
    sys.path.insert(0, str(checkout / "src"))  # a new process starts with this one's path
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    process.submit(warm_up).result()
    del sys.path[0]
    return process


def peak_memory():
    """This process's, in bytes, from Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_tables(description, tables, warm_up=None, parser=None):
    """Print the tables named with --only, or all. Each is a function of the parsed arguments."""
    by_name, parser = {table.__name__: table for table in tables}, parser or arguments(description)
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name, help="these tables")
    options = parser.parse_args()
    if warm_up:
        warm_up()
    for name in options.only:
        print(f"\n## {by_name[name].__doc__ or name}\n")
        by_name[name](options)
