import time

import numpy as np
import pandas as pd

from fewfit import load
from fewfit.label_files import store_beside
from fewfit.labelling import views
from fewfit.labelling.actions import ACTIONS
from fewfit.labelling.downloads import WRITERS
from fewfit.labelling.insight import insight
from fewfit.labelling.session import Tab
from fewfit.workflow import DataOptions, open_dataset

TAB = Tab("one")


def with_guesses(sample, guesses):
    pd.read_csv(sample.path).assign(rule=guesses).to_csv(sample.path, index=False)
    return sample.path


def settled_cards(session):
    session.view(TAB)
    while session.is_busy:
        time.sleep(0.005)
    assert session.problem is None
    return views.state(session, TAB)["hand"]


def test_guesses_give_classes_and_a_model_before_any_label_and_follow_a_rename(pets, session_for):
    guesses = np.where(np.arange(300) % 4, pets.truth, np.roll(pets.truth, 1))
    session = session_for(with_guesses(pets, guesses), guesses="rule")
    assert sorted(session.store.classes) == ["cat", "dog", "owl"]
    for card in settled_cards(session):
        assert [name for name, _ in card["item"]["fields"]] == ["rule", "weight", "height"][
            card["spot_check"] :
        ]
        assert card["spot_check"] or card["guess"]["label"] == pets.truth[card["row"]]

    with session.changing(TAB):
        for row in range(20):
            session.store.record(row, pets.truth[row], spot_check=True, tab="", replaces=None)
    ACTIONS["rename-class"](session, TAB, {"name": "owl", "to": "bird"})
    settled_cards(session)
    shown, right = insight(session), np.count_nonzero(guesses[:20] == pets.truth[:20])
    assert f"“rule” were right on {right} of 20 spot checks" in shown["score"]["guesses"]
    assert shown["score"]["figure"] == "100%"
    assert sorted(dict(shown["totals"]["classes"])) == ["bird", "cat", "dog"]
    data = open_dataset(pets.path, [store_beside(pets.path)], DataOptions(guesses="rule"))
    assert data.guesses.read(data.target).classes == ["bird", "cat", "dog"]
    svm = WRITERS["svm"](session, session.pool.labelled(session.known), pets.path.parent)
    assert load(svm).columns_ == ["weight", "height"]


def test_guessed_amounts_make_a_page_of_amounts_and_stand_in_for_a_model(prices, session_for):
    session = session_for(with_guesses(prices, prices.truth), guesses="rule")
    assert session.store.task == "regression"
    card = settled_cards(session)[0]
    assert (card["guess"]["label"], card["guess"]["range"]) == (prices.truth[card["row"]], None)
    with session.changing(TAB):
        for row in range(10):
            session.store.record(row, prices.truth[row], spot_check=row < 4, tab="", replaces=None)
    assert any(card["guess"] and card["guess"]["range"] for card in settled_cards(session))
    assert "rank correlation of 1.00 with 4 spot checks" in insight(session)["score"]["guesses"]
