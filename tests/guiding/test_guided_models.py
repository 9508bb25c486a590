"""Models and learners that are given guesses."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss

import fewfit
from fewfit import ActiveLearner, AutoClassifier, AutoRegressor
from fewfit.common.messages import InputError, collecting_notices
from fewfit.compute.threads import ThreadPool
from fewfit.datasets import dataset_of
from fewfit.ensemble.efforts import EFFORTS
from fewfit.gp.coordinates import FeatureLayout
from fewfit.guiding import guide, guide_of

N = 350
_random = np.random.default_rng(0)
ALL = pd.DataFrame(_random.uniform(-1, 1, (N + 1000, 4)), columns=list("abcd"))
WAVE = np.sin(5 * ALL.a) + ALL.b  # which a few labels cannot learn
AMOUNT = (100 + 10 * WAVE + 4 * ALL.c + _random.normal(0, 2, len(ALL))).to_numpy()
CLASS = np.where(AMOUNT > 100, "high", "low")
RULE = np.where(WAVE > 0, "high", "low")
X, NEW = ALL[:N], ALL[N:]

pytestmark = pytest.mark.filterwarnings("ignore::fewfit.common.messages.Notice")


def first(y, count):
    return np.where(np.arange(N) < count, y[:N], None)


def fitted(count, guesses, kind=AutoClassifier, **settings):
    y = first(AMOUNT if kind is AutoRegressor else CLASS, count)
    frame = X if guesses is None else X.assign(guess=guesses[:N])
    return kind(guesses=None if guesses is None else "guess", random_state=0, **settings).fit(
        frame, y
    )


@pytest.fixture(scope="module")
def alone():
    return fitted(30, None)


@pytest.fixture(scope="module")
def both():
    return fitted(30, RULE)


def test_guesses_and_labels_beat_the_labels_alone(alone, both):
    assert both.score(NEW, CLASS[N:]) > alone.score(NEW, CLASS[N:]) + 0.08
    assert log_loss(CLASS[N:], both.predict_proba(NEW)) < 0.35
    assert both.trust_ > 0.5
    assert alone.trust_ is None


def test_the_column_is_no_feature_and_new_rows_need_none(both):
    wrong = NEW.assign(guess="low")
    np.testing.assert_array_equal(both.predict_proba(wrong), both.predict_proba(NEW))
    assert fewfit.evaluate(both, NEW, CLASS[N:])["accuracy"] == both.score(wrong, CLASS[N:])
    with pytest.raises(InputError, match="never a feature"):
        fitted(30, RULE, keep="guess")


@pytest.mark.parametrize(
    "guesses",
    [_random.permutation(RULE), np.full(N, "low"), np.where(ALL.d > 0, "high", "low")],
    ids=["shuffled", "one class", "irrelevant"],
)
def test_useless_guesses_get_no_trust_and_change_nothing(alone, guesses):
    model = fitted(30, guesses)
    assert model.trust_ == 0
    np.testing.assert_array_equal(model.predict_proba(NEW), alone.predict_proba(NEW))


@pytest.mark.parametrize("count", [0, 1, 6])
def test_few_labels_or_none_give_a_model_that_is_not_too_sure(count):
    model = fitted(count, RULE)
    accuracy = model.score(NEW, CLASS[N:])
    assert accuracy > 0.8
    assert 0.6 < model.predict_proba(NEW).max(axis=1).mean() < accuracy + 0.03
    assert {"a", "b"} == set(np.array(model.columns_)[np.argsort(model.feature_importances_)[-2:]])


@pytest.mark.parametrize("count", [10, 40])
def test_a_class_that_only_the_guesses_name_is_predicted(count):
    truth = np.where(ALL.d > 0.4, "far", CLASS)
    y = np.where(truth[:N] == "far", None, first(truth, int(count / 0.7)))
    model = AutoClassifier(guesses=truth[:N], random_state=0).fit(X, y)
    assert model.classes_.tolist() == ["far", "high", "low"]
    assert np.mean(model.predict(NEW[NEW.d > 0.5]) == "far") > 0.8


def test_the_positive_class_may_be_one_that_only_the_guesses_name():
    truth = np.where(ALL.d > 0.4, "far", CLASS)
    y = np.where(truth[:N] == "far", None, first(truth, 40))
    model = AutoClassifier(guesses=truth[:N], positive="far").fit(X, y)
    assert model.score(NEW, truth[N:]) > 0.9


def test_labels_of_one_class_overrule_the_guesses_but_give_no_certainty():
    model = AutoClassifier(guesses=RULE[:N]).fit(X, first(np.full(N, "low"), 30))
    assert 0.005 < model.predict_proba(NEW)[:, 0].mean() < 0.1


def test_amounts_in_another_unit_help_and_keep_their_intervals():
    model = fitted(40, WAVE.to_numpy().round(1), AutoRegressor)
    assert model.score(NEW, AMOUNT[N:]) > max(
        0.9, fitted(40, None, AutoRegressor).score(NEW, AMOUNT[N:])
    )
    low, high = model.predict_interval(NEW)
    assert 0.8 < np.mean((low <= AMOUNT[N:]) & (AMOUNT[N:] <= high)) < 0.97


def test_an_ensemble_starts_from_the_guesses_too(monkeypatch):
    effort = EFFORTS["auto"]
    monkeypatch.setitem(EFFORTS, "auto", effort._replace(few_labels=50, recipes=effort.recipes[:1]))
    model = fitted(80, RULE)
    assert "few labels" not in model.reason_
    assert model.estimator_.posterior_.base is not None
    assert model.score(NEW, CLASS[N:]) > 0.87


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_labels_correct_a_confusion_among_embeddings(form):
    random = np.random.default_rng(0)
    truth = np.arange(600) % 12
    vectors = random.normal(size=(12, 150))[truth] + random.normal(size=(600, 150))
    guesses = np.where(truth == 1, 0, truth)[:300]
    y = np.where(np.isin(np.arange(300), np.flatnonzero(truth < 6)[:30]), truth[:300], np.nan)
    model = AutoClassifier(guesses=guesses, random_state=0).fit(form(vectors[:300]), y)
    assert model.score(form(vectors[300:]), truth[300:]) > 0.97


def test_guesses_that_are_the_labels_do_not_leak_into_a_score():
    """The labels are noise to the features, which a guide could only learn by heart."""
    random = np.random.default_rng(0)
    noise, y = random.normal(size=(60, 6)), np.arange(60) % 2
    report = fewfit.cross_validate(AutoClassifier(guesses=y), noise, y, folds=3, repeats=1)
    assert report["accuracy"] < 0.65


def test_a_saved_model_answers_alike_and_keeps_no_guesses(both, tmp_path):
    fewfit.save(both, path := tmp_path / "model.fewfit")
    loaded = fewfit.load(path)
    np.testing.assert_array_equal(loaded.predict_proba(NEW), both.predict_proba(NEW))
    assert (loaded.guesses, loaded.trust_) == ("guess", both.trust_)
    fewfit.save(AutoClassifier(guesses=RULE[:N]).fit(X), path)
    assert fewfit.load(path).guesses is None


def test_what_cannot_take_guesses_says_so():
    with pytest.raises(InputError, match="no effect on `method='svm'`"):
        fitted(30, RULE, method="svm")
    with pytest.raises(InputError, match=f"one value for each of the {N} rows"):
        AutoClassifier(guesses=RULE[:9]).fit(X, CLASS[:N])
    with pytest.raises(InputError, match="No column tells the guesses apart"):
        fitted(0, _random.permutation(RULE))


def test_left_out_values_are_those_of_a_guide_without_that_guess(monkeypatch):
    monkeypatch.setattr(guide, "_RIDGES", [0.1])
    monkeypatch.setattr(guide, "ROWS", 80)
    data = dataset_of(X, AMOUNT[:N], "regression", guesses=WAVE[:N].to_numpy())
    layout = FeatureLayout(None, np.arange(4), np.full(4, -1))
    own = guide_of(data.guesses, data.target, X.to_numpy().__getitem__, layout, None, ThreadPool(1))
    assert len(own.rows) == 80
    points = own.function.prior.points(X.to_numpy()[own.rows]).precise()
    K, mean = own.function.prior.matrix(points, points), own.targets.mean()
    for row in range(5):
        rest = np.arange(80) != row
        alpha = np.linalg.solve(K[rest][:, rest] + 0.1 * np.eye(79), own.targets[rest, 0] - mean)
        assert own.left_out[row, 0] == pytest.approx(mean + K[row, rest] @ alpha, abs=0.01)


def test_picks_go_where_the_guesses_are_in_doubt():
    """Where d is high the guesses are tossed coins, and elsewhere they are plain."""
    is_tossed = X.d.to_numpy() > 0.5
    guesses = np.where(is_tossed, _random.random(N) < 0.5, X.a > 0)
    learner = ActiveLearner(X.assign(guess=guesses), guesses="guess", random_state=0)
    in_doubt = is_tossed | (X.a.abs() < 0.15).to_numpy()
    assert in_doubt[learner.query(20)].mean() > in_doubt.mean() + 0.25
    assert np.mean(learner.predict(NEW[NEW.d < 0.4]) == (NEW.a[NEW.d < 0.4] > 0)) > 0.9


def test_find_goes_by_the_guesses_until_it_has_an_example():
    learner = ActiveLearner(X, find="rare", guesses=np.where(X.d > 0.9, "rare", "usual"))
    assert (X.d[learner.query(8)] > 0.9).all()


def test_a_learner_says_once_that_no_guess_names_a_class_and_picks_on():
    learner = ActiveLearner(X, guesses=RULE[:N])
    learner.teach([0, 1], ["cat", "dog"])
    with collecting_notices() as notices:
        assert len(learner.query(3)) == len(learner.query(3)) == 3
    assert ["name no class" in notice for notice in notices] == [True]


@pytest.mark.parametrize("truth", [ALL.a > 0, ALL.a])
def test_guesses_go_with_the_cosine_metric(truth):
    learner = ActiveLearner(X, metric="cosine", guesses=truth[:N].to_numpy(), random_state=0)
    learner.teach(rows := learner.query(20), truth[rows])
    assert np.corrcoef(learner.predict(NEW), truth[N:])[0, 1] > 0.8


@pytest.mark.parametrize(("truth", "guesses"), [(CLASS, RULE), (AMOUNT, WAVE.to_numpy())])
def test_a_learner_rebuilt_from_its_labels_picks_the_same_rows(truth, guesses):
    learners = [ActiveLearner(X, guesses=guesses[:N], random_state=0) for _ in range(2)]
    learners[0].teach(rows := learners[0].query(25), truth[rows])
    learners[1].teach(rows[::-1], truth[rows[::-1]])
    np.testing.assert_array_equal(*(learner.query(10) for learner in learners))
    predicted = learners[0].predict(NEW)
    is_near = predicted == truth[N:] if truth is CLASS else abs(predicted - truth[N:]) < 5
    assert is_near.mean() > 0.8


def test_a_rule_on_the_difference_of_nearly_equal_columns_is_learned():
    prices = pd.DataFrame({"open": 100 + 30 * ALL.a, "close": 100 + 30 * ALL.a + ALL.b})
    rises = np.where(ALL.b > 0, "up", "down")
    model = AutoClassifier(guesses=rises[:N], random_state=0).fit(prices[:N], first(rises, 4))
    assert model.score(prices[N:], rises[N:]) > 0.9
