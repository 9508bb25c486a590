"""Finds columns that give the answer away on their own, as one written after the event does."""

from sklearn.metrics import r2_score

from fewfit.datasets import Dataset, Units
from fewfit.features import Features

_TRIED_COLUMNS, _FOLDS = 8, 3
_EMBEDDED = ("text", "short text", "image", "vector")
_FEWEST_ROWS, _MOST_ROWS = 30, 1_000
# Of the labels' variance: a copy of two classes with 4% of its cells wrong explains 0.85. The ranks
# of diamonds' prices are explained to 0.92 by their weight.
_TELLING = {"classification": 0.8, "regression": 0.96}


def telling_columns(data: Dataset, features: Features, importances: dict[str, float]) -> list[str]:
    """Those of the leading columns from which a tree alone all but predicts unseen rows' labels."""
    from sklearn.model_selection import cross_val_predict
    from sklearn.tree import DecisionTreeRegressor

    rows, labels = data.target.sample(_MOST_ROWS)
    units, transform = Units(data.units.ids[rows]), features.transform
    uses = {use.name: (at, use) for at, use in enumerate(transform.columns_) if use.n_features}
    if units.most_folds < _FEWEST_ROWS or not labels.var(axis=0).any():
        return []
    X, columns, folds = features.matrix[rows], transform.feature_columns, units.folds(_FOLDS, 0)

    def explained(name: str) -> float:
        tree = DecisionTreeRegressor(min_samples_leaf=3, random_state=0)
        predicted = cross_val_predict(tree, X[:, columns == uses[name][0]], labels, cv=folds)
        return float(r2_score(labels, predicted, multioutput="variance_weighted"))

    leading = sorted(importances, key=importances.__getitem__, reverse=True)[:_TRIED_COLUMNS]
    tried = [name for name in leading if name in uses and uses[name][1].kind not in _EMBEDDED]
    telling = [name for name in tried if explained(name) >= _TELLING[data.target.task]]
    return telling if len(telling) < len(uses) else []  # with no other column, nothing is odd
