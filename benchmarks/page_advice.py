"""Whether the page's interval holds the truth, and whether its advice to stop is sound.

The page's own assigner, picker, models and rule are run, with each data set's labels standing in
for the person. The truth is measured on held-out rows, of which the page sees none.
"""

import pickle
import warnings
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import arguments, header, row, run_tables
from fewfit.datasets import Dataset
from fewfit.label_files import OpenedData
from fewfit.label_files.amendments import Amendments
from fewfit.label_files.store import Answer
from fewfit.labelling.advice import FEWEST_CHECKS, score
from fewfit.labelling.assigner import SPOT_CHECK_EVERY, Assigner
from fewfit.labelling.known import FileLabels, KnownLabels
from fewfit.labelling.picker import Picker
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.scoring import Checkpoint, LearningCurve, milestones
from fewfit.tables import as_table

TABLES = "churn", "caravan", "adult", "letter", "usps"
POOL_ROWS, HELD_OUT_ROWS = 3_000, 2_000
BATCH = 25  # about how far the page's picks lag behind its labels
MOST_LABELS = 768
# Of the models that are recorded: the page's milestones, and one between each two.
SIZES = sorted({*milestones(64), *(f << p for p in range(4, 8) for f in (4, 5, 6, 7))} - {0, 896})
LABELS_A_CHECK = SPOT_CHECK_EVERY - 1
DRAWS = 10  # of spot checks, for each recorded run
WORTHWHILE = 0.02


@cache
def frame_of(folder, name):
    return pd.read_parquet(next(folder.rglob(f"{name}.parquet")))


class Job:
    """A pool that is being labelled, and held-out rows."""

    def __init__(self, folder, name, seed):
        frame = frame_of(folder, name).sample(POOL_ROWS + HELD_OUT_ROWS, random_state=seed)
        self.truth = frame.pop("label").astype(str).to_numpy(object)
        table, self.held_out = as_table(frame[:POOL_ROWS]), frame[POOL_ROWS:]
        self.pool = EncodedPool(OpenedData(Dataset.of(table), table), seed)
        self.in_file = FileLabels(self.pool.dataset.target.labels, Amendments((), ()))
        self.fit = partial(self.pool.fit, self.in_file)
        self.assigner = Assigner(self.pool.copies, self.in_file.rows, seed)
        self.picker, self.answers = Picker(self.pool), {}

    def label(self, count):
        """Answer `count` items in all, spot checks included."""
        assigner = self.assigner
        while len(self.answers) < count:
            queue = assigner.queue("")
            if len(assigner.picks) < len(queue) + 1:
                waiting = [*(row for row, check in queue.items() if not check), *assigner.picks]
                assigner.picks.extend(self.picker.pick(BATCH, self.known(), waiting))
            shown, check = next(iter(assigner.fill("", self.answers).items()))
            self.answers[shown] = Answer(len(self.answers), shown, self.truth[shown], check, "")
        return self.known()

    def known(self):
        return KnownLabels(0, self.in_file, dict(self.answers), None)

    def accuracy(self, model):
        return np.mean(model.predict(self.held_out) == self.truth[POOL_ROWS:])


def remembered(options, key, compute):
    path = options.records and options.records / f"{key}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    result = compute()
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(result))
    return result


def one_interval(folder, name, seed):
    """The interval after 100 to 200 answers, and the accuracies that it is held against."""
    job = Job(folder, name, seed)
    known = job.label(np.random.default_rng(seed).integers(100, 201))
    curve = LearningCurve(job.pool.encoded, job.pool.sample, job.fit)
    model = job.fit(known.examples, 0)
    rest = np.setdiff1d(np.arange(POOL_ROWS), list(job.answers))
    on_rest = np.mean(model.predict(job.pool.encoded(rest)) == job.truth[rest])
    downloaded = job.pool.new_model().fit(job.pool.labelled(known))
    point = Checkpoint(model, len(known.examples), curve).point(known.checks)
    return point.low, point.high, on_rest, job.accuracy(model), job.accuracy(downloaded)


