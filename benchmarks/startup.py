"""Installing, the first use and later uses, as multiples of `python -c "import sklearn.svm"`.

Each checkout is installed by `pip install` into a new environment, which needs a package index.
Whole processes are timed. Before each first use, all that earlier ones compiled is forgotten.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import arguments, header, row, timed

DIGITS = """
from sklearn.datasets import load_digits
from fewfit import SVC
X, y = load_digits(return_X_y=True)
SVC().fit(X, y).predict(X)
"""
IMPORT = ["python", "-c", "import sklearn.svm"]
USES = {
    "`SVC` on the digits": ["python", "-c", DIGITS],
    "`fewfit fit` on 200 rows": ["fewfit", "fit", "churn.csv", "-o", "model"],
    "`fewfit demo`": ["fewfit", "demo"],
    "`fewfit --help`": ["fewfit", "--help"],
}
RUNS, LONG = 3, 3  # a process that takes longer than `LONG` imports is run only once
UNSET = "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"


def seconds(folder, command, cache):
    """Of a program in the environment in `folder`, with that folder for Numba's cache."""
    variables = {name: value for name, value in os.environ.items() if name not in UNSET}
    variables["NUMBA_CACHE_DIR"] = str(cache)
    line = [folder / ("Scripts" if sys.platform == "win32" else "bin") / command[0], *command[1:]]
    done, taken = timed(subprocess.run, line, cwd=folder, env=variables, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return taken


def measure(name, checkout, rows, folder):
    venv.create(folder, with_pip=True)
    rows.to_csv(folder / "churn.csv", index=False)
    install = seconds(folder, ["pip", "install", checkout.resolve()], folder / "unused")
    unit = np.median([seconds(folder, IMPORT, folder) for _ in range(2 * RUNS)])
    row(name, "`pip install`", f"{install / unit:.0f}× ({install:.0f} s)", "", "")
    for title, command in USES.items():
        firsts = []
        while len(firsts) < RUNS and max(firsts, default=0) < LONG * unit:
            firsts.append(seconds(folder, command, cache := Path(tempfile.mkdtemp(dir=folder))))
        later = f"{np.median([seconds(folder, command, cache) for _ in firsts]) / unit:.2f}×"
        compiled = len(list(cache.rglob("*.nbc")))
        row(name, title, f"{np.median(firsts) / unit:.2f}×", later, compiled)
    row(name, "the import itself", f"{unit:.2f} s", "", "")


if __name__ == "__main__":
    options = arguments(__doc__, with_release=True).parse_args()
    RUNS = 1 if options.quick else RUNS
    table = pd.read_parquet(options.data / "arena" / "churn.parquet").drop(columns="test")
    header("checkout", "what", "first", "later", "functions compiled at first use")
    for name, checkout in ("this", Path(__file__).parent.parent), ("release", options.release):
        if checkout:
            with tempfile.TemporaryDirectory() as folder:
                measure(name, checkout, table.sample(200, random_state=0), Path(folder))
