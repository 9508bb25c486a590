import time
from pathlib import Path
from typing import Any

from fewfit.cli.options import Seed
from fewfit.cli.reports import print_levels
from fewfit.cli.terminal import print_table, working
from fewfit.common.progress import report

LETTER = Path(__file__).parent / "data" / "letter.parquet"
_CREDIT = "Letter Recognition, by David Slate; UCI Machine Learning Repository, CC BY 4.0."
_TRAINING_ROWS = 16_000  # the data set's customary split
_WARM_UP_ROWS = 2_000  # a first fit, so that the timed one does not include compiling
_BATCH = 25
_BUDGETS = (100, 200, 400)


def demo(seed: Seed = 0) -> None:
    """Try the whole job on bundled data.

    Picks rows to label, then tunes an SVM. Needs no network, and writes no file.
    """
    from fewfit.datasets import Dataset
    from fewfit.features import Transform
    from fewfit.tables import open_table

    dataset = Dataset.of(open_table(LETTER))
    X, y = dataset.pool(Transform()), dataset.labels.codes
    split = X[:_TRAINING_ROWS], y[:_TRAINING_ROWS], X[_TRAINING_ROWS:], y[_TRAINING_ROWS:]
    print(f"Data: {_CREDIT}")
    print(
        f"{len(X):,} images of the {len(dataset.labels.classes)} capital letters, {X.shape[1]} "
        f"numbers each. Accuracy is measured on the last {len(X) - _TRAINING_ROWS:,}.\n"
    )
    _show_picking(split, seed)
    _show_tuning(split, seed)
    print("Next, on your own table: fewfit pick data.csv -n 25 -o batch1.csv")


def _show_picking(split: tuple[Any, ...], seed: int) -> None:
    print(f"1. Hide the labels, and ask for {_BATCH} at a time.\n", flush=True)
    with working():
        curves = [_learning_curve(split, strategy, seed) for strategy in ("coverage", "random")]
    lines = [
        (budget, f"{picked:.3f}", f"{random:.3f}")
        for budget, picked, random in zip(_BUDGETS, *curves, strict=True)
    ]
    print_table(["labels", "accuracy with fewfit's picks", "with random picks"], lines, left=0)


def _learning_curve(split: tuple[Any, ...], strategy: str, seed: int) -> list[float]:
    """The accuracy of the nearest labelled row, at each budget."""
    from fewfit.active import ActiveLearner
    from fewfit.neighbors import KNNClassifier

    X, y, X_test, y_test = split
    learner = ActiveLearner(X, strategy=strategy, random_state=seed)
    labelled: list[int] = []
    curve = []
    while len(labelled) < _BUDGETS[-1]:
        report(f"Picking ({strategy})", len(labelled), _BUDGETS[-1] - _BATCH)
        rows = learner.query(_BATCH)
        learner.teach(rows, y[rows])
        labelled.extend(rows)
        if len(labelled) in _BUDGETS:
            classifier = KNNClassifier(n_neighbors=1).fit(X[labelled], y[labelled])
            curve.append(classifier.score(X_test, y_test))
    return curve


def _show_tuning(split: tuple[Any, ...], seed: int) -> None:
    from fewfit.multilevel import MultilevelSVC

    X, y, X_test, y_test = split
    print(f"2. Reveal all {len(X):,} labels, and tune an SVM, coarse to fine.\n", flush=True)
    with working():
        MultilevelSVC(random_state=seed).fit(X[:_WARM_UP_ROWS], y[:_WARM_UP_ROWS] % 3)
        start = time.perf_counter()
        model = MultilevelSVC(scoring="accuracy", random_state=seed).fit(X, y)
        seconds = time.perf_counter() - start
        accuracy = model.score(X_test, y_test)
    print_levels(model.levels_, "validation")
    print(f"SVM accuracy: {accuracy:.4f}, tuned and trained in {seconds:.1f} s.\n")
