"""The paper's strategies against plain transcriptions of their rules."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fewfit import ActiveLearner
from fewfit.active import farthest


def naive_farthest_first(distances, covered, among, count):
    chosen = list(covered)
    for _ in range(count):
        rows = [row for row in sorted(among) if row not in chosen]
        if (reach := distances[np.ix_(rows, chosen)].min(axis=1)).any():
            chosen.append(rows[reach.argmax()])
    return chosen[len(covered) :]


def naive_minimax(distances, covered, count):
    def left_by(row):
        reach = distances[:, [*chosen, row]].min(axis=1)
        return reach.max(), round(reach.sum(), 9), row

    chosen = list(covered)
    for _ in range(count):
        chosen.append(min(set(range(len(distances))) - set(chosen), key=left_by))
    return chosen[len(covered) :]


def naive_most_uncertain(distances, labels, n_voters, count):
    def certainty(row):
        to_labelled = distances[row, : len(labels)]
        voters = labels[np.argsort(to_labelled, kind="stable")[:n_voters]]
        votes = np.sort(np.bincount(voters, minlength=2))
        by_class = sorted(to_labelled[labels == label].min() for label in set(labels))
        return votes[-1] - votes[-2], -by_class[0] / by_class[1]

    return sorted(range(len(labels), len(distances)), key=certainty)[:count]


def taught(X, strategy, labels, **settings):
    learner = ActiveLearner(X, strategy, scale=False, random_state=0, **settings)
    learner.teach(range(len(labels)), labels)
    return learner


def pool(seed, n):
    random = np.random.default_rng(seed)
    shape = (n, [2, 5, 30][seed % 3])
    return random.normal(size=shape) if seed % 2 else random.integers(5, size=shape).astype(float)


@pytest.mark.parametrize("shortlist", [7, 4096])
@pytest.mark.parametrize("seed", range(6))
def test_farthest_first(seed, shortlist, monkeypatch):
    monkeypatch.setattr(farthest, "_SHORTLIST", shortlist)
    X, n_labelled = pool(seed, 400), [1, 120][seed // 3]
    learner = taught(X, "farthest_first", np.zeros(n_labelled))
    first = learner.query(30)
    learner.skip(first)
    expected = naive_farthest_first(cdist(X, X), range(n_labelled), range(400), 60)
    rows = [*first, *learner.query(30)]
    assert rows[: len(expected)] == expected  # after the last distinct point, rows are random
    assert len(set(rows)) == 60


def test_farthest_first_starts_at_random():
    X = pool(1, 100)
    runs = [
        ActiveLearner(X, "farthest_first", scale=False, random_state=s).query(5) for s in (0, 1)
    ]
    assert runs[0][0] != runs[1][0]
    assert runs[0][1:].tolist() == naive_farthest_first(cdist(X, X), runs[0][:1], range(100), 4)


@pytest.mark.parametrize("seed", range(6))
def test_minimax(seed):
    X, n_labelled = pool(seed, 70), [0, 4][seed // 3]
    learner = taught(X, "minimax", np.zeros(n_labelled))
    assert learner.query(12).tolist() == naive_minimax(cdist(X, X), range(n_labelled), 12)


def test_minimax_refuses_a_large_pool():
    with pytest.raises(ValueError, match=r"up to 20,000 rows.*has 20,001"):
        ActiveLearner(np.zeros((20_001, 1)), "minimax")


@pytest.mark.parametrize("n_voters", [1, 5, 50])
@pytest.mark.parametrize("seed", [1, 3, 5])
def test_margin_and_uncertain_farthest_first(seed, n_voters):
    X, labels = pool(seed, 300), np.random.default_rng(seed).integers(4, size=30)
    distances = cdist(X, X)
    uncertain = naive_most_uncertain(distances, labels, n_voters, 5 * 8)
    assert taught(X, "margin", labels, n_voters=n_voters).query(8).tolist() == uncertain[:8]
    learner = taught(X, "uncertain_farthest_first", labels, n_voters=n_voters)
    assert learner.query(8).tolist() == naive_farthest_first(distances, range(30), uncertain, 8)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_radius_is_the_largest_distance_to_a_covered_row(metric):
    X = pool(1, 900)
    learner = ActiveLearner(X, metric=metric, scale=False)
    assert learner.radius_ == np.inf
    for covered in (1, 10, 200, 205):
        learner.teach(range(covered // 2), np.zeros(covered // 2))
        learner.skip(range(covered))
        assert learner.radius_ == pytest.approx(cdist(X, X[:covered], metric).min(axis=1).max())
