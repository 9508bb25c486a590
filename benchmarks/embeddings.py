"""Picked against random labels on texts and images, and the page's speed on a large pool.

The data sets' own labels stand in for the person. Needs the `embed` and `dev` extras, Chromium,
and Debian's dataset-fashion-mnist.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.common import arguments, header, row, timed
from fewfit import ActiveLearner, MultilevelSVC, embed

BANKING_POOL = 10_003
IMAGES = 5_000
BATCH = 10
CLASSES = 10
SECONDS_A_KEY = 0.25

# From each key press, the milliseconds until another row is on screen and until all is saved.
STOPWATCH = """() => {
  window.laps = { shown: [], saved: [] };
  const text = (id) => document.getElementById(id).textContent;
  addEventListener("keydown", ({ timeStamp }) => {
    const before = text("row");
    const frame = () =>
      text("row") !== before && text("row").startsWith("Row")
        ? laps.shown.push(performance.now() - timeStamp)
        : requestAnimationFrame(frame);
    requestAnimationFrame(frame);
    new MutationObserver((_, observer) => {
      if (text("saved") !== "Saved") return;
      laps.saved.push(performance.now() - timeStamp);
      observer.disconnect();
    }).observe(document.getElementById("saved"), { childList: true });
  }, true);
}"""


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


def write_blobs(path, n_rows):
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=n_rows)
    X = rng.standard_normal((n_rows, 128), np.float32)
    X += 0.4 * rng.standard_normal((CLASSES, 128), np.float32)[y]
    np.save(path, X)
    return y


def press_keys(page, y, count):
    def label_shown():
        page.wait_for_selector("#row:has-text('Row')")
        return str(y[int(page.inner_text("#row")[4:].replace(",", ""))])

    # A class is typed in once; from then on its digit is its key.
    known = set()
    while len(known) < CLASSES:
        known.add(label := label_shown())
        page.fill("#search", label)
        page.keyboard.press("Enter")
    page.wait_for_selector("#curve circle", timeout=120_000)
    page.evaluate(STOPWATCH)
    for _ in range(count):
        page.keyboard.press(label_shown())
        time.sleep(SECONDS_A_KEY)
    return page.evaluate("laps")


def latency(browser, n_rows, count):
    with tempfile.TemporaryDirectory() as folder:
        y = write_blobs(data := Path(folder, "pool.npy"), n_rows)
        command = [sys.executable, "-m", "fewfit", "label", data, "--no-browser", "--port=0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(command, **pipes) as server, browser.new_page() as page:
            try:
                url, seconds = timed(server.stdout.readline)
                page.goto(url)
                laps = press_keys(page, y, count)
            finally:
                server.terminate()
    spreads = [np.percentile(laps[lap], [50, 95, 100]) for lap in ("shown", "saved")]
    cells = [" / ".join(f"{ms:.0f}" for ms in spread) for spread in spreads]
    row(f"{n_rows:,} × 128", f"{seconds:.1f}", *cells)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["accuracy", "latency"])
    parser.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist")
    options = parser.parse_args()
    if options.only != "latency":
        runs = 1 if options.quick else 5
        header("data", "labels", "picked", "random", "gain in points (range)", "whole pool")
        banking(options.data, runs)
        fashion(options.fashion, runs)
        print()
    if options.only != "accuracy":
        header("pool", "start, s", "next item, ms (median / 95% / most)", "saved, ms (the same)")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for n_rows in 1_000, 1_000_000:
                latency(browser, n_rows, 20 if options.quick else 100)


if __name__ == "__main__":
    main()
