"""How good the picks are: our strategies beside scikit-activeml's, and the paper's claims."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from scipy.stats import entropy, sem

from benchmarks.common import IMAGES, arguments, header, row, run_tables
from benchmarks.replay import (
    BATCH,
    PEERS,
    STEPS,
    TITLES,
    our_picks,
    peer_picks,
    remembered,
    split,
)
from fewfit import ActiveLearner, MultilevelSVC, TableEncoder, simulate
from fewfit.active import STRATEGIES
from fewfit.workflow.curves import draw_curves

OURS = [name for name in STRATEGIES if name != "auto"]  # which serves another model than 1-NN
PEER_SEEDS = 3
FIRST_LABELS, BATCH_SIZES = 50, np.array([25, 50, 100, 200, 350, 500])


def seeds(options, count=10):
    return range(2 if options.quick else count)


def with_error(scores):
    return f"{np.mean(scores):.4f} ± {sem(scores):.4f}"


def picked(options, name, method, seed):
    """A data set's split, and the rows that one of our strategies, or a peer, picks from it."""
    data, pick = split(options.data, name, seed), peer_picks if method in PEERS else our_picks
    key = f"{name}-{method}-{seed}"
    return data, remembered(options.keep, key, lambda: pick(data.X, data.y, method, seed))


def curves(options, name, method, seeds):
    runs = [picked(options, name, method, seed) for seed in seeds]
    return np.array([data.curve(picks) for data, picks in runs])


def draw(steps, accuracy, xlabel, file):
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    for axes, name in zip(figure.subplots(1, 3), TITLES, strict=True):
        draw_curves(axes, steps, accuracy[name])
        axes.set(title=TITLES[name], xlabel=xlabel)
    figure.axes[0].set_ylabel("1-NN accuracy")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(IMAGES / file, dpi=90)


def strategies(options):
    """Each strategy: mean over the curve / accuracy at 600 / labels to match random at 600."""
    accuracy = {
        name: {method: curves(options, name, method, seeds(options)) for method in OURS}
        for name in TITLES
    }

    def cell(name, method):
        mean = accuracy[name][method].mean(axis=0)
        enough = STEPS[mean >= accuracy[name]["random"].mean(axis=0)[-1]]
        return f"{mean.mean():.4f} / {mean[-1]:.3f} / {enough[0] if len(enough) else '–'}"

    header("strategy", *TITLES.values())
    for method in OURS:
        row(f"`{method}`", *(cell(name, method) for name in TITLES))
    draw(STEPS, accuracy, "labels so far", "selection-curves.png")


def peers(options):
    """Mean over the curve beside scikit-activeml, on the same splits."""
    header("strategy", *TITLES.values())
    for method in ("coverage", "random", *PEERS):
        runs = (curves(options, name, method, seeds(options, PEER_SEEDS)) for name in TITLES)
        row(method, *(f"{accuracy.mean():.4f}" for accuracy in runs))


def batches(options):
    """Accuracy after one batch, added to 50 random labels."""

    def run(name, method, seed):
        data = split(options.data, name, seed)
        learner = ActiveLearner(data.X, method, scale=False, random_state=seed)
        first = np.arange(FIRST_LABELS)
        learner.teach(first, data.y[first])
        return [data.accuracy(np.append(first, learner.query(size))) for size in BATCH_SIZES]

    accuracy = {
        name: {
            method: np.array([run(name, method, seed) for seed in seeds(options, 5)])
            for method in OURS
        }
        for name in TITLES
    }
    header("strategy, batch of 100 / 500", *TITLES.values())
    for method in OURS:
        means = (accuracy[name][method].mean(axis=0) for name in TITLES)
        row(f"`{method}`", *(f"{mean[2]:.3f} / {mean[-1]:.3f}" for mean in means))
    draw(BATCH_SIZES, accuracy, "batch size", "selection-batch-size.png")


