"""`evaluate`, `cross_validate` and `audit` in Python."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from fewfit import AutoClassifier, AutoRegressor, audit, cross_validate, evaluate
from fewfit.common.messages import Notice


def blobs(n_classes, n=400):
    random = np.random.default_rng(n_classes)
    codes = random.choice(n_classes, n, p=np.arange(n_classes, 0, -1) / sum(range(n_classes + 1)))
    return random.normal(size=(n, 2)) + codes[:, None], np.array(list("abc"))[codes]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_of_classes_are_scikit_learns(n_classes):
    X, y = blobs(n_classes)
    model = LogisticRegression().fit(X, y)
    report, p, hot = evaluate(model, X, y), model.predict_proba(X), y[:, None] == model.classes_
    sought = slice(1, 2) if n_classes == 2 else slice(None)
    f1 = metrics.f1_score(y, model.predict(X), average=None)[sought].mean()
    expected = {
        "accuracy": model.score(X, y),
        "f1": f1,
        "auc": metrics.roc_auc_score(hot[:, sought], p[:, sought]),
        "average_precision": metrics.average_precision_score(hot[:, sought], p[:, sought]),
        "log_loss": metrics.log_loss(y, p),
        "brier": ((hot - p)[:, sought] ** 2).sum(axis=1).mean(),
    }
    for name, value in expected.items():
        low, high = report["intervals"][name]
        assert low < report[name] == pytest.approx(value)
        assert report[name] < high
    assert report["baseline"]["accuracy"] == np.mean(y == "a")
    for line in evaluate(model, X, y, positive="a")["thresholds"]:
        flagged = p[:, 0] >= line["threshold"]
        assert line["flagged"] == flagged.sum()
        assert line["precision"] == pytest.approx(np.mean(y[flagged] == "a"))
        assert line["recall"] == pytest.approx(np.mean(flagged[y == "a"]))


def test_scores_of_amounts_are_scikit_learns(tmp_path):
    X = blobs(2)[0]
    model = LinearRegression().fit(X[:, :1], X[:, 1])
    report = evaluate(model, X[:, :1], X[:, 1], plot=tmp_path / "amounts.svg")
    errors = model.predict(X[:, :1]) - X[:, 1]
    assert report["r2"] == pytest.approx(model.score(X[:, :1], X[:, 1]))
    assert (report["rmse"], report["mae"]) == pytest.approx((errors.std(), abs(errors).mean()))
    assert report["baseline"]["rmse"] == pytest.approx(X[:, 1].std())
    assert "true amount" in (tmp_path / "amounts.svg").read_text()


def test_of_three_classes_the_scores_are_about_the_positive_one():
    X, y = blobs(3)
    model = LogisticRegression().fit(X, y)
    report, said, p = evaluate(model, X, y, positive="c"), model.predict(X), model.predict_proba(X)
    assert report["f1"] == pytest.approx(metrics.f1_score(y == "c", said == "c"))
    assert report["auc"] == pytest.approx(metrics.roc_auc_score(y == "c", p[:, 2]))
    assert report["specificity"] == pytest.approx(np.mean(said[y != "c"] != "c"))
    precisions = [own["precision"] for own in report["per_class"].values()]
    assert precisions == pytest.approx(metrics.precision_score(y, said, average=None))


def test_a_class_with_no_rows_is_no_part_of_the_means():
    model = KNeighborsClassifier(1).fit([[0], [1], [2]], list("abc"))
    report = evaluate(model, np.array([[0], [2], [1]]), list("aab"))
    assert report["balanced_accuracy"] == 0.75
    assert report["per_class"]["c"] == {"rows": 0, "recall": None, "precision": 0}


def test_any_estimator_gets_scikit_learns_folds():
    X, y = blobs(3)
    report = cross_validate(LogisticRegression(), pd.DataFrame(X), y, folds=3, repeats=2)
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    expected = cross_val_score(LogisticRegression(), X, y, cv=folds)
    assert [fold["accuracy"] for fold in report["each_fold"]] == pytest.approx(expected)


def test_groups_and_order_show_what_shuffled_folds_hide():
    """Each patient has a place of their own and a label by chance, and is seen for four days."""
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(100), 4)
    frame = pd.DataFrame(random.normal(size=(100, 3))[patients] + random.normal(0, 0.01, (400, 3)))
    frame["seen"] = pd.date_range("2024-01-01", periods=400).strftime("%d %b %Y")
    model, y = AutoClassifier("knn", ignore=["seen"]), random.integers(2, size=100)[patients]
    assert cross_validate(model, frame, y, repeats=1)["accuracy"] > 0.8
    for choice in {"groups": patients}, {"order": "seen"}, {"order": "row"}:
        assert cross_validate(model, frame, y, repeats=1, **choice)["accuracy"] < 0.65
    with pytest.raises(ValueError, match="no column 'ward'; give `groups=`"):
        cross_validate(model, frame, y, "ward")


def test_scoring_on_training_rows_is_announced():
    X, y = blobs(2)
    model = AutoClassifier("knn").fit(X, y)
    with pytest.warns(Notice, match="trained on 100% of these rows"):
        assert evaluate(model, X, [*y[:300], *[None] * 100])["rows"] == 300


def test_an_audit_finds_flipped_labels():
    X, y = load_digits(n_class=3, return_X_y=True)
    X, y, flipped = X[:150], y[:150], [5, 40, 77, 120]
    wrong = y.copy()
    wrong[flipped] = (y[flipped] + 1) % 3
    suspects = audit(X, wrong)[:4]
    assert sorted(suspects["row"]) == flipped
    assert suspects["label"].tolist() == wrong[suspects["row"]].tolist()
    assert suspects["suggested"].tolist() == y[suspects["row"]].tolist()
    assert (suspects["p(label)"] < suspects["p(suggested)"]).all()


def test_an_audit_lists_a_wrong_label_once_however_often_it_was_copied():
    random = np.random.default_rng(0)
    y = np.arange(80) % 2
    X, flipped = random.normal(size=(80, 3)) + 3 * y[:, None], [3, 20, 41, 66]
    y[flipped] ^= 1
    rows = (suspects := audit(np.tile(X, (3, 1)), np.tile(y, 3)))["row"]
    assert suspects["copies"].tolist() == [[row + 80, row + 160] for row in rows]
    assert sorted(rows[:4]) == flipped
    assert rows.max() < 80


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix, np.ndarray.tolist])
def test_copies_stay_in_one_fold_for_any_estimator(form):
    random = np.random.default_rng(0)
    X, y = np.tile(random.normal(size=(80, 3)), (3, 1)), np.tile(random.integers(2, size=80), 3)
    low, high = cross_validate(KNeighborsClassifier(1), form(X), y)["intervals"]["accuracy"]
    assert low < 0.5 < high


def test_groups_and_stretches_are_the_units_of_an_interval():
    random = np.random.default_rng(0)
    case = np.repeat(np.arange(60), 10)
    X = random.normal(size=(60, 2))[case] + random.normal(0, 0.01, (600, 2))
    report = cross_validate(KNeighborsClassifier(), X, random.integers(2, size=60)[case], case)
    assert np.ptp(report["intervals"]["accuracy"]) > 0.17
    X = random.normal(size=(600, 1))
    y = X[:, 0] + random.normal(size=600) * np.repeat([1, 1, 6, 1, 9, 1], 100)
    report = cross_validate(LinearRegression(), X, y, order=np.arange(600))
    assert np.ptp(report["intervals"]["rmse"]) > 3 * report["std"]["rmse"] / 5**0.5


def test_a_fit_takes_groups_and_an_order():
    X, y = blobs(2, 60)
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.arange(60) // 6 * 1.5)
    for given in "site", frame["site"]:
        assert not AutoClassifier().fit(frame, y, groups=given).columns_[-1].n_features
    assert AutoClassifier(keep="site").fit(frame, y, groups="site").columns_[-1].n_features
    assert AutoRegressor().fit(frame, X[:, 0], order="site").columns_[-1].n_features
    with pytest.raises(ValueError, match="`order=` has 3 values for 60 rows"):
        AutoRegressor().fit(frame, X[:, 0], order=[1, 2, 3])


@pytest.mark.parametrize("model", [LogisticRegression(), AutoClassifier("knn")])
def test_copies_of_the_rows_that_are_scored_do_not_narrow_the_interval(model):
    X, y = blobs(2)
    model.fit(X[:300], y[:300])
    once, often = (evaluate(model, np.tile(X[300:], (k, 1)), np.tile(y[300:], k)) for k in (1, 9))
    assert np.ptp(often["intervals"]["accuracy"]) > 0.7 * np.ptp(once["intervals"]["accuracy"])
