import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.svm import LinearSVC

from fewfit import ActiveLearner, AutoClassifier, simulate
from fewfit.active import STRATEGIES
from fewfit.common.messages import Notice
from fewfit.workflow.curves import Simulation
from fewfit.workflow.replaying import Replay


@pytest.fixture
def blobs():
    def make(sizes, apart=4.0):
        random = np.random.default_rng(0)
        y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
        return apart / np.sqrt(2) * np.eye(8)[y] + random.normal(size=(len(y), 8)), y

    return make


def test_every_strategy_gets_a_curve_for_every_seed(blobs):
    X, y = blobs([40, 40, 40])
    result = simulate(X, np.array(["a", "b", "c"])[y], batch_size=40, n_seeds=2, method="nearest")
    assert (result.pool_size, result.test_size) == (90, 30)
    assert result.labels.tolist() == [40, 80, 90]
    assert list(result.scores) == list(STRATEGIES)
    for runs in result.scores.values():
        # With the whole pool labelled, only the split can matter, and all strategies share it.
        np.testing.assert_array_equal(runs[:, -1], result.scores["random"][:, -1])


def test_test_rows_are_never_in_the_pool():
    random = np.random.default_rng(0)
    result = simulate(random.normal(size=(400, 3)), np.arange(400) % 2, "random", batch_size=300)
    assert result.scores["random"].mean() == pytest.approx(0.5, abs=0.1)


def test_no_test_row_has_a_copy_in_the_pool():
    X, y = np.random.default_rng(0).normal(size=(400, 3)), np.arange(400) % 2
    with pytest.warns(Notice, match="800 rows that are copies"):
        result = simulate(
            np.tile(X, (3, 1)), np.tile(y, 3), "random", method="nearest", batch_size=600
        )
    assert result.scores["random"].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.filterwarnings("ignore::fewfit.common.messages.Notice")
@pytest.mark.parametrize("kind", ["table", "embedding"])
def test_it_picks_as_the_learner_does_and_scores_what_fit_makes(monkeypatch, kind):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=400), "shop": random.integers(150, size=400)})
    y = np.where(X["size"] > 0.3, "big", "small")
    X["shop"] = X["shop"].map("shop {}".format)
    if kind == "embedding":
        X = X[["size"]].to_numpy() + random.normal(size=(400, 200))
    calls, score = [], Replay.score
    monkeypatch.setattr(Replay, "score", lambda *a, **k: calls.append(a) or score(*a, **k))
    result = simulate(X, y, "auto", n_labels=50, n_seeds=1, random_state=3)

    replay, picks = calls[1]
    assert (
        replay.pool.inputs.matrix.shape[1]
        == AutoClassifier().fit(X, [*y[:50], *[None] * 350]).transform(X).shape[1]
    )
    seed, truth = replay.model.random_state, replay.pool.target.values(np.arange(300))
    learner = ActiveLearner(replay.pool.inputs, random_state=seed)
    learner.teach(picks[:25], truth[picks[:25]])
    assert learner.query(25).tolist() == picks[25:].tolist()
    labels = np.where(np.isin(np.arange(300), picks), truth, None)
    model = AutoClassifier(random_state=seed).fit(replay.pool.inputs, labels)
    expected = model.score(replay.test.inputs, replay.test.target.values(np.arange(100)))
    assert result.scores["auto"][0, 1] == expected


@pytest.mark.parametrize("names", [["good", "fraud"], [2, 1], [2, 10], ["2", "10"]])
@pytest.mark.parametrize("method", ["auto", "nearest"])
def test_a_scorer_sees_labels_and_the_rarer_class_is_sought(blobs, names, method):
    def curve(y, scoring):
        sizes = {"n_labels": 41, "batch_size": 40, "n_seeds": 1}
        result = simulate(X, y, "random", method=method, scoring=scoring, **sizes)
        return [result.baseline, *result.scores["random"][0]]

    X, y = blobs([240, 80], apart=2)
    labels, expected = np.array(names)[y], curve(y, "f1")
    assert curve(labels, "f1") == pytest.approx(expected, abs=0.03)
    assert curve(labels, make_scorer(f1_score, pos_label=names[1])) == pytest.approx(
        expected, abs=0.03
    )