def entropy_picks(X, y, seed):
    """`uncertain_farthest_first`, but with the entropy of the five votes in place of their gap."""
    picks = list(our_picks(X, y, "farthest_first", seed, BATCH))
    distances = cdist(X, X[picks])
    while len(picks) < STEPS[-1]:
        labels = y[picks]
        votes = np.eye(y.max() + 1)[labels[np.argsort(distances, axis=1)[:, :5]]].sum(axis=1)
        by_class = np.sort([distances[:, labels == c].min(axis=1) for c in set(labels)], axis=0)
        order = np.lexsort((-by_class[0] / by_class[1], -entropy(votes, axis=1).round(9)))
        shortlist = order[~np.isin(order, picks)][: 5 * BATCH]
        for _ in range(BATCH):
            picks.append(shortlist[distances[shortlist].min(axis=1).argmax()])
            distances = np.column_stack([distances, cdist(X, X[picks[-1:]])])
    return np.array(picks)


def voters(options):
    """`uncertain_farthest_first` by its measure of uncertainty: mean over the curve."""

    def mean(name, pick):
        splits = (split(options.data, name, seed) for seed in seeds(options, 3))
        return f"{np.mean([data.curve(pick(data, seed)) for seed, data in enumerate(splits)]):.4f}"

    def by_gap(k):
        return lambda d, seed: our_picks(d.X, d.y, "uncertain_farthest_first", seed, n_voters=k)

    rules = {f"gap, {k} voting": by_gap(k) for k in (1, 3, 5, 10)}
    rules["entropy, 5 voting"] = lambda data, seed: entropy_picks(data.X, data.y, seed)
    header("uncertainty", *TITLES.values())
    for rule, pick in rules.items():
        row(rule, *(mean(name, pick) for name in TITLES))


def svm(options):
    """The same picks, then `MultilevelSVC`."""
    header("data", "labels", "coverage", "random")
    for name in ("usps", "letter"):
        for count in (200, 600):
            scores = []
            for method in ("coverage", "random"):
                runs = [picked(options, name, method, seed) for seed in seeds(options)]
                model = MultilevelSVC(random_state=0)
                scores.append(np.mean([data.accuracy(rows[:count], model) for data, rows in runs]))
            row(TITLES[name], count, *(f"{score:.3f}" for score in scores))


def rare_blob(options):
    """Labels until a blob of 0.2% is first picked, among 50,000 × 20 rows."""
    header("strategy", "by seed")
    y = np.repeat(np.arange(6), [9980] * 5 + [100])
    for method in ("auto", "coverage", "random"):
        firsts = []
        for seed in seeds(options):
            noise = np.random.default_rng(seed).normal(size=(len(y), 20))
            X = 10 / np.sqrt(2) * np.eye(20)[y] + noise
            hits = np.flatnonzero(y[our_picks(X, y, method, seed, 100, scale="auto")] == 5)
            firsts.append(str(hits[0] + 1) if len(hits) else "> 100")
        row(method, ", ".join(firsts))


def covertype(options):
    """All of covertype as the pool, and 10,000 rows of it: accuracy at 600 on 20,000 test rows."""
    header("pool", "coverage", "random")
    for size in (None, 10_000):
        scores = {"coverage": [], "random": []}
        for seed in seeds(options):
            data = split(options.data, "covertype", seed, size, test_size=20_000)
            for method, runs in scores.items():
                key = f"covertype-{size}-{method}-{seed}"
                rows = remembered(options.keep, key, partial(our_picks, *data[:2], method, seed))
                runs.append(data.accuracy(rows))
        row(f"{len(data.y):,}", *map(with_error, scores.values()))


def adult(options):
    """Adult, encoded and scaled as by `fewfit simulate --method nearest`."""
    frame = pd.read_parquet(options.data / "adult.parquet")
    y = frame.pop("label").to_numpy(str)
    X = TableEncoder().fit_transform(frame)
    result = simulate(X, y, ["coverage"], method="nearest", n_seeds=len(seeds(options)))
    header("strategy", "mean over the curve", "at 600")
    for method, runs in result.scores.items():
        row(method, with_error(runs.mean(axis=1)), with_error(runs[:, -1]))
    print()
    header("column × 1,000", "picks changed, of 600")
    plain = our_picks(X, y, "coverage", 0, scale="auto")
    for column in frame.select_dtypes("number"):
        X = TableEncoder().fit_transform(frame.assign(**{column: frame[column] * 1000.0}))
        row(column, np.count_nonzero(plain != our_picks(X, y, "coverage", 0, scale="auto")))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # scikit-learn's, of many classes in few rows
    parser = arguments(__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save and reuse slow picks")
    tables = [strategies, peers, batches, voters, svm, rare_blob, covertype, adult]
    run_tables(__doc__, tables, parser=parser)
