import threading

import pandas as pd
import pytest

from fewfit.labelling import views
from fewfit.labelling.picker import Picker
from fewfit.labelling.pool import ItemPool
from fewfit.labelling.session import Tab

TAB = Tab("one")


def label_next(session, truth, count, tab=TAB):
    for _ in range(count):
        row = next(iter(session.view(tab).queue))
        session.answer(tab, row, truth[row])
    return session.view(tab)


def test_spot_checks_reach_neither_scored_models_nor_the_learner(pets, session_for, monkeypatch):
    seen = set()
    fit, pick = ItemPool.fit, Picker.pick
    monkeypatch.setattr(ItemPool, "fit", lambda self, ex: seen.update(dict(ex)) or fit(self, ex))
    monkeypatch.setattr(
        Picker, "pick", lambda self, n, ys, rows: seen.update(ys, rows) or pick(self, n, ys, rows)
    )
    session = session_for(pets.path)
    answers = label_next(session, pets.truth, 40).answers
    session.settle()
    checks = {answer.row for answer in answers if answer.spot_check}
    assert len(checks) == 8
    assert seen >= {answer.row for answer in answers} - checks
    assert not seen & checks

    assert session.problem is None
    last = session.assessment.curve[-1]
    assert (last.labels, last.accuracy) == (32, 1)
    assert last.low < 0.7


def test_the_score_falls_when_spot_checks_contradict_the_model(pets, session_for):
    session = session_for(pets.path)
    for answer in label_next(session, pets.truth, 20).answers:
        if answer.spot_check:
            session.answer(TAB, answer.row, "fish", replaces=answer.id)
    session.view(TAB)
    session.settle()
    assert {point.accuracy for point in session.assessment.curve} == {0}


def test_answers_go_on_while_selection_and_training_are_stuck(pets, session_for, monkeypatch):
    session, release = session_for(pets.path), threading.Event()
    fit, pick = ItemPool.fit, Picker.pick
    monkeypatch.setattr(ItemPool, "fit", lambda *args: release.wait() and fit(*args))
    monkeypatch.setattr(Picker, "pick", lambda *args: release.wait() and pick(*args))
    assert len(label_next(session, pets.truth, 50).answers) == 50
    assert session.is_busy
    release.set()


def test_guesses_are_right_and_withheld_from_spot_checks(pets, session_for):
    session = session_for(pets.path)
    label_next(session, pets.truth, 20)
    session.settle()
    queue = views.state(session, TAB)["hand"]
    assert {card["spot_check"] for card in queue} == {True, False}
    for card in queue:
        guess = card["guess"] and card["guess"]["label"]
        assert guess == (None if card["spot_check"] else pets.truth[card["row"]])


def test_undo_takes_back_only_the_tabs_own_answer(pets, session_for):
    session, other = session_for(pets.path), Tab("two")
    mine = label_next(session, pets.truth, 5).answers[-1]
    assert session.view(other).undoable is None
    label_next(session, pets.truth, 2, other)
    session.undo(TAB, session.view(TAB).undoable)
    view = session.view(TAB)
    assert next(iter(view.queue.items())) == (mine.row, True)
    assert len(view.answers) == 6


def test_the_learner_forgets_an_undone_label(pets, session_for):
    features = session_for(pets.path).pool.features
    picker = Picker(features, {}, seed=0)
    picker.pick(3, {0: "cat", 1: "dog", 2: "oops"}, [])
    fresh = Picker(features, {}, seed=0).pick(3, {0: "cat", 1: "dog"}, [])
    assert picker.pick(3, {0: "cat", 1: "dog"}, []) == fresh


def test_labels_in_the_data_are_learnt_from_and_not_asked_again(pets, session_for):
    frame = pd.read_csv(pets.path).assign(label=[*pets.truth[:290], *[None] * 10])
    frame.to_csv(pets.path, index=False)
    session = session_for(pets.path)
    view = label_next(session, pets.truth, 10)
    assert (sorted(a.row for a in view.answers), view.queue) == (list(range(290, 300)), {})
    session.settle()
    assert session.assessment.curve[0][:2] == (290, 1)
    with pytest.raises(ValueError, match="in the data itself"):
        session.answer(TAB, 0, "dog")


def test_data_with_nothing_to_label_is_refused(pets, session_for):
    pd.read_csv(pets.path).assign(label=pets.truth).to_csv(pets.path, index=False)
    with pytest.raises(ValueError, match="--target a new name"):
        session_for(pets.path)


@pytest.mark.parametrize("text", ["x\n1\n2\n", "x,y\n1,2\n1,2\n3,4\n"])
def test_a_tiny_pool_is_labelled_to_the_end(tmp_path, session_for, text):
    (path := tmp_path / "tiny.csv").write_text(text.replace("1", "1.5"))
    session = session_for(path)
    assert label_next(session, "aba", session.pool.n_rows).queue == {}
    session.settle()
    assert session.problem is None
    assert len(views.assessment(session)["map"]["labelled"]) == session.pool.n_rows
