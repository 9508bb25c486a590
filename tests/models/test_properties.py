"""What must not matter: the classes' names, a row's batch, and the order of the columns."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fewfit import ActiveLearner, AutoClassifier, AutoRegressor

# The name of the rare class, and that of the common one.
NAMES = [("bad", "good"), ("spam", "ham"), (1, 2), (2, 1), (10, 2), ("10", "2"), (True, False)]


def table(seed, n=240):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": random.normal(50, 9, n),
            "age": np.where(random.random(n) < 0.1, np.nan, random.gamma(2, 3, n)),
            "shop": random.choice(["north", "south", "east"], n),
            "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(300, size=n), "D"),
        }
    )
    return X, (X["size"] - 50) / 5 + (X["shop"] == "east") + random.normal(size=n)


def named(is_rare, names):
    return np.where(is_rare, *names)


@pytest.mark.parametrize("aim", ["accuracy", "f1", "scorer"])
@pytest.mark.parametrize("method", ["gp", "svm"])
def test_renaming_two_classes_changes_only_their_names(method, aim):
    (X, signal), (new, new_signal) = table(0), table(1, 100)
    answers = []
    for rare, common in NAMES:
        scorer = make_scorer(fbeta_score, beta=3, pos_label=rare)
        model = AutoClassifier(method, scoring=scorer if aim == "scorer" else aim, random_state=0)
        model.fit(X, named(signal > 2, (rare, common)))
        assert model.positive_ == str(rare)
        assert model.classes_.tolist() == sorted([rare, common])
        truth = named(new_signal > 2, (rare, common))
        scorers = [scorer, *map(get_scorer, ["roc_auc", "neg_log_loss", "accuracy"])]
        answers.append(
            (
                [model.predict(new, threshold) == rare for threshold in (None, 0.2)],
                model.top(new, 5),
                [each(model, new, truth) for each in scorers],
                model.explain(new[:8]),
            )
        )
    first, *others = answers
    for flagged, top, scores, reasons in others:
        assert_array_equal(flagged, first[0])
        assert_array_equal(top.index, first[1].index)
        assert_allclose(scores, first[2], atol=1e-3)
        assert_frame_equal(reasons, first[3], atol=0.01)


@pytest.mark.parametrize("method", ["gp", "svm", "knn"])
def test_renaming_more_classes_changes_only_their_names(method):
    (X, signal), (new, _) = table(2), table(3, 100)
    codes, answers = np.digitize(signal, [-1, 1.5]), []
    for names in map(np.array, [["a", "b", "c"], ["c", "a", "b"], [10, 2, 1], ["2", "10", "1"]]):
        model = AutoClassifier(method, random_state=0).fit(X, names[codes])
        probabilities = model.predict_proba(new)[:, np.searchsorted(model.classes_, names)]
        answers.append((model.predict(new)[:, None] == names, probabilities))
    for predicted, probabilities in answers[1:]:
        assert_array_equal(predicted, answers[0][0])
        assert_allclose(probabilities, answers[0][1], atol=1e-3)


@pytest.mark.parametrize("positive", ["fraud", "ok"])
def test_naming_the_positive_of_two_classes_keeps_the_labels(positive):
    X, signal = table(4)
    y = named(signal > 2, ("fraud", "ok"))
    plain, chosen = (AutoClassifier(positive=p, random_state=0).fit(X, y) for p in (None, positive))
    assert (chosen.classes_.tolist(), chosen.positive_) == (["fraud", "ok"], positive)
    assert_array_equal(chosen.predict_proba(X), plain.predict_proba(X))
    assert (y[chosen.top(X, 5).index] == positive).all()


@pytest.mark.parametrize("names", [["size", "age", "shop", "day"], [2, 0, 3, 1], [7, 5, 9, 1]])
@pytest.mark.parametrize("method", ["gp", "svm", "knn", "amounts"])
def test_a_rows_answer_is_the_same_in_any_batch_and_order_of_columns(method, names):
    (X, signal), (new, _) = table(5), table(6, 40)
    X.columns = new.columns = names
    if method == "amounts":
        model = AutoRegressor(random_state=0).fit(X, signal)
        answer = lambda rows: np.c_[model.predict(rows), *model.predict_interval(rows)]  # noqa: E731
    else:
        answer = AutoClassifier(method, random_state=0).fit(X, signal > 1).predict_proba
    expected, random = answer(new), np.random.default_rng(0)
    for size in (1, 1, 2, 7, 40):
        rows = random.permutation(40)[:size]
        for columns in (sorted(names), [names[at] for at in random.permutation(4)]):
            assert_allclose(answer(new.iloc[rows][columns]), expected[rows], atol=1e-4)
    assert_allclose(answer(new.to_dict("records")[3]), expected[[3]], atol=1e-4)


def test_numbers_that_name_columns_are_not_positions():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=[2, 0, 1])
    model = AutoClassifier(ignore=[2], random_state=0).fit(X, X[0] > 0)
    assert [use.n_features for use in model.columns_] == [0, 1, 1]
    assert_array_equal(model.predict(X.to_numpy()), model.predict(X))
    shifted = AutoClassifier(random_state=0).fit(X.set_axis([1, 2, 3], axis=1), X[0] > 0)
    with pytest.raises(ValueError, match="needs 'column3'"):
        shifted.predict(X.set_axis([0, 1, 2], axis=1))


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_scikit_learns_output_setting_changes_only_what_transform_returns(output):
    X, signal = table(7, 80)

    def answers():
        model = AutoClassifier(random_state=0).fit(X, signal > 0)
        amounts = AutoRegressor(random_state=0).fit(X, signal).predict(X)
        picks = ActiveLearner(X, random_state=0).query(3)
        return model.transform(X), model.predict_proba(X), amounts, picks, model.novelty(X)

    plain = answers()
    with sklearn.config_context(transform_output=output):
        framed = answers()
    assert list(framed[0].columns)[:3] == ["size", "age[0]", "age[1]"]
    for own, expected in zip(framed, plain, strict=True):
        assert_array_equal(own, expected)
    pipeline = make_pipeline(StandardScaler(), AutoClassifier(ignore=["age"]))
    pipeline.set_output(transform=output).fit(X[["size", "age"]], signal > 0)
    assert list(pipeline.transform(X[["size", "age"]]).columns) == ["size"]
