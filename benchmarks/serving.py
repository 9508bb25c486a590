"""Predicting one record and a batch with the default model, and its file, beside CatBoost.

CatBoost has 300 trees. Each model is saved and loaded first. A time is the median over different
records, or over repeats of the batch. CatBoost takes no dict, so there it gets its quickest input:
a bare list of cells in the order of training.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np

import fewfit
from benchmarks.arena import split
from benchmarks.common import arguments, header, in_release, row, run_tables, timed

TABLES = {"bank-marketing": True, "churn": True, "diamonds": False}  # whether it has classes
RECORDS, BATCHES, QUICK_ROWS = 200, 3, 300


def median_seconds(predict, inputs):
    predict(inputs[0])
    return np.median([timed(predict, X)[1] for X in inputs])


def times(predict, X, as_record):
    frames = [X.iloc[[at]] for at in range(RECORDS)]
    records = [as_record(record) for record in X[:RECORDS].to_dict("records")]
    return {
        name: median_seconds(predict, inputs)
        for name, inputs in (("frame", frames), ("record", records), ("batch", [X] * BATCHES))
    }


def serve_fewfit(path, has_classes, size):
    (X, y), (X_test, _) = split(path, size)
    kind = fewfit.AutoClassifier if has_classes else fewfit.AutoRegressor
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        fewfit.save(kind(random_state=0).fit(X, y), file := Path(folder, "model"))
        return times(fewfit.load(file).predict, X_test, dict) | {"bytes": file.stat().st_size}


def serve_catboost(path, has_classes, size):
    from catboost import CatBoostClassifier, CatBoostRegressor

    (X, y), (X_test, _) = split(path, size)
    texts = list(X.select_dtypes(exclude="number"))
    kind = CatBoostClassifier if has_classes else CatBoostRegressor
    model = kind(300, cat_features=texts, verbose=0, allow_writing_files=False).fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(file := Path(folder, "model"))
        predict = kind().load_model(file).predict
        found = times(predict, X_test, lambda record: list(record.values()))
        return found | {"bytes": file.stat().st_size}


def warm_up():
    """Nothing, since each measurement starts with a call that is not timed."""


def serving(options):
    """Milliseconds, and their ratio to CatBoost's"""
    header("table", "model", "one-row frame", "dict", "test rows", "file, MB")
    for name, has_classes in TABLES.items():
        case = options.data / "arena" / f"{name}.parquet", has_classes, options.quick * QUICK_ROWS
        found = {"CatBoost": serve_catboost(*case), "fewfit": serve_fewfit(*case)}
        if options.release:
            found["release"] = in_release(options.release, warm_up, serve_fewfit, *case)
        for model, own in found.items():
            cells = [
                f"{1e3 * own[what]:.2f} ({own[what] / found['CatBoost'][what]:.1f}×)"
                for what in ("frame", "record", "batch")
            ]
            row(name, model, *cells, f"{own['bytes'] / 1e6:.1f}")


if __name__ == "__main__":
    run_tables(__doc__, [serving], parser=arguments(__doc__, with_release=True))
