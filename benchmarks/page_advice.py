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
from fewfit.labelling.advice import FEWEST_CHECKS, Score, score
from fewfit.labelling.assigner import SPOT_CHECK_EVERY, Assigner
from fewfit.labelling.known import FileLabels, KnownLabels
from fewfit.labelling.picker import Picker
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.scoring import Checkpoint, LearningCurve, milestones
from fewfit.tables import as_table

TABLES = {
    "classification": ("churn", "caravan", "adult", "letter", "usps"),
    "regression": ("ames", "casp", "compactiv", "diamonds", "wine"),
}
MOST_ROWS, POOL_SHARE = 5_000, 0.6  # the other rows are held out
BATCH = 25  # about how far the page's picks lag behind its labels
MOST_LABELS = 768
# Of the models that are recorded: the page's milestones, and one between each two.
SIZES = sorted({*milestones(64), *(f << p for p in range(4, 8) for f in (4, 5, 6, 7))} - {0, 896})
LABELS_A_CHECK = SPOT_CHECK_EVERY - 1
DRAWS = 10  # of spot checks, for each recorded run


@cache
def frame_of(folder, name):
    return pd.read_parquet(next(folder.rglob(f"{name}.parquet")))


def score_of(predicted, truth):
    """The accuracy, or the mean absolute error."""
    return np.mean(predicted == truth if truth.dtype == object else np.abs(predicted - truth))


class Job:
    """A pool that is being labelled, and held-out rows."""

    def __init__(self, options, name, seed):
        frame = frame_of(options.data, name).sample(frac=1, random_state=seed)[:MOST_ROWS].copy()
        self.labels, n_pool = (
            frame.pop("label").astype(str).to_numpy(object),
            int(POOL_SHARE * len(frame)),
        )
        table, self.held_out = as_table(frame[:n_pool]), frame[n_pool:]
        self.pool = EncodedPool(OpenedData(Dataset.of(table, task=options.task), table), seed)
        self.truth = self.labels.astype(float) if self.pool.has_amounts else self.labels
        self.in_file = FileLabels(self.pool.dataset.target, Amendments((), ()))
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
            self.answers[shown] = Answer(len(self.answers), shown, self.labels[shown], check, "")
        return self.known()

    def known(self):
        return KnownLabels(0, self.in_file, dict(self.answers))

    def score(self, model):
        return score_of(model.predict(self.held_out), self.truth[self.pool.n_rows :])


def remembered(options, key, compute):
    path = options.records and options.records / f"{key}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    result = compute()
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(result))
    return result


def one_interval(options, name, seed):
    """Whether the interval holds the score of the unlabelled rows, and that of new rows."""
    job = Job(options, name, seed)
    known = job.label(np.random.default_rng(seed).integers(100, 201))
    examples, checks = job.pool.split(known)
    model = job.fit(examples, 0)
    curve = LearningCurve(job.pool.encoded, job.pool.sample, job.fit)
    point = Checkpoint(model, len(examples), curve).point(checks)
    rest = np.setdiff1d(np.arange(job.pool.n_rows), list(job.answers))
    on_rest = score_of(model.predict(job.pool.encoded(rest)), job.truth[rest])
    return [point.low <= truth <= point.high for truth in (on_rest, job.score(model))]


def interval(options):
    """The 95% interval, after 100 to 200 answers"""
    header("data", "runs", "holds the unlabelled rows'", "holds new rows'")
    seeds, every = range(2 if options.quick else options.intervals), []

    def show(name, runs):
        row(name, len(runs), *(f"{share:.1%}" for share in np.mean(runs, axis=0)))

    for name in options.tables or TABLES[options.task]:
        run = partial(one_interval, options, name)
        runs = [
            remembered(options, f"interval-{name}-{seed}", partial(run, seed)) for seed in seeds
        ]
        show(name, runs)
        every += runs
    show("all", every)


class RecordedClassifier(NamedTuple):
    """A model's probabilities for the pool and then the held-out rows. Its features are rows."""

    classes_: np.ndarray
    probabilities: np.ndarray

    def predict_proba(self, rows):
        return self.probabilities[rows].astype(float)

    def predict(self, rows):
        return self.classes_[self.probabilities[rows].argmax(axis=1)]


