import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from fewfit import ActiveLearner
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