def interval(options):
    """The 95% interval, after 100 to 200 answers"""
    header("data", "runs", "holds the unlabelled rows'", "holds new rows'", "download, points more")
    seeds, results = range(4 if options.quick else 40), {}
    for name in options.tables:
        runs = [partial(one_interval, options.data, name, seed) for seed in seeds]
        results[name] = [remembered(options, f"interval-{name}-{n}", r) for n, r in enumerate(runs)]
    for name, runs in [*results.items(), ("all", np.vstack(list(results.values())))]:
        low, high, on_rest, on_new, downloaded = np.transpose(runs)
        held = [f"{np.mean((low <= truth) & (truth <= high)):.1%}" for truth in (on_rest, on_new)]
        row(name, len(runs), *held, f"{100 * np.mean(downloaded - on_new):+.1f}")


class RecordedModel(NamedTuple):
    """A model's probabilities for the pool and then the held-out rows. Its features are rows."""

    classes_: np.ndarray
    probabilities: np.ndarray

    def predict_proba(self, rows):
        return self.probabilities[rows].astype(float)

    def predict(self, rows):
        return self.classes_[self.probabilities[rows].argmax(axis=1)]


def record(folder, name, seed):
    """One run's picks, with a model of each size, as plain values."""
    job = Job(folder, name, seed)
    examples = job.label(MOST_LABELS * SPOT_CHECK_EVERY // LABELS_A_CHECK + 5).examples
    models = {}
    for size in SIZES:
        if model := job.fit(examples[:size], 0):
            parts = job.pool.encoded(np.arange(POOL_ROWS)), job.held_out
            probabilities = np.vstack([model.predict_proba(part) for part in parts])
            models[size] = model.classes_, probabilities.astype(np.float32)
    return examples, job.pool.sample, job.truth, models


def replay(recorded, draw):
    """Yields each score that the page shows, with the gain that twice the labels then bring.

    The spot checks are drawn anew, from the held-out rows. A score comes with each check,
    and is of the last model that was recorded.
    """
    examples, sample, truth, models = recorded
    models = {size: RecordedModel(*parts) for size, parts in models.items()}
    new = np.arange(POOL_ROWS, len(truth))
    accuracy = {size: np.mean(m.predict(new) == truth[new]) for size, m in models.items()}
    checks = np.random.default_rng(draw).permutation(new).tolist()
    curve = LearningCurve(np.asarray, sample, lambda known, _: models.get(len(known)))
    for n_checks in range(FEWEST_CHECKS, MOST_LABELS // 2 // LABELS_A_CHECK + 1):
        size = max(size for size in SIZES if size <= LABELS_A_CHECK * n_checks)
        while curve.catch_up(examples[:size]):
            pass
        is_open = ~np.isin(sample, [row for row, _ in examples[:size]])
        shown = score(curve, {row: truth[row] for row in checks[:n_checks]}, is_open)
        yield shown, size, accuracy[2 * size] - accuracy.get(size, 0)


def first_stop(recorded, draw):
    """The first advice to stop, or else the last advice, with its labels and the gain to come."""
    for shown, size, gain in replay(recorded, draw):
        outcome = shown.advice.trend, size, gain
        if shown.advice.trend == "level":
            break
    return outcome


def advice(options):
    """The first advice to stop, within 384 training labels"""
    header("data", "runs", "told to stop", "at labels", "doubling adds < 2 points", "the others")
    seeds, results = range(options.first_seed, options.first_seed + (1 if options.quick else 4)), {}
    for name in options.tables:
        results[name] = []
        for seed in seeds:
            run = remembered(
                options, f"run-{name}-{seed}", partial(record, options.data, name, seed)
            )
            results[name] += [first_stop(run, [seed, draw]) for draw in range(DRAWS)]
    results["all"] = [run for runs in results.values() for run in runs]
    for name, runs in results.items():
        sizes, gains = np.reshape([run[1:] for run in runs if run[0] == "level"], (-1, 2)).T
        stops = "", ""
        if len(sizes):
            stops = f"{np.median(sizes):.0f}", f"{np.mean(gains < WORTHWHILE):.0%}"
        others = Counter(trend for trend, *_ in runs if trend != "level").most_common()
        row(name, len(runs), len(sizes), *stops, ", ".join(f"{n} {trend}" for trend, n in others))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = arguments(__doc__)
    parser.add_argument("--records", type=Path, help="a folder in which to keep the runs")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--first-seed", type=int, default=0)
    run_tables(__doc__, [interval, advice], parser=parser)
