"""`AutoClassifier` and `AutoRegressor` as a Python user meets them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewfit
from fewfit import AutoClassifier, AutoRegressor, load, save
from fewfit.common.messages import Notice

SAMPLED = dict.fromkeys(
    (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")),
    "columns are measured, and rows sampled, without regard to weights",
)


@pytest.fixture(scope="module")
def orders():
    """400 rows with a category, gaps, a date and an ID, in which price and city decide."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "order_id": random.permutation(400) + 10_000,
            "price": random.lognormal(3, 1, 400).round(2),
            "city": random.choice(["Oslo", "Lima", "Pune"], 400),
            "postcode": random.choice([1010, 2020, 3030, 4040], 400),
            "rating": np.where(random.random(400) < 0.2, np.nan, random.normal(size=400)),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(365, size=400), "D"),
        }
    )
    amount = np.log(frame.price) + 2 * (frame.city == "Oslo")
    return frame, np.where(amount > 4, "late", "early"), amount.to_numpy()


@pytest.fixture(scope="module")
def model(orders):
    return AutoClassifier(ignore=["order_id"], random_state=0).fit(orders[0][:300], orders[1][:300])


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [AutoClassifier(random_state=0), AutoRegressor(random_state=0)],
    expected_failed_checks=lambda _: SAMPLED,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["auto", "gp", "svm", "knn"])
def test_each_method_learns_a_messy_frame_and_survives_saving(orders, method, tmp_path):
    frame, y, _ = orders
    with pytest.warns(Notice, match="'order_id'.*`ignore=`.*`keep=`"):
        fitted = AutoClassifier(method, random_state=0).fit(frame[:300], y[:300])
    assert fitted.method_ == ("gp" if method == "auto" else method)
    assert fitted.score(frame[300:], y[300:]) > 0.8
    assert fitted.columns_ == list(frame)
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert {fitted.columns_[at] for at in fitted.feature_importances_.argsort()[-2:]} == {
        "price",
        "city",
    }
    save(fitted, tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(copy.predict_proba(frame), fitted.predict_proba(frame))
        np.testing.assert_array_equal(copy.predict(frame), fitted.predict(frame), strict=True)


def test_every_form_of_a_row_gets_the_same_answer(orders, model):
    frame = orders[0][300:320]
    expected, records = model.predict_proba(frame), frame.to_dict("records")
    for X in pl.from_pandas(frame), records, frame.iloc[:, ::-1], frame.to_numpy():
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    for record in records[3], frame.iloc[3]:
        np.testing.assert_allclose(model.predict_proba(record), expected[3:4], atol=1e-5)


@pytest.mark.parametrize(
    ("classes", "gap"),
    [((7, -2), None), ((7, -2), np.nan), (("b", "a"), np.nan), ((True, False), None)],
)
def test_rows_with_no_label_are_not_a_class(orders, classes, gap):
    frame, y, _ = orders
    labels = [
        classes[label == "late"] if row < 150 else gap for row, label in enumerate(y.tolist())
    ]
    fitted = AutoClassifier(ignore="order_id", random_state=0).fit(frame, labels)
    assert fitted.classes_.tolist() == sorted(classes)
    assert np.mean((fitted.predict(frame) == classes[1]) == (y == "late")) > 0.9
    assert fitted.score(frame, labels) == np.mean(fitted.predict(frame[:150]) == labels[:150])


def test_columns_can_be_kept_and_given_a_kind(orders):
    frame, y, _ = orders
    fitted = AutoClassifier(
        "knn", keep=["order_id"], ignore=["day"], types={"postcode": "category"}
    )
    kinds = {column: column.kind for column in fitted.fit(frame, y).columns_}
    assert (kinds["order_id"], kinds["postcode"], kinds["day"]) == (
        "number",
        "category",
        "left out",
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"ignore": ["age"]}, "no column 'age'; give `ignore=`"),
        ({"types": {"city": "place"}}, "`types=` one of"),
        ({"ignore": ["city"], "keep": ["city"]}, "both `ignore=` and `keep=`"),
        ({"positive": "lost"}, "`positive=` one of: 'early', 'late'"),
        ({"C": 3}, "`method='svm'`"),
        ({"method": "forest"}, "method must be"),
    ],
)
def test_a_mistake_names_pythons_parameter(orders, parameters, message):
    with pytest.raises(ValueError, match=message):
        AutoClassifier(**parameters).fit(*orders[:2])


@pytest.mark.parametrize("name", ["SVC", "MultilevelSVC", "KNNClassifier", "LSHIndex"])
def test_an_estimator_of_numbers_says_what_reads_text(orders, name):
    with pytest.raises(ValueError, match=r"'city'.*AutoClassifier.*TableEncoder"):
        getattr(fewfit, name)().fit(orders[0].drop(columns="day"), orders[1])


def test_an_array_with_gaps_and_a_wide_sparse_matrix():
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 3))
    y, gappy = X[:, 0] > 0, np.where(random.random((120, 3)) < [0, 0.2, 0], np.nan, X)
    assert AutoClassifier(random_state=0).fit(gappy, y).score(gappy, y) > 0.9
    with pytest.warns(Notice, match="count as missing"):
        assert AutoClassifier(random_state=0).fit(X, y).score(gappy, y) > 0.9
    wide = sparse.csr_array((X.ravel(), np.tile([5, 70_000, 99_999], 120), np.arange(121) * 3))
    fitted = AutoClassifier(random_state=0).fit(wide, y)
    assert fitted.score(wide, y) > 0.9
    assert fitted.feature_importances_.argmax() == 5


