import time
from pathlib import Path
from typing import Any

from fewfit.cli.options import Seed
from fewfit.cli.terminal import print_table, working
from fewfit.common.progress import report

LETTER = Path(__file__).parent / "data" / "letter.parquet"
_CREDIT = "Letter Recognition, by David Slate; UCI Machine Learning Repository, CC BY 4.0."
_TRAINING_ROWS = 16_000  # the data set's customary split
_WARM_UP_ROWS = 2_000  # a first fit, so that the timed one does not include compiling
_SOUGHT = "H"  # one of the hardest letters to tell from the others
_BATCH = 25
_BUDGETS = (100, 200, 400)
_SHOWN_COLUMNS = 5


def demo(seed: Seed = 0) -> None:
    """Try the whole job on bundled data.

    Picks a few rows to label and fits a model to them, then tunes an SVM on all rows. Needs no
    network, and writes no file.
    """
    from fewfit.tables import read_table

    table = read_table(LETTER)
    X, y = table.drop(columns="label"), table["label"].to_numpy(str)
    split = X[:_TRAINING_ROWS], y[:_TRAINING_ROWS], X[_TRAINING_ROWS:], y[_TRAINING_ROWS:]
    print(f"Data: {_CREDIT}")
    print(
        f"{len(X):,} images of the {len(set(y))} capital letters, {X.shape[1]} numbers each. "
        f"Scores are measured on the last {len(X) - _TRAINING_ROWS:,}.\n"
    )
    _show_few_labels(split, seed)
    _show_tuning(split, seed)
    print("Next, on your own table: fewfit pick data.csv -n 25 -o batch1.csv")


def _show_few_labels(split: tuple[Any, ...], seed: int) -> None:
    from sklearn.metrics import average_precision_score

    from fewfit.cli.reports import print_importances
    from fewfit.features import encode

    X, y, X_test, y_test = split
    print(
        f"1. Which rows are an {_SOUGHT}? {(y == _SOUGHT).mean():.0%} are. Hide the labels, "
        f"ask for {_BATCH} at a time, and fit the automatic model.\n",
        flush=True,
    )
    with working():
        features = encode(X)
        models = [_models(features, y == _SOUGHT, name, seed) for name in ("auto", "random")]
        curves = [
            [average_precision_score(y_test == _SOUGHT, m.predict_proba(X_test)[:, 1]) for m in own]
            for own in models
        ]
        last = models[0][-1]
        importances = dict(zip(last.columns_, last.feature_importances_, strict=True))
    lines = [
        (budget, f"{picked:.3f}", f"{random:.3f}")
        for budget, picked, random in zip(_BUDGETS, *curves, strict=True)
    ]
    header = ["labels", "average precision with fewfit's picks", "with random picks"]
    print_table(header, lines, left=0)
    print_importances(importances, _SHOWN_COLUMNS)


def _models(X: Any, y: Any, strategy: str, seed: int) -> list[Any]:
    """The model at each budget. Labelling starts from one known row of each class."""
    import numpy as np

    from fewfit.active import ActiveLearner
    from fewfit.models import AutoClassifier

    learner = ActiveLearner(X, strategy, random_state=seed)
    labels, rows, models = np.full(len(y), None), np.array([y.argmax(), y.argmin()]), []
    done = 0
    while done < _BUDGETS[-1]:
        learner.teach(rows, y[rows])
        labels[rows], done = y[rows], done + len(rows)
        report(f"Picking ({strategy})", done, _BUDGETS[-1])
        if done in _BUDGETS:
            models.append(AutoClassifier(random_state=seed).fit(X, labels))
        rows = learner.query(_BATCH - done % _BATCH)
    return models


def _show_tuning(split: tuple[Any, ...], seed: int) -> None:
    from fewfit.cli.reports import print_levels
    from fewfit.multilevel import MultilevelSVC

    X, y, X_test, y_test = split
    print(f"2. Reveal all {len(X):,} letters, and tune an SVM, coarse to fine.\n", flush=True)
    X, X_test = X.to_numpy("float32"), X_test.to_numpy("float32")
    with working():
        three_classes = [ord(letter) % 3 for letter in y[:_WARM_UP_ROWS]]
        MultilevelSVC(random_state=seed).fit(X[:_WARM_UP_ROWS], three_classes)
        start = time.perf_counter()
        model = MultilevelSVC(scoring="accuracy", random_state=seed).fit(X, y)
        seconds = time.perf_counter() - start
        accuracy = model.score(X_test, y_test)
    print_levels(model.levels_, "validation")
    print(f"SVM accuracy: {accuracy:.4f}, tuned and trained in {seconds:.1f} s.\n")
