"""The default model beside the better of a tuned linear model and default boosting.

On seeded, made-up tables that mix what makes ordinary tables untidy, and on the real ones. A table
counts as lost where fewfit's R² or AUC is more than 0.05 lower.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, metrics
from sklearn.base import is_classifier

from benchmarks import arena
from benchmarks.common import arguments, header, row, run_tables
from benchmarks.tables import one_hot, with_categories
from fewfit import AutoClassifier, AutoRegressor

MARGIN, TEST_ROWS = 0.05, 1_000


class Case(NamedTuple):
    name: str
    has_classes: bool
    training: tuple
    test: tuple


def made_up(seed):
    """A signal of one shape, with each kind of untidiness in about one table of five."""
    rng = np.random.default_rng(seed)
    n, has_classes = rng.choice([30, 100, 300, 1_000, 2_500]), rng.random() < 0.4
    size, width, traits = n + TEST_ROWS, rng.integers(3, 12), []

    def has(trait):
        traits.extend([trait] * (found := bool(rng.random() < 0.2)))
        return found

    hidden = rng.normal(size=(size, width))
    a, b, c = hidden.T[:3]
    shapes = {
        "line": hidden @ rng.normal(size=width),
        "curves": np.sin(2 * a) + np.abs(b) + c / 2,
        "steps": 2.0 * (a > 0.5) + (b > 0) * (c > 0) * 2.0,
        "product": a * b + c,
    }
    shape = rng.choice(list(shapes))
    signal, X = shapes[shape] / shapes[shape].std(), pd.DataFrame(hidden).add_prefix("x")
    if has("correlated"):
        common = rng.choice([3, 30]) * rng.normal(size=size)
        X = X.add(common, axis=0).assign(common=common)
    if has("skewed"):
        X["x1"] = np.exp(1.5 * X["x1"] / X["x1"].std())
    if has("categories"):
        shops = rng.integers(count := max(n // rng.choice([4, 10, 30]), 5), size=size)
        X["shop"], signal = [f"shop {own}" for own in shops], signal + rng.normal(size=count)[shops]
    if has("useless"):
        noise = rng.normal(size=(size, rng.choice([30, 300])))
        X = X.join(pd.DataFrame(noise).add_prefix("noise"))
    if has("trend"):
        day = np.append(np.sort(rng.random(n)), 1 + rng.random(TEST_ROWS) / 4)
        X["day"], signal = 1_000 * day, signal + (1 if has_classes else 5) * day
    spread = rng.choice([0.1, 0.3, 0.7]) * (np.exp(c / 2) if has("uneven noise") else 1)
    y = signal + spread * rng.normal(size=size)
    if has_classes:
        y = y > np.quantile(y[:n], rng.choice([0.5, 0.85]))
    else:
        y = np.exp(y / y.std()) if has("long tail") else y
        if has("wild"):
            y[rng.integers(n)] = 1_000 * np.abs(y).max()
    rows = np.tile(np.arange(n), rng.integers(2, 5) if has("copies") else 1)
    name = ", ".join([f"{seed}: {n} rows", "classes" if has_classes else "amounts", shape, *traits])
    return Case(name, has_classes, (X.iloc[rows], y[rows]), (X[n:], y[n:]))


def score(model, X, y):
    if not is_classifier(model):
        return metrics.r2_score(y, model.predict(X))
    truth = np.asarray(y)[:, None] == model.classes_
    return metrics.roc_auc_score(truth, model.predict_proba(X))


def scores(case):
    """fewfit's, the linear model's and boosting's."""
    (X, y), (X_test, y_test) = case.training, case.test
    if case.has_classes:
        linear = linear_model.LogisticRegressionCV(Cs=6, cv=3, scoring="neg_log_loss")
        own, boosting = AutoClassifier, ensemble.HistGradientBoostingClassifier
    else:
        linear = linear_model.RidgeCV(np.logspace(-6, 4, 21))
        own, boosting = AutoRegressor, ensemble.HistGradientBoostingRegressor
    both = with_categories(pd.concat([X, X_test]))
    many = [name for name in both.select_dtypes("category") if both[name].nunique() > 255]
    coded = both.assign(**{name: both[name].cat.codes for name in many})
    runs = (
        (own(random_state=0), X, X_test),
        (one_hot(linear), both[: len(X)], both[len(X) :]),
        (boosting(random_state=0), coded[: len(X)], coded[len(X) :]),
    )
    with warnings.catch_warnings(action="ignore"):
        return [score(model.fit(rows, y), test, y_test) for model, rows, test in runs]


def print_losses(cases):
    header("lost table", "fewfit", "linear", "boosting")
    leads = []
    for case in cases:
        own, *others = found = scores(case)
        leads.append(own - max(others))
        if leads[-1] < -MARGIN:
            row(case.name, *(f"{value:.3f}" for value in found))
    kept = np.mean(np.array(leads) >= -MARGIN)
    print(f"\nNot lost: {kept:.1%} of {len(leads)}. Median lead: {np.median(leads):+.3f}.")


def synthetic(options):
    """Made-up tables"""
    print_losses(
        map(made_up, range(options.first, options.first + (20 if options.quick else options.count)))
    )


def real(options):
    """The tables of `arena/` and `tables/`, with up to 3,000 training rows"""
    options.half = ["tune", "check"]
    listed = [case[:2] for case in arena.tables(options)]
    listed += [(p, p.parent.name == "classification") for p in options.data.glob("tables/*/*")]
    print_losses(Case(path.stem, kind, *arena.split(path, 3_000)) for path, kind in listed)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--count", type=int, default=300, help="of made-up tables")
    parser.add_argument(
        "--first", type=int, default=2_000, help="seed; lower ones shaped the model"
    )
    run_tables(__doc__, [synthetic, real], None, parser)
