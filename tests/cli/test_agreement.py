"""Every job makes the same features, and the same model, from the same data."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fewfit as library
from fewfit.datasets.fingerprints import row_hashes
from fewfit.labelling.downloads import WRITERS
from fewfit.labelling.opening import open_session
from fewfit.models import AutoModel
from fewfit.workflow import DataOptions, open_data

pytestmark = pytest.mark.filterwarnings("ignore:Left out as IDs")


@pytest.fixture
def orders(fewfit):
    """With a date, an ID and many categories, and a label on 150 of the 600 rows."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(600),
            "price": random.normal(50, 9, 600).round(2),
            "shop": [f"shop {number}" for number in random.zipf(1.3, 600) % 70],
            "day": (np.datetime64("2025-01-01") + random.integers(300, size=600)).astype(str),
        }
    )
    truth = np.where(frame.price + random.normal(0, 5, 600) > 56, "late", "fine")
    frame.assign(label=truth).to_csv("all.csv", index=False)
    frame.assign(label=np.where(frame.index % 4, "", truth)).to_csv("orders.csv", index=False)
    return frame


@pytest.fixture
def fitted(monkeypatch):
    """Collects every model that gets fitted."""
    models, adopt = [], AutoModel._adopt
    monkeypatch.setattr(AutoModel, "_adopt", lambda *args: models.append(args[0]) or adopt(*args))
    return models


def settings(model):
    own = model.get_params()
    return model.method_, model.positive_, *(own[name] for name in ("method", "scoring", "effort"))


def test_fit_train_python_and_the_page_make_one_model(fewfit, orders):
    fewfit("fit", "orders.csv", "-o", "fit")
    expected = library.load("fit")
    for method in ("auto", expected.method_):
        fewfit("train", "orders.csv", "--method", method, "-o", method)
    table = library.read_table("orders.csv")
    python = library.AutoClassifier(random_state=0).fit(table[orders.columns], table.label)
    session = open_session(open_data(Path("orders.csv"), DataOptions()), Path("store"))
    with closing(session):
        pool, known = session.pool, session.known
        download = WRITERS["model"](session, pool.labelled(known), Path())
        guesser = pool.fit(known.in_file, (), len(known.in_file))
    for model in (*map(library.load, ("auto", expected.method_, download)), python, guesser):
        assert_array_equal(model.transform(orders), expected.transform(orders))
        assert_array_equal(model.predict_proba(orders), expected.predict_proba(orders))
        assert_array_equal(model.predict(orders), expected.predict(orders))


def test_pick_measures_distances_in_the_features_of_fit(fewfit, orders, monkeypatch):
    learners, query = [], library.ActiveLearner.query
    monkeypatch.setattr(
        library.ActiveLearner, "query", lambda self, n: learners.append(self) or query(self, n)
    )
    fewfit("fit", "orders.csv", "-o", "fit")
    fewfit("pick", "orders.csv", "-n", 3)
    expected = library.load("fit").transform(orders)
    assert_array_equal(learners[0]._transform.transform(orders), expected)


def test_cv_scores_the_model_that_fit_makes_without_a_fold(fewfit, orders, fitted):
    report = fewfit("cv", "orders.csv", "--folds", 2, "--repeats", 1, "--json").json
    fold, table = fitted[0], library.read_table("orders.csv")
    rows = table.index[table.label.notna()]
    hashes = row_hashes(fold.transform_.encode(table.iloc[rows]).matrix)
    tested = table.iloc[rows[~np.isin(hashes, fold.trained_on_.hashes)]]
    table.drop(tested.index).to_csv("rest.csv", index=False)
    fewfit("fit", "rest.csv", "--ignore", "id", "-o", "fit")
    model = library.load("fit")
    assert (len(tested), settings(fold)) == (75, settings(model))
    assert_array_equal(fold.predict_proba(orders), model.predict_proba(orders))
    assert report["each_fold"][0]["accuracy"] == model.score(tested, tested.label)


def test_simulate_scores_the_model_of_fit_on_its_features(fewfit, orders, fitted):
    fewfit(
        "simulate", "all.csv", "-n", 150, "--batch-size", 150, "--seeds", 1, "--strategy", "random"
    )
    simulated = fitted[-1]
    fewfit("fit", "orders.csv", "-o", "fit")
    model = library.load("fit")
    assert settings(simulated) == settings(model)
    assert_array_equal(simulated.transform(orders), model.transform(orders))


def test_train_gives_the_populations_probabilities_and_a_balanced_decision(fewfit):
    random = np.random.default_rng(0)
    is_rare = random.random(3000) < 0.1
    frame = pd.DataFrame({"x": random.normal(2.0 * is_rare), "label": np.where(is_rare, "a", "b")})
    frame.to_csv("data.csv", index=False)
    fewfit("train", "data.csv", "-o", "model")
    model = library.load("model")
    assert model.predict_proba(frame)[:, 0].mean() == pytest.approx(0.1, abs=0.02)
    is_flagged = model.predict(frame) == "a"
    assert min(is_flagged[is_rare].mean(), 1 - is_flagged[~is_rare].mean()) > 0.75
