"""Small fits that make Numba compile what a newcomer meets first: `warm_up.py JOB`.

The jobs run side by side and share one cache, so each starts with what the other needs last.
Every second here is added to the install; rarer cases are compiled on first use.
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).parent.parent / "src"


def letters(n_rows):
    from fewfit import read_table

    X = read_table(SOURCE / "fewfit" / "cli" / "data" / "letter.parquet")[:n_rows]
    return X, X.pop("label").map(ord).to_numpy()


def svms():
    from sklearn.datasets import load_digits

    from fewfit import SVC

    # Rows that are mostly zeros, and full ones; in many small problems, and in one large one.
    for X, y in load_digits(return_X_y=True), letters(6_000):
        for labels, dtype in product((y, y % 2), (np.float64, np.float32)):
            rows = np.asarray(X, dtype)
            SVC().fit(rows, labels).predict(rows[:100])
    ensemble()


def ensemble():
    from fewfit import AutoRegressor

    X, codes = letters(1_100)
    AutoRegressor(random_state=0).fit(X, codes).predict(X[:1])


def tables():
    from fewfit import ActiveLearner, AutoClassifier, AutoRegressor, MultilevelSVC

    X, codes = letters(2_000)
    learner = ActiveLearner(X, random_state=0)
    for _ in range(3):
        rows = learner.query(25)
        learner.teach(rows, codes[rows] % 2)
    for features in X, X.astype(str).add("a"):  # numbers, and categories
        for model, n_values in (AutoClassifier, 2), (AutoClassifier, 3), (AutoRegressor, 26):
            model(random_state=0).fit(features[:200], codes[:200] % n_values).predict(features[:10])
    for dtype in np.float32, np.float64:
        MultilevelSVC(random_state=0).fit(X.to_numpy(dtype), codes % 3)


if __name__ == "__main__":
    sys.path.insert(0, str(SOURCE))
    warnings.simplefilter("ignore")
    {"svms": svms, "tables": tables}[sys.argv[1]]()
