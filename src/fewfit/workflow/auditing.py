"""The labels most likely to be wrong, judged by models that did not see them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fewfit.common.arrays import Floats
from fewfit.common.labels import class_members
from fewfit.common.messages import InputError, collecting_notices
from fewfit.datasets import Dataset, Folds, dataset_of
from fewfit.models import AutoClassifier
from fewfit.tables import ROW, SUGGESTED, csv_output, inert, own_name
from fewfit.tables.batches import COPIES
from fewfit.workflow.outcomes import out_of_fold
from fewfit.workflow.predictors import OwnModel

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
        Rows whose sources disagree come first, and then rows by the ratio of those two. A row
        stands for its copies, whose positions are then in a further column, `copies`.
    """
    model = AutoClassifier(random_state=0) if model is None else model
    data = dataset_of(X, y, "classification", guesses=model.guesses).for_training(model.positive)
    if not isinstance(data, Dataset) or data.target.task != "classification":
        raise InputError("An audit is of classes, in a table on one machine.")
    data, disputed = data.encoded(model.choices), np.array(list(data.disputed), int)
    target, rows = data.target, data.target.rows
    rows = rows[np.unique(data.units.ids[rows], return_index=True)[1]]  # of copies, the first
    probabilities = _unseen_probabilities(model, data.labelled_only_at(np.union1d(rows, disputed)))
    places, suggested = np.arange(len(probabilities)), probabilities.argmax(axis=1)
    own = np.where(target.is_labelled, probabilities[places, target.y], np.nan)
    best = probabilities[places, suggested]
    # No model can know a class whose only row it does not see.
    rows = rows[(own[rows] < best[rows]) & (np.bincount(target.y[rows])[target.y[rows]] > 1)]
    is_agreed = ~np.isin(rows := np.union1d(rows, disputed), disputed)
    rows = rows[np.lexsort((-best[rows], np.nan_to_num(own[rows] / best[rows]), is_agreed))]
    labels = pd.Series(target.values(rows)).where(target.is_labelled[rows], "")
    columns = rows, labels, target.classes_[suggested[rows]], own[rows], best[rows]
    found = pd.DataFrame(
        dict(zip((ROW, "label", SUGGESTED, *_PROBABILITIES), columns, strict=True))
    )
    members = class_members(ids := data.units.ids, ids.max() + 1)
    copies = [[copy for copy in members[ids[row]].tolist() if copy != row] for row in rows]
    return found.assign(copies=copies) if any(copies) else found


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
    figures = [[f"{p:.4g}" if p == p else "" for p in suspects[name]] for name in _PROBABILITIES]
    columns = suspects[ROW].astype(str), suspects["label"], suspects[SUGGESTED], *figures
    if "copies" in suspects:
        header.append(COPIES)
        shown = shown | {COPIES: [" ".join(f"#{row}" for row in own) for own in suspects["copies"]]}
    lines = [header, *zip(*columns, *shown.values(), strict=True)]
    is_ascii = all(cell.isascii() for line in lines for cell in line)
    with csv_output(path, "utf-8" if is_ascii else "utf-8-sig") as writer:
        writer.writerows(map(inert, lines))


def _unseen_probabilities(model: AutoClassifier, data: Dataset) -> Floats:
    """For each labelled or disputed row, the probabilities from a model that did not see it."""
    target, rows = data.target, data.target.rows
    *_, second, largest = np.sort(np.bincount(target.y[rows], minlength=2)).tolist()
    if second < 2:
        raise InputError("An audit needs two classes with at least two rows each; label more rows.")
    folds = Folds(min(_FOLDS_FOR_FEW if len(rows) <= _FEW_LABELS else _FOLDS_FOR_MANY, largest))
    probabilities = np.zeros((len(target.y), len(target.classes)))
    with collecting_notices():
        for fold in out_of_fold(OwnModel(model), data, folds, kept_values=np.inf):
            probabilities[fold.test.target.rows] = fold.outcomes.detail
        if tied := [row for row in data.disputed if not target.is_labelled[row]]:
            probabilities[tied] = clone(model).fit(data).predict_proba(data.inputs.take(tied))
    return probabilities
