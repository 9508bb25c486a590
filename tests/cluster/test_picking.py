import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from fewfit import ActiveLearner


@pytest.fixture
def both(spread):
    """A learner on one machine, and its twin on the cluster."""
    return lambda X, **options: [
        ActiveLearner(pool, random_state=0, **options) for pool in (X, spread(X))
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "farthest_first"},
        {"strategy": "farthest_first", "metric": "cosine"},
        {"strategy": "uncertain_farthest_first"},
        {"strategy": "margin", "estimator": LogisticRegression()},
        {"strategy": "random"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_picks_are_those_of_one_machine(options, rings, spread, both):
    X, y = rings(30_000)
    here, there = both(X, **options)
    for size in (30, 10, 10):
        rows = here.query(size)
        assert there.query(size).tolist() == rows.tolist()
        for learner in (here, there):
            learner.teach(rows[2:], y[rows[2:]])
            learner.skip(rows[:2])
            if size == 10:
                learner.teach(learner._state.covered[5], 2)
    assert there.radius_ == here.radius_
    assert np.array_equal(there.predict(spread(X)).compute(), here.predict(X))


def test_farthest_first_stays_exact_among_ties_and_copies(monkeypatch, both):
    monkeypatch.setattr("fewfit.active.distributed._FARTHEST_ROWS", 1)
    X = np.random.default_rng(0).integers(0, 3, (200, 3)).astype(float)
    here, there = both(X, strategy="farthest_first", scale=False)
    assert there.query(40).tolist() == here.query(40).tolist()
    assert there.query(5).tolist() == here.query(5).tolist()


def test_the_most_uncertain_rows_survive_being_cut_down_on_the_way(monkeypatch, rings, both):
    monkeypatch.setattr("fewfit.active.distributed.SUBSAMPLE_ROWS", 10)
    X, y = rings(2000)
    here, there = both(X, strategy="margin")
    for learner in (here, there):
        learner.teach(np.arange(0, 2000, 40), y[::40])
    assert there.query(20).tolist() == here.query(20).tolist()


@pytest.mark.parametrize("options", [{}, {"strategy": "margin"}, {"find": 1}], ids=str)
def test_copies_in_other_partitions_are_asked_last(rings, spread, options):
    X, y = rings(60)
    learner = ActiveLearner(spread(np.tile(X, (4, 1))), random_state=0, **options)
    learner.teach(range(30), y[:30])
    rows = learner.query(35)
    assert sorted(rows[:30] % 60) == list(range(30, 60))
    assert len({*rows, *range(30)}) == 65


def test_coverage_is_as_accurate_and_keeps_its_state_on_the_workers(client, rings, both):
    (X, y), (X_test, y_test) = rings(80_000), rings(20_000, seed=1)
    scores = []
    for learner in both(X, strategy="coverage"):
        for _ in range(4):
            rows = learner.query(100)
            learner.teach(rows, y[rows])
        assert len(learner._state.covered) == 400
        scores.append(np.mean(learner.predict(X_test) == y_test))
    assert scores[1] > scores[0] - 0.02
    kept = [memory for (memory,) in client.gather(learner._state._kept.futures)]
    assert [set(memory) for memory in kept] == [{"nearest_covered", "_nearest_classes"}] * 4
    assert max(memory["nearest_covered"].seen.max() for memory in kept) == 300


def test_coverage_finds_a_distinct_row_that_its_subsample_lacks(monkeypatch, spread):
    monkeypatch.setattr("fewfit.active.distributed.SUBSAMPLE_ROWS", 8)
    X = np.zeros((4000, 2))
    X[1234] = 1
    rows = ActiveLearner(spread(X), random_state=0).query(3)
    assert 1234 in rows[:2]
    assert len(set(rows)) == 3


def test_coverage_measures_only_its_subsample_and_what_it_kept_changes_no_pick(
    client, monkeypatch, rings, spread
):
    monkeypatch.setattr("fewfit.active.distributed.SUBSAMPLE_ROWS", 500)
    X, y = rings(4000)
    warm, cold = (ActiveLearner(spread(X), "coverage", random_state=0) for _ in range(2))
    for _ in range(3):
        rows = warm.query(30)
        for learner in (warm, cold):
            learner.teach(rows, y[rows])
    assert warm.query(30).tolist() == cold.query(30).tolist()
    measured = sum(
        len(memory["nearest_covered"].places)
        for (memory,) in client.gather(warm._state._kept.futures)
    )
    assert 500 <= measured < 510


@pytest.mark.parametrize("kind", ["class", "amount"])
def test_auto_learns_as_well_as_on_one_machine(kind, rings, spread, both):
    X, y = rings(3000)
    y = y if kind == "class" else np.hypot(X[:, 0], X[:, 1])
    errors = []
    for learner, form in zip(both(X), (np.asarray, spread), strict=True):
        for _ in range(2):
            rows = learner.query(40)
            learner.teach(rows, y[rows])
        assert len(learner._state.covered) == 80
        errors.append(np.abs(np.asarray(learner.predict(form(X))) - y).mean())
    assert errors[1] < errors[0] + 0.1 * np.std(y)


def test_find_ranks_the_rows_beyond_the_subsample(monkeypatch, spread):
    monkeypatch.setattr("fewfit.active.distributed.SUBSAMPLE_ROWS", 500)
    X = np.random.default_rng(0).normal(size=(4000, 2))
    y = np.arange(4000) % 100 == 0
    X[y] += 8
    learner = ActiveLearner(spread(X), find=True, random_state=0)
    learner.teach(range(101), y[:101])
    exploring = learner.query(30)
    assert len(set(exploring) - set(range(101))) == 30
    monkeypatch.setattr("fewfit.active.finding._HALF_EXPLORING", 1e-9)
    rows = learner.query(30)
    assert len(set(rows) - set(range(101))) == 30
    assert y[rows[:27]].all()
    assert exploring[:10].tolist() == rows[:10].tolist()
    learner.teach(range(1000), y[:1000])
    assert 10 < learner.remaining_ < 120
    assert learner.remaining_.low <= 30 <= learner.remaining_.high
