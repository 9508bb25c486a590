"""Reading speed against pandas, the memory that `predict` needs, and start-up times."""

import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.common import arguments, header, row, timed
from fewfit.datasets import Dataset
from fewfit.features import encode
from fewfit.tables import open_table

FEWFIT = [sys.executable, "-m", "fewfit"]
# A child's peak memory starts at its parent's, so a small process starts the measured one.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(*command, **environment):
    command, environment = list(map(str, command)), os.environ | environment
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def read_and_encode(path):
    return encode(Dataset.of(open_table(path)).inputs).matrix


def median_seconds(functions, rounds):
    """Takes turns, so that a change in the machine's load falls on all alike."""
    times = [[timed(function)[1] for function in functions] for _ in range(rounds + 1)]
    return [statistics.median(series) for series in zip(*times[1:], strict=True)]


def reading(data, scratch, quick):
    header("CSV file", "MB", "pandas.read_csv, s", "fewfit, read and encode, s", "ratio")
    for name in ["covertype"] if quick else ["covertype", "protein", "census", "usps"]:
        path = scratch / f"{name}.csv"
        pd.read_parquet(data / f"{name}.parquet").to_csv(path, index=False)
        peer, ours = median_seconds(
            [lambda path=path: pd.read_csv(path), lambda path=path: read_and_encode(path)],
            3 if quick else 5,
        )
        row(name, path.stat().st_size >> 20, f"{peer:.2f}", f"{ours:.2f}", f"{ours / peer:.2f}")


def memory(scratch, sample, quick):
    header("rows predicted", "CSV, MB", "peak memory, MB")
    run(*FEWFIT, "train", sample, "-o", scratch / "model")
    names, body = (scratch / "covertype.csv").read_bytes().split(b"\n", 1)
    path = scratch / "long.csv"
    for copies in (1, 2) if quick else (1, 5):
        path.write_bytes(names + b"\n" + body * copies)
        predict = [*FEWFIT, "predict", scratch / "model", path, "-o", scratch / "out.csv"]
        peak = int(run(sys.executable, "-c", PEAK, *predict))
        megabytes = peak >> (20 if sys.platform == "darwin" else 10)
        row(f"{body.count(10) * copies:,}", path.stat().st_size >> 20, megabytes)


def first_use(scratch, sample, release):
    """Seconds with nothing compiled yet, beside those of another checkout."""
    header("first use", "seconds", "the release, seconds")
    for number, command in enumerate([["train", sample, "-o", scratch / "model"], ["demo"]]):
        sources = [{}, {"PYTHONPATH": str(release / "src")}] if release else [{}]
        seconds = [
            timed(run, *FEWFIT, *command, NUMBA_CACHE_DIR=f"{scratch}/{number}-{at}", **source)[1]
            for at, source in enumerate(sources)
        ]
        row(f"`fewfit {command[0]}`", *(f"{each:.1f}" for each in seconds))


def start_up(scratch, sample, quick):
    header("command", "seconds", "ratio to the import")
    train = [*FEWFIT, "train", sample, "-o", scratch / "model"]
    commands = {
        '`python -c "import sklearn.svm"`': [sys.executable, "-c", "import sklearn.svm"],
        "`fewfit --help`": [*FEWFIT, "--help"],
        "`fewfit train`, 200 rows": train,
    }
    runs = [lambda command=command: run(*command) for command in commands.values()]
    seconds = dict(zip(commands, median_seconds(runs, 1 if quick else 3), strict=True))
    baseline = next(iter(seconds.values()))
    for name, value in seconds.items():
        row(name, f"{value:.2f}", f"{value / baseline:.2f}")


def main():
    options = arguments(__doc__, with_release=True).parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        sample = scratch / "sample.csv"
        covertype = pd.read_parquet(options.data / "covertype.parquet")
        covertype.sample(200, random_state=0).to_csv(sample, index=False)
        reading(options.data, scratch, options.quick)
        print()
        memory(scratch, sample, options.quick)
        print()
        start_up(scratch, sample, options.quick)
        print()
        first_use(scratch, sample, options.release)


if __name__ == "__main__":
    main()
