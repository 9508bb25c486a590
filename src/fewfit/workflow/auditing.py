"""The labels most likely to be wrong, judged by models that did not see them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fewfit.common.arrays import Floats
from fewfit.common.messages import InputError, collecting_notices
from fewfit.common.progress import report
from fewfit.datasets import Dataset, Folds, dataset_of
from fewfit.models import AutoClassifier
from fewfit.tables import ROW, SUGGESTED, csv_output, inert, own_name

_PROBABILITIES = ("p(label)", "p(suggested)")
# With few labels, a model that lacks only a tenth of them judges better, and costs little.
_FEW_LABELS, _FOLDS_FOR_FEW, _FOLDS_FOR_MANY = 1_000, 10, 3


def audit(X: Any, y: Any = None, model: AutoClassifier | None = None) -> pd.DataFrame:
    """The rows whose label a model disputes when it is trained without them, most suspect first.

    Parameters
    ----------
    X, y : as for `AutoClassifier.fit`
    model : AutoClassifier
        The one to copy for each fold, where columns or the seed need saying.

    Returns
    -------
    DataFrame
        `row` (a position in X), `label`, the `suggested` label, `p(label)` and `p(suggested)`.
        Rows are sorted by the ratio of those two.
    """
    model = AutoClassifier(random_state=0) if model is None else model
    data = dataset_of(X, y, "classification").for_training()
    if not isinstance(data, Dataset) or data.target.task != "classification":
        raise InputError("An audit is of classes, in a table on one machine.")
    rows = data.target.rows
    codes, probabilities = data.target.y[rows], _unseen_probabilities(model, data)
    places, suggested = np.arange(len(rows)), probabilities.argmax(axis=1)
    own, best = probabilities[places, codes], probabilities[places, suggested]
    # No model can know a class whose only row it does not see.
    suspects = np.flatnonzero((own < best) & (np.bincount(codes)[codes] > 1))
    suspects = suspects[np.lexsort((-best[suspects], own[suspects] / best[suspects]))]
    columns = rows, data.target.classes_[codes], data.target.classes_[suggested], own, best
    names = ROW, "label", SUGGESTED, *_PROBABILITIES
    return pd.DataFrame(
        {name: values[suspects] for name, values in zip(names, columns, strict=True)}
    )


def write_audit(suspects: pd.DataFrame, data: Dataset, path: Path | None) -> None:
    """An audit with its rows' cells, as a batch that overrules other labels when given back."""
    shown = data.table.shown(suspects[ROW].to_numpy())
    taken = (ROW, SUGGESTED, *_PROBABILITIES)
    header = [
        ROW,
        own_name(data.target.name, taken),
        *taken[1:],
        *(own_name(c, taken) for c in shown),
    ]
    figures = [[f"{p:.4g}" for p in suspects[name]] for name in _PROBABILITIES]
    columns = suspects[ROW].astype(str), suspects["label"], suspects[SUGGESTED], *figures
    lines = [header, *zip(*columns, *shown.values(), strict=True)]
    is_ascii = all(cell.isascii() for line in lines for cell in line)
    with csv_output(path, "utf-8" if is_ascii else "utf-8-sig") as writer:
        writer.writerows(map(inert, lines))


def _unseen_probabilities(model: AutoClassifier, data: Dataset) -> Floats:
    """For each labelled row, the probabilities from a model that was fitted without its fold."""
    data = data.encoded(model.choices)
    rows = data.target.rows
    largest_class = int(np.bincount(data.target.y[rows]).max())
    count = _FOLDS_FOR_FEW if len(rows) <= _FEW_LABELS else _FOLDS_FOR_MANY
    if np.sort(np.bincount(data.target.y[rows]))[-2] < 2:
        raise InputError("An audit needs two classes with at least two rows each; label more rows.")
    folds = Folds(min(count, largest_class))
    probabilities = np.empty((len(rows), len(data.target.classes)))
    with collecting_notices():
        for done, (training, test) in enumerate(data.split(folds)):
            report("Folds", done, folds.n_folds)
            fitted, unseen = clone(model).fit(training), test.target.rows
            features = data.inputs.take(unseen)
            probabilities[np.searchsorted(rows, unseen)] = fitted.predict_proba(features)
    return probabilities
