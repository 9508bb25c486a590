"""How soon a key press shows the next item on the page, with a million rows behind it,
and how soon after a label the model has learnt from it.

Needs the `dev` extra and Chromium. The data is ten Gaussian classes.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.common import header, row, timed

CLASSES = 10
SECONDS_A_KEY = 0.25  # the page takes no answer in an item's first 0.2 s
WIDTHS = {"npy": 128, "parquet": 20}  # the page also explains its guesses in a table
POOLS = (
    ("npy", 0),
    ("parquet", 0),
    ("parquet", 1_500),
)  # over 1,000 labels, the model is an ensemble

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


def write_blobs(path, n_rows, width, n_labelled):
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=n_rows)
    X = rng.standard_normal((n_rows, width), np.float32)
    X += 4.5 / width**0.5 * rng.standard_normal((CLASSES, width), np.float32)[y]
    if path.suffix == ".npy":
        np.save(path, X)
    else:
        labels = pd.Series(y[:n_labelled]).astype(str)
        pd.DataFrame(X).add_prefix("x").assign(label=labels).to_parquet(path)
    return y


def press_keys(page, y, count):
    def label_shown():
        page.wait_for_selector("#row:has-text('Row')")
        return str(y[int(page.inner_text("#row")[4:].replace(",", ""))])

    # A class is typed in once; from then on its digit is its key.
    known = set()
    while len(known) < CLASSES:
        known.add(label := label_shown())
        time.sleep(SECONDS_A_KEY)
        page.fill("#search", label)
        page.keyboard.press("Enter")
    page.wait_for_selector("#curve circle", timeout=120_000)
    page.evaluate(STOPWATCH)
    time.sleep(SECONDS_A_KEY)
    for _ in range(count):
        page.keyboard.press(label_shown())
        time.sleep(SECONDS_A_KEY)
    return page.evaluate("laps") | {"trained": [retraining(page, label_shown) for _ in range(5)]}


def retraining(page, label_shown):
    """The seconds from a key press on an idle page until the score is up to date again."""
    page.wait_for_selector("#score:not(.stale)", timeout=600_000)
    time.sleep(SECONDS_A_KEY)
    page.keyboard.press(label_shown())
    start = time.perf_counter()
    page.wait_for_selector("#saved:text-is('Saved')")
    while page.request.get(f"{page.url}api/insight").json()["score"]["is_stale"]:
        time.sleep(0.05)
    return time.perf_counter() - start


def latency(browser, kind, n_labelled, n_rows, count):
    with tempfile.TemporaryDirectory() as folder:
        y = write_blobs(data := Path(folder, f"pool.{kind}"), n_rows, WIDTHS[kind], n_labelled)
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
    row(
        f"{n_rows:,} × {WIDTHS[kind]}, .{kind}",
        n_labelled,
        f"{seconds:.1f}",
        *cells,
        f"{np.median(laps['trained']):.1f}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smaller run, for a first look")
    quick = parser.parse_args().quick
    header(
        "pool",
        "labels in the file",
        "start, s",
        "next item, ms (median / 95% / most)",
        "saved, ms (the same)",
        "retraining, s",
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for kind, n_labelled in POOLS:
            latency(browser, kind, n_labelled, *((20_000, 20) if quick else (1_000_000, 100)))