def test_scoring_moves_the_decision_and_not_the_probabilities():
    random = np.random.default_rng(0)
    y = random.random(3_400) < 0.08
    X = random.normal(size=(3_400, 2)) + 1.1 * y[:, None]
    fitted = {
        scoring: AutoClassifier(scoring=scoring, random_state=0).fit(X[:400], y[:400])
        for scoring in ("accuracy", "balanced_accuracy", "gmean", "f1", "roc_auc")
    }
    X, y = X[400:], y[400:]
    plain = fitted["accuracy"]
    assert plain.predict_proba(X)[:, 1].mean() == pytest.approx(0.08, abs=0.03)
    for other in fitted.values():
        np.testing.assert_array_equal(other.predict_proba(X), plain.predict_proba(X))
    np.testing.assert_array_equal(fitted["roc_auc"].predict(X), plain.predict(X))
    balanced = balanced_accuracy_score
    for scoring, metric in {
        "balanced_accuracy": balanced,
        "gmean": balanced,
        "f1": f1_score,
    }.items():
        assert metric(y, fitted[scoring].predict(X)) > metric(y, plain.predict(X)) + 0.04


def test_thresholds_and_the_top_follow_the_probabilities(orders, model):
    frame = orders[0]
    early, late = model.predict_proba(frame).T
    np.testing.assert_array_equal(model.predict(frame, threshold=0.1) == "late", late >= 0.1)
    np.testing.assert_array_equal(model.predict(frame, 0.1, "early") == "early", early >= 0.1)
    top = model.top(frame, 5)
    assert top.tolist() == sorted(late, reverse=True)[:5] == late[top.index].tolist()
    with pytest.raises(ValueError, match="no class 'lost'"):
        model.top(frame, 5, "lost")
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.predict(frame, threshold=50)


def test_an_answer_is_explained_by_the_column_that_decided_it(orders, model):
    rows = orders[0][:2].assign(price=[900, 20], city=["Lima", "Oslo"])
    assert model.predict(rows).tolist() == ["late", "late"]
    explained = model.explain(rows)
    assert explained["column_1"].tolist() == ["price", "city"]
    assert (explained["effect_1"] > 1).all()
    pd.testing.assert_frame_equal(model.explain(rows[:1]), explained[:1], atol=1e-3)


def test_rows_unlike_any_in_training_are_novel(orders, model):
    usual = orders[0][300:]
    assert np.median(model.novelty(usual)) == pytest.approx(1, abs=0.2)
    with pytest.warns(Notice, match="outside"):
        assert model.novelty(usual.assign(rating=8.0)).min() > 2


def test_a_weekend_can_be_learned_from_a_date(orders):
    frame = orders[0][["day", "rating"]]
    y = frame.day.dt.day_of_week >= 5
    fitted = AutoClassifier(random_state=0).fit(frame[:200], y[:200])
    assert roc_auc_score(y[200:], fitted.predict_proba(frame[200:])[:, 1]) >= 0.97


def test_amounts_come_with_intervals_that_hold_them(orders, tmp_path):
    frame, _, amount = orders
    y = amount + np.random.default_rng(1).normal(0, 0.3, 400)
    known = np.where(np.arange(400) < 200, y, np.nan)
    save(AutoRegressor(ignore="order_id", random_state=0).fit(frame, known), tmp_path / "model")
    fitted, frame, y = load(tmp_path / "model"), frame[200:], y[200:]
    assert fitted.score(frame, y) > 0.9
    assert np.median(fitted.predict(frame, return_std=True)[1]) == pytest.approx(0.3, abs=0.1)
    low, high = fitted.predict_interval(frame)
    assert 0.8 <= np.mean((low <= y) & (y <= high)) <= 0.97
    with pytest.raises(ValueError, match="use AutoClassifier"):
        AutoRegressor().fit(frame, orders[1][200:])


def test_texts_alone_and_beside_other_columns(embed_extra):
    foods, cities = ["bread", "cheese", "soup", "pasta"], ["Paris", "Rome", "Tokyo", "Lima"]
    texts = [f"I would like to eat {f}" for f in foods] + [
        f"Book me a flight to {c}" for c in cities
    ]
    y, new = ["food"] * 4 + ["travel"] * 4, ["Rice and beans for supper", "My train leaves at nine"]
    assert AutoClassifier().fit(texts, y).predict(new).tolist() == ["food", "travel"]
    frame = pd.DataFrame({"title": texts * 2, "body": texts * 2, "paid": np.repeat([0, 1], 8)})
    both = [f"{topic} {paid}" for topic, paid in zip(y * 2, frame.paid, strict=True)]
    fitted = AutoClassifier(text=["title", "body"], random_state=0).fit(frame, both)
    assert [column.n_features for column in fitted.columns_] == [384, 384, 1]
    records = [{"title": text, "body": text, "paid": paid} for paid, text in enumerate(new)]
    assert fitted.predict(records).tolist() == ["food 0", "travel 1"]


@pytest.mark.parametrize("scale", [1e-200, 1e-42, 1e35, 1e250])
def test_a_column_of_extreme_numbers_is_as_if_rescaled(scale, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    y, extreme = frame.a > 0, frame * [scale, 1]
    save(AutoClassifier("knn", random_state=0).fit(extreme.astype(str), y), tmp_path / "model")
    expected = AutoClassifier("knn", random_state=0).fit(frame, y).transform(frame)
    np.testing.assert_allclose(load(tmp_path / "model").transform(extreme), expected, atol=1e-5)


def test_many_whole_numbers_look_like_an_amount():
    y = pd.Series([None, *np.random.default_rng(0).normal(150, 50, 80).round()], dtype="Int64")
    with pytest.warns(Notice, match="looks like an amount"):
        assert AutoClassifier("knn").fit(np.arange(81.0)[:, None], y).classes_.dtype.kind == "i"
