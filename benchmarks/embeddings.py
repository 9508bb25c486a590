"""Picked against random labels on texts and images.

The data sets' own labels stand in for the person. Needs the `embed` extra and
Debian's dataset-fashion-mnist.
"""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.common import arguments, header, row
from fewfit import ActiveLearner, MultilevelSVC, embed

BANKING_POOL = 10_003
IMAGES = 5_000
BATCH = 10


def chosen_rows(X, y, count, strategy, seed):
    """The rows that rounds of `fewfit pick` would choose."""
    learner, rows = ActiveLearner(X, strategy, random_state=seed), []
    while len(rows) < count:
        batch = learner.query(min(BATCH, count - len(rows)))
        learner.teach(batch, y[batch])
        rows.extend(batch)
    return rows


def accuracy(X, y, train, test, seed=0):
    return MultilevelSVC(random_state=seed).fit(X[train], y[train]).score(X[test], y[test])


def compare(name, X, y, splits, count):
    """One line of the table. Each split is a pool and a test set, and has its own seed."""
    scores = np.array(
        [
            [
                accuracy(X, y, pool[chosen_rows(X[pool], y[pool], count, how, seed)], test, seed)
                for how in ("auto", "random")
            ]
            for seed, (pool, test) in enumerate(splits)
        ]
    )
    gains = 100 * (scores[:, 0] - scores[:, 1])
    gain = f"{gains.mean():+.1f} ({gains.min():+.1f} to {gains.max():+.1f})"
    whole = f"{accuracy(X, y, *splits[0]):.3f} with {len(splits[0][0]):,}"
    row(name, count, *(f"{score:.3f}" for score in scores.mean(axis=0)), gain, whole)


def banking(folder, runs):
    frame = pd.read_parquet(folder / "banking77.parquet")
    split = np.split(np.arange(len(frame)), [BANKING_POOL])
    compare("banking77", embed(frame["text"]), frame["label"].to_numpy(str), [split] * runs, 770)


def fashion(source, runs):
    def read(name, offset):
        packed = (source / f"train-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=offset)

    with tempfile.TemporaryDirectory() as folder:
        for number, pixels in enumerate(read("images-idx3", 16).reshape(-1, 28, 28)[:IMAGES]):
            Image.fromarray(pixels).save(Path(folder, f"{number:04}.png"))
        X = embed(folder).to_numpy()
    fifths = np.split(np.arange(IMAGES), 5)
    splits = [(np.setdiff1d(np.arange(IMAGES), test), test) for test in fifths[:runs]]
    compare("Fashion-MNIST", X, read("labels-idx1", 8)[:IMAGES], splits, 200)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist")
    options = parser.parse_args()
    runs = 1 if options.quick else 5
    header("data", "labels", "picked", "random", "gain in points (range)", "whole pool")
    banking(options.data, runs)
    fashion(options.fashion, runs)


if __name__ == "__main__":
    main()
