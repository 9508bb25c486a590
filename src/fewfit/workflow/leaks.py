"""Finds columns that give the answer away on their own, as one written after the event does."""

import numpy as np
from scipy import sparse

from fewfit.datasets import Dataset, Units
from fewfit.features import Features

_TRIED_COLUMNS, _FOLDS = 8, 3
_FEWEST_ROWS, _MOST_ROWS = 30, 1_000
# Of the labels' variance: a copy of two classes with 4% of its cells wrong explains 0.85. The ranks
# of diamonds' prices are explained to 0.94 by their weight.
_TELLING = {"classification": 0.8, "regression": 0.96}


def telling_columns(data: Dataset, features: Features, importances: dict[str, float]) -> list[str]:
    """Those of the leading columns from which a tree alone all but predicts unseen rows' labels."""
    from sklearn.tree import DecisionTreeRegressor

    rows, labels = data.target.sample(_MOST_ROWS)
    units, transform = Units(data.units.ids[rows]), features.transform
    uses = {use.name: (at, use) for at, use in enumerate(transform.columns_) if use.n_features}
    if units.most_folds < _FEWEST_ROWS or not labels.var(axis=0).any():
        return []
    X, columns, folds = features.matrix[rows], transform.feature_columns, units.folds(_FOLDS, 0)
    telling = []
    for name in sorted(importances.keys() & uses, key=lambda n: (-importances[n], n))[
        :_TRIED_COLUMNS
    ]:
        at, use = uses[name]
        if use.kind in ("text", "short text", "image", "vector"):
            continue
        own, error = X[:, columns == at], 0.0
        own = own.toarray() if sparse.issparse(own) else own
        for training, test in folds:
            tree = DecisionTreeRegressor(min_samples_leaf=3, random_state=0)
            predicted = tree.fit(own[training], labels[training]).predict(own[test])
            error += np.square(predicted.reshape(len(test), -1) - labels[test]).sum()
        if 1 - error / (len(rows) * labels.var(axis=0).sum()) >= _TELLING[data.target.task]:
            telling.append(name)
    return telling if len(telling) < len(uses) else []  # with no other column, nothing is odd