def test_it_repeats_and_takes_an_estimator(blobs):
    settings = {"n_labels": 20, "batch_size": 10, "n_seeds": 1, "estimator": LogisticRegression()}
    first, second = (simulate(*blobs([60, 60], apart=8), ["margin"], **settings) for _ in range(2))
    assert list(first.scores) == ["margin", "random"]
    np.testing.assert_equal(first.scores, second.scores)
    assert first.scores["margin"][0, -1] == 1


def test_labels_to_match_random_and_the_plot(tmp_path):
    curves = {"coverage": [[0.5, 0.8, 0.9]], "margin": [[0.1, 0.2, 0.3]], "random": [[0, 0.5, 0.8]]}
    result = Simulation(np.array([10, 20, 30]), {k: np.array(v) for k, v in curves.items()}, 50, 10)
    assert result.labels_to_match_random == {"coverage": 20, "margin": None, "random": 30}
    result.plot(tmp_path / "curves.svg")
    assert "coverage" in (tmp_path / "curves.svg").read_text()
    with pytest.raises(ValueError, match=r"end the name in \.png"):
        result.plot(tmp_path / "curves.txt")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategies": ["best"]}, "strategy must be"),
        ({"pool_size": 40}, "make one smaller"),
        ({"test_size": 40}, "make one smaller"),
        ({"method": "best"}, "'nearest'"),
        ({"method": "nearest", "task": "regression"}, "predicts classes"),
        ({"scoring": "auc", "test_size": 1}, "too alike"),
        ({"batch_size": 0}, "batch_size must be"),
    ],
)
def test_mistakes_are_named(blobs, settings, message):
    with pytest.raises(ValueError, match=message):
        simulate(*blobs([20, 20]), **settings)


@pytest.mark.parametrize(
    ("random", "why"),
    [
        ([[0.80, 0.84, 0.86], [0.81, 0.85, 0.87]], "no better than doing nothing"),
        ([[0.95, 0.94, 0.955], [0.95, 0.96, 0.955]], "flat"),
        ([[0.92, 0.94, 0.99], [0.95, 0.96, 0.94]], "flat"),
    ],
)
def test_no_saving_is_claimed_under_the_baseline_or_on_a_flat_curve(random, why):
    curves = {"coverage": np.ones((2, 3)), "random": np.array(random)}
    result = Simulation(np.array([10, 20, 30]), curves, 50, 10, baseline=0.88)
    assert why in result.why_no_saving
    assert result.labels_to_match_random == {"coverage": None, "random": None}


@pytest.mark.parametrize(
    ("settings", "method", "baseline"),
    [
        ({}, "auto", 0.8),
        ({"method": "knn"}, "knn", 0.8),
        ({"method": "nearest", "scoring": "gmean"}, "nearest", 0.0),
        ({"scoring": "auc"}, "auto", 0.5),
        ({"scoring": "auc", "estimator": LinearSVC()}, None, 0.5),
        ({"scoring": "balanced_accuracy"}, "auto", 0.5),
    ],
)
def test_it_scores_the_model_asked_for_beside_doing_nothing(blobs, settings, method, baseline):
    sizes = {"n_labels": 40, "batch_size": 40, "n_seeds": 1, "test_size": 300}
    result = simulate(*blobs([400, 100], apart=8), "random", **sizes, **settings)
    assert result.method == method
    assert result.baseline == pytest.approx(baseline, abs=0.05)
    assert result.scores["random"][0, 0] > 0.9


def test_a_batch_of_one_class_scores_as_doing_nothing(blobs):
    result = simulate(*blobs([50, 50]), "random", n_labels=1, n_seeds=1, scoring="auc")
    assert result.scores["random"].tolist() == [[0.5]]


def test_amounts_are_scored_by_r2(blobs):
    X = blobs([200])[0]
    result = simulate(X, 3 * X[:, 0], n_labels=50, n_seeds=1)
    assert (list(result.scores), result.scoring) == (["auto", "random"], "r2")
    assert -0.2 < result.baseline <= 0
    assert result.scores["auto"][0, -1] > 0.8
    with pytest.raises(ValueError, match="Amounts cannot be scored by 'auc'"):
        simulate(X, 3 * X[:, 0], scoring="auc")
