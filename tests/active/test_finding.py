import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fewfit import ActiveLearner
from fewfit.active.exploring import most_promising
from fewfit.active.remaining import estimate_remaining
from fewfit.common.messages import Notice


@pytest.fixture
def pool(blobs):
    X, blob = blobs([900, 900, 60], apart=7)
    return X, np.array(["a", "b", "rare"])[blob]


def started(X, y, **settings):
    learner = ActiveLearner(X, find="rare", random_state=0, **settings)
    learner.teach(np.argmax(y == "rare"), "rare")
    return learner


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_from_one_example_it_finds_the_class_and_says_when_few_are_left(pool, form):
    X, y = pool
    learner, seen = started(form(X), y), [np.argmax(y == "rare")]
    assert learner.remaining_ is None
    for _ in range(4):
        rows = learner.query(25)
        learner.teach(rows, y[rows])
        seen.extend(rows)
    assert len(set(seen)) == 101
    assert np.count_nonzero(y[seen] == "rare") >= 57
    assert learner.remaining_ < 25
    assert (
        learner.remaining_.low
        <= 60 - np.count_nonzero(y[seen] == "rare")
        <= learner.remaining_.high
    )


@pytest.mark.parametrize("seed", range(3))
def test_two_odd_examples_do_not_hide_the_rest_of_their_class(seed):
    X = np.random.default_rng(seed).normal(size=(3000, 12))
    y = np.arange(3000) < 32
    X[2:32, 0] += 5
    X[:2, 0], X[:2, 1:4] = -0.5, 1.5
    learner, seen = ActiveLearner(X, find=True, random_state=seed), [0, 1]
    learner.teach(seen, y[seen])
    for _ in range(5):
        rows = learner.query(25)
        learner.teach(rows, y[rows])
        seen.extend(rows)
    assert np.count_nonzero(y[seen]) >= 20


def test_exploring_spreads_over_the_directions_that_are_in_doubt():
    random = np.random.default_rng(0)
    candidates = random.normal(size=(600, 3))
    candidates[:30] = 6 * np.eye(3).repeat(10, axis=0)
    X, y = np.vstack([np.zeros((2, 3)), candidates[300:]]), np.arange(302) < 2
    picks = most_promising(X, y, candidates, 3)
    assert sorted(picks // 10) == [0, 1, 2]


@pytest.mark.parametrize("n_hits", [52, 59])
def test_a_run_of_hits_says_that_many_are_left(blobs, n_hits):
    X, blob = blobs([900, 900, 300], apart=7)
    hits, others = np.flatnonzero(blob == 2)[:n_hits], np.flatnonzero(blob != 2)[n_hits:60]
    learner = ActiveLearner(X, find=True, random_state=0)
    learner.teach([*hits, *others], np.arange(60) < n_hits)
    assert 50 <= learner.remaining_.low <= 300 - n_hits <= (learner.remaining_.high or np.inf)


def test_the_range_holds_for_rankings_of_any_quality():
    random, held = np.random.default_rng(0), []
    for _ in range(60):
        n, slope = random.choice([1_000, 5_000]), random.uniform(1, 6)
        scores = np.sort(random.normal(size=n))[::-1]
        y = random.random(n) < expit(slope * (scores - random.uniform(1, 2.5)))
        is_labelled = (np.arange(n) < 180) | (random.random(n) < 20 / n)
        sample, truth = scores[~is_labelled], np.count_nonzero(y[~is_labelled])
        left = estimate_remaining(scores[is_labelled], y[is_labelled], sample, len(sample))
        if left is not None:
            held.append(left.low <= truth <= (np.inf if left.high is None else left.high))
    assert len(held) >= 30
    assert np.mean(held) >= 0.85


def test_a_few_hits_that_the_ranking_cannot_explain_tell_nothing():
    random = np.random.default_rng(0)
    held_out, sample = random.normal(size=100), random.normal(size=10_000)
    assert estimate_remaining(held_out, np.arange(100) < 5, sample, 10_000) is None


def test_the_count_follows_the_class_and_takes_in_skipped_rows(pool):
    X, y = pool
    learner = ActiveLearner(X, find="a", random_state=0)
    learner.teach(range(200), y[:200])
    left = learner.remaining_
    assert left == pytest.approx(np.count_nonzero(y[200:] == "a"), rel=0.25)
    learner.skip(learner.query(100))
    assert learner.remaining_ == left
    learner.find = "rare"
    assert learner.remaining_ == pytest.approx(np.count_nonzero(y[200:] == "rare"), rel=0.5)
    learner.find = None
    assert learner.remaining_ is None


def test_picks_follow_from_the_seed_and_the_labels_alone(pool):
    X, y = pool
    learner, rebuilt = started(X, y), started(X, y, n_jobs=1)
    rows = learner.query(10)
    learner.teach(rows, y[rows])
    rebuilt.teach(rows[::-1], y[rows[::-1]])
    assert learner.query(10).tolist() == learner.query(10).tolist() == rebuilt.query(10).tolist()


def test_every_open_row_is_picked_once_even_among_copies():
    learner = ActiveLearner(np.ones((12, 2)), find=True, random_state=0)
    learner.teach(0, True)
    learner.skip(1)
    with pytest.warns(UserWarning, match="10 are left"):
        rows = learner.query(20)
    assert sorted(rows) == list(range(2, 12))
    learner.teach(range(12), [True] * 12)
    assert learner.remaining_ == 0


def test_copies_are_asked_and_counted_once(pool):
    def search(X, y):
        learner = ActiveLearner(X, find="rare", random_state=0)
        learner.teach(range(200), y[:200])
        return learner.query(50), learner.remaining_

    X, y = pool
    rows, left = search(np.tile(X, (3, 1)), y)
    assert len(set(rows % len(X)) - set(range(200))) == 50
    assert left == pytest.approx(search(X, y)[1], rel=0.25)


def test_without_an_example_it_says_so_and_picks_as_auto(pool):
    with pytest.warns(Notice, match="No row is labelled 'rare' yet"):
        rows = ActiveLearner(pool[0], find="rare", random_state=0).query(5)
    np.testing.assert_array_equal(rows, ActiveLearner(pool[0], random_state=0).query(5))


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"find": 1, "strategy": "margin"}, [], "no other strategy"),
        ({"find": 1, "estimator": LogisticRegression()}, [], "no estimator"),
        ({"find": [1, 2]}, [], "one class"),
        ({"find": "1"}, [0, 1], "a class such as 0"),
        ({"find": 0.5}, np.arange(9) / 7, "amounts"),
    ],
)
def test_mistakes_are_named(settings, labels, message):
    def run():
        learner = ActiveLearner(np.eye(12), **settings)
        learner.teach(range(len(labels)), labels)
        learner.query(1)

    with pytest.raises(ValueError, match=message):
        run()
