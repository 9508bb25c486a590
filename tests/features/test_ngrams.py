"""Short texts are used by default, and IDs are not."""

import hashlib
import uuid

import numpy as np
import pandas as pd
import pytest

from fewfit import AutoRegressor, load, save
from fewfit.common.messages import InputError, Notice, collecting_notices
from fewfit.features import encode

pytestmark = pytest.mark.filterwarnings("error")
LEVELS = {"Junior": 0, "Jr.": 0, "Senior": 2, "Sr.": 2, "Principal": 4, "": 1}
JOBS = {"Engineer": 3, "engineering manager": 5, "Artist": 1, "Tester": 0, "Producer": 2}


def words(random, n):
    return ["".join(random.choice([*"abcdefghiklmnoprstu"], 6)) for _ in range(n)]


def salaries(n, n_teams=300):
    random = np.random.default_rng(0)
    levels, jobs = random.choice(list(LEVELS), n), random.choice(list(JOBS), n)
    teams = random.choice(words(random, n_teams), n)
    titles = [" ".join(parts) for parts in zip(levels, jobs, teams, strict=True)]
    pay = [LEVELS[level] + JOBS[job] for level, job in zip(levels, jobs, strict=True)]
    return pd.DataFrame({"title": titles, "x": random.normal(size=n)}), np.array(pay, float)


def kinds(frame):
    return {use.name: use.kind for use in encode(frame).transform.columns_}


@pytest.mark.parametrize("columns", [["title"], ["x", "title"]])
def test_titles_that_were_never_seen_are_predicted_and_the_model_is_saved(columns, tmp_path):
    frame, pay = salaries(400)
    model = AutoRegressor(random_state=0).fit(frame[columns][:300], pay[:300])
    assert model.score(frame[300:], pay[300:]) > 0.9
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(frame), model.predict(frame))
    assert (tmp_path / "model").stat().st_size < 1e6
    with pytest.raises(InputError, match="needs 'title'"):
        model.predict(frame[["x"]])


def test_categories_that_are_often_new_get_ngrams_too():
    features = encode(salaries(600, n_teams=10)[0])
    title, _ = features.transform.columns_
    assert (title.kind, title.n_features) == ("short text", features.matrix.shape[1] - 1)
    assert kinds(salaries(600, n_teams=1)[0])["title"] == "category"


def test_a_text_has_the_same_features_alone_and_in_any_order_of_rows():
    frame = salaries(200)[0][["title"]]
    frame.loc[:3, "title"] = [None, "N/A", "?!", "senior artist " * 500]
    features = encode(frame)
    X, transform = features.matrix, features.transform
    assert not X[:3].any()
    np.testing.assert_allclose(np.linalg.norm(X[3:], axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(encode(frame[::-1]).matrix, X[::-1])
    for rows in ([0], [2], [3], [9], [7, 1, 7], []):
        np.testing.assert_array_equal(transform.encode(frame.iloc[rows]).matrix, X[rows])
    with pytest.warns(Notice, match="no 'title'"):
        np.testing.assert_array_equal(transform.encode({"x": 1}).matrix, X[:1])


@pytest.mark.parametrize(
    ("spell", "kind"),
    [
        (lambda n: str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))), "left out"),
        (lambda n: hashlib.sha1(bytes(n)).hexdigest(), "left out"),
        (lambda n: f"{('INV', 'ORD', 'RET')[n % 3]}-2024-{n:05}", "left out"),
        (lambda n: f"customer number {n}", "left out"),
        (lambda n: words(np.random.default_rng(n), 1)[0], "left out"),
        (lambda n: "高中初"[n % 3] + "级" + chr(0x4E00 + n) + "工程师", "short text"),
    ],
)
def test_what_counts_as_words(spell, kind):
    frame = pd.DataFrame({"cell": list(map(spell, range(200))), "x": [0, 1] * 100})
    with collecting_notices() as notices:
        assert kinds(frame)["cell"] == kind
    assert len(notices) == (kind == "left out")


def test_words_of_noise_cost_next_to_nothing():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(800, 4)), columns=[*"abcd"])
    y = np.sin(frame.a) + frame.b * frame.c + random.normal(0, 0.2, 800)
    notes = list(map(" ".join, random.choice(words(random, 200), (800, 3))))
    without, beside = (
        AutoRegressor(random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:])
        for X in (frame, frame.assign(note=notes))
    )
    assert beside > without - 0.02 > 0.8


def test_before_any_label_a_text_does_not_outweigh_a_table():
    frame = salaries(300)[0].join(pd.DataFrame(np.random.default_rng(1).normal(size=(300, 5))))
    transform = encode(frame).transform
    variances = np.bincount(transform.feature_columns, transform.transform(frame).var(axis=0))
    assert 1 < variances[0] < variances[1:].sum()