class RecordedRegressor(NamedTuple):
    amounts: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def predict(self, rows):
        return self.amounts[rows]

    def predict_interval(self, rows):
        return self.low[rows], self.high[rows]


def record(options, name, seed):
    """One run's picks, with a model of each size, as plain values."""
    job = Job(options, name, seed)
    examples = job.label(MOST_LABELS * SPOT_CHECK_EVERY // LABELS_A_CHECK + 5).examples
    parts, models = (job.pool.encoded(np.arange(job.pool.n_rows)), job.held_out), {}
    for size in SIZES:
        if not (model := job.fit(examples[:size], 0)):
            continue
        if job.pool.has_amounts:
            models[size] = np.hstack(
                [[model.predict(X), *model.predict_interval(X)] for X in parts]
            )
        else:
            models[size] = (
                model.classes_,
                np.vstack([model.predict_proba(X) for X in parts]).astype(np.float32),
            )
    return examples, job.pool.sample, job.pool.n_rows, job.truth, models


def replay(recorded, draw):
    """Yields each score that the page shows, and whether twice the labels then bring little.

    The spot checks are drawn anew, from the held-out rows. A score comes with each check,
    and is of the last model that was recorded.
    """
    examples, sample, n_pool, truth, models = recorded
    rule = Score(has_amounts=truth.dtype != object)
    kind = RecordedRegressor if rule.has_amounts else RecordedClassifier
    models, new = (
        {size: kind(*parts) for size, parts in models.items()},
        np.arange(n_pool, len(truth)),
    )
    scores = {size: score_of(model.predict(new), truth[new]) for size, model in models.items()}
    checks = np.random.default_rng(draw).permutation(new).tolist()
    curve = LearningCurve(np.asarray, sample, lambda known, _: models.get(len(known)))
    for n_checks in range(FEWEST_CHECKS, MOST_LABELS // 2 // LABELS_A_CHECK + 1):
        size = max(size for size in SIZES if size <= LABELS_A_CHECK * n_checks)
        while curve.catch_up(examples[:size]):
            pass
        is_open = ~np.isin(sample, [row for row, _ in examples[:size]])
        shown = score(curve, {row: truth[row] for row in checks[:n_checks]}, is_open)
        gain = rule.gain(scores.get(size, 0), scores[2 * size])
        yield shown, size, gain < rule.worthwhile.measured


def first_stop(recorded, draw):
    """The first advice to stop, or else the last advice, its labels and whether it was sound."""
    for shown, size, is_sound in replay(recorded, draw):
        outcome = shown.trend, size, is_sound
        if shown.trend == "level":
            break
    return outcome


def advice(options):
    """The first advice to stop, within 384 training labels"""
    header(
        "data", "runs", "told to stop", "at labels", "doubling gains less than told", "the others"
    )
    seeds, every = (
        range(options.first_seed, options.first_seed + (1 if options.quick else options.seeds)),
        [],
    )

    def show(name, runs):
        sizes, are_sound = np.reshape([run[1:] for run in runs if run[0] == "level"], (-1, 2)).T
        stops = (f"{np.median(sizes):.0f}", f"{np.mean(are_sound):.0%}") if len(sizes) else ("", "")
        others = Counter(trend for trend, *_ in runs if trend != "level").most_common()
        row(name, len(runs), len(sizes), *stops, ", ".join(f"{n} {trend}" for trend, n in others))

    for name in options.tables or TABLES[options.task]:
        runs = []
        for seed in seeds:
            run = remembered(options, f"run-{name}-{seed}", partial(record, options, name, seed))
            runs += [first_stop(run, [seed, draw]) for draw in range(DRAWS)]
        show(name, runs)
        every += runs
    show("all", every)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = arguments(__doc__)
    parser.add_argument("--task", choices=TABLES, default="classification")
    parser.add_argument("--tables", nargs="+", help="by default five for the task")
    parser.add_argument("--records", type=Path, help="a folder in which to keep the runs")
    parser.add_argument("--intervals", type=int, default=40, help="runs of each table")
    parser.add_argument("--seeds", type=int, default=4, help="recorded runs of each table")
    parser.add_argument("--first-seed", type=int, default=0)
    run_tables(__doc__, [interval, advice], parser=parser)
