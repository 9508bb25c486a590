import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fewfit import ActiveLearner, load
from fewfit.common.messages import Notice
from fewfit.label_files import store_beside
from fewfit.label_files.classes import ConflictError
from fewfit.label_files.store import Answer
from fewfit.labelling import views
from fewfit.labelling.actions import ACTIONS
from fewfit.labelling.downloads import WRITERS
from fewfit.labelling.history import history
from fewfit.labelling.insight import insight
from fewfit.labelling.picker import Picker
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.session import FILE_ANSWER, Tab
from fewfit.workflow import DataOptions, open_data, with_labels

TAB = Tab("one")


def settle(session):
    while session.is_busy:
        time.sleep(0.005)


def label_next(session, truth, count, tab=TAB):
    for _ in range(count):
        row = next(iter(session.view(tab).queue))
        session.answer(tab, row, truth[row])
    return session.view(tab)


def test_spot_checks_reach_neither_scored_models_nor_the_learner(pets, session_for, monkeypatch):
    seen = set()
    fit, teach = EncodedPool.fit, ActiveLearner.teach
    monkeypatch.setattr(EncodedPool, "fit", lambda *args: seen.update(dict(args[2])) or fit(*args))
    monkeypatch.setattr(ActiveLearner, "teach", lambda *args: seen.update(args[1]) or teach(*args))
    session = session_for(pets.path)
    answers = label_next(session, pets.truth, 40).known.answers
    settle(session)
    checks = {answer.row for answer in answers if answer.spot_check}
    assert len(checks) == 8
    assert seen >= {answer.row for answer in answers} - checks
    assert not seen & checks

    assert session.problem is None
    last = session.trainer.assessment.score.curve[-1]
    assert (last.labels, last.score) == (32, 1)
    assert last.low < 0.7


def test_the_score_falls_when_spot_checks_contradict_the_model(pets, session_for):
    session = session_for(pets.path)
    for answer in label_next(session, pets.truth, 20).known.answers:
        if answer.spot_check:
            session.answer(TAB, answer.row, "fish", replaces=answer.id)
    session.view(TAB)
    settle(session)
    assert {point.score for point in session.trainer.assessment.score.curve} == {0}


def test_the_counts_and_the_mean_come_from_spot_checks_that_stand_for_all_rows(
    pets, prices, session_for, monkeypatch
):
    monkeypatch.setattr("fewfit.labelling.pool._SAMPLE_ROWS", 200)
    whole = pd.read_csv(pets.path)
    for task, truth in ("classification", pets.truth), ("regression", prices.truth):
        whole[:200].to_csv(path := pets.path.with_stem(task), index=False)
        session = session_for(path, task=task)
        with session.store.writing():
            for row in range(50):
                session.store.record(row, truth[row], spot_check=row < 24, tab="", replaces=None)
        session.close()

        whole.to_csv(path, index=False)
        settle(session := session_for(path, task=task))
        shown = insight(session)
        assert "does not stand for them yet. That takes about 8 more" in shown["score"]["advice"]
        assert shown["totals"] is None
        checks = label_next(session, truth, 16).known.checks
        assert (len(checks), sum(row >= 200 for row in checks)) == (24, 8)
        settle(session)
        assert (session.problem, bool(insight(session)["totals"])) == (None, True)
        for name, _, low, high in session.trainer.assessment.totals:
            true = np.mean(np.float64(truth)) if task == "regression" else truth.count(name)
            assert true / 3 < low < true < high < 2 * true


def test_outliers_do_not_squeeze_the_map(pets, session_for):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2))).add_prefix("x")
    frame[:15] *= 300
    frame.to_csv(pets.path, index=False)
    low, high = np.quantile(session_for(pets.path).map.sample_places, [0.1, 0.9], axis=0)
    assert min(high - low) > 0.4


def test_copies_are_asked_last_and_count_once_in_the_score(pets, session_for):
    pd.concat([pd.read_csv(pets.path)[:30]] * 3).to_csv(pets.path, index=False)
    session = session_for(pets.path)
    rows = [a.row for a in label_next(session, pets.truth[:30] * 3, 90).known.answers]
    assert sorted(row % 30 for row in rows[:30]) == list(range(30))
    examples, checks = session.pool.split(session.known)
    assert len(checks) == 6
    assert {row % 30 for row, _ in examples} == set(range(30)) - {row % 30 for row in checks}

    answers = {row: Answer(row, row, "cat", True, "") for row in (0, 30, 60, 1)}
    assert list(session.pool.split(replace(session.known, latest=answers))[1]) == [0, 1]


def test_answers_go_on_while_selection_and_training_are_stuck(pets, session_for, monkeypatch):
    session, release = session_for(pets.path), threading.Event()
    fit, pick = EncodedPool.fit, Picker.pick
    monkeypatch.setattr(EncodedPool, "fit", lambda *args: release.wait() and fit(*args))
    monkeypatch.setattr(Picker, "pick", lambda *args: release.wait() and pick(*args))
    assert len(label_next(session, pets.truth, 50).known.answers) == 50
    assert session.is_busy
    release.set()


def test_guesses_are_right_and_withheld_from_spot_checks(pets, session_for):
    session = session_for(pets.path)
    label_next(session, pets.truth, 20)
    settle(session)
    queue = views.state(session, TAB)["hand"]
    assert {card["spot_check"] for card in queue} == {True, False}
    for card in queue:
        guess = card["guess"] and card["guess"]["label"]
        assert guess == (None if card["spot_check"] else pets.truth[card["row"]])


def test_undo_takes_back_only_the_tabs_own_answer(pets, session_for):
    session, other = session_for(pets.path), Tab("two")
    mine = label_next(session, pets.truth, 5).known.answers[-1]
    assert session.view(other).undoable is None
    label_next(session, pets.truth, 2, other)
    session.undo(TAB, session.view(TAB).undoable)
    view = session.view(TAB)
    assert next(iter(view.queue.items())) == (mine.row, True)
    assert len(view.known.answers) == 6


def test_the_learner_forgets_an_undone_label(pets, session_for):
    session = session_for(pets.path)

    def known(*labels):
        answers = {row: Answer(row + 1, row, label, False, "") for row, label in enumerate(labels)}
        return replace(session.known, latest=answers)

    picker = Picker(session.pool)
    picker.pick(3, known("cat", "dog", "oops"), [])
    fresh = Picker(session.pool).pick(3, known("cat", "dog"), [])
    assert picker.pick(3, known("cat", "dog"), []) == fresh


def test_labels_in_the_data_are_learnt_from_and_not_asked_again(pets, session_for):
    frame = pd.read_csv(pets.path).assign(label=[*pets.truth[:290], *[None] * 10])
    frame.to_csv(pets.path, index=False)
    session = session_for(pets.path)
    view = label_next(session, pets.truth, 10)
    assert (sorted(a.row for a in view.known.answers), view.queue) == (list(range(290, 300)), {})
    settle(session)
    assert session.trainer.assessment.score.curve[1][:2] == (290, 1)
    with pytest.raises(ValueError, match="in the data itself"):
        session.answer(TAB, 0, "dog")


@pytest.mark.parametrize("text", ["x\n1\n2\n", "x,y\n1,2\n1,2\n3,4\n"])
def test_a_tiny_pool_is_labelled_to_the_end(tmp_path, session_for, text):
    (path := tmp_path / "tiny.csv").write_text(text.replace("1", "1.5"))
    session = session_for(path)
    assert label_next(session, "aba", session.pool.n_rows).queue == {}
    settle(session)
    assert session.problem is None
    assert len(insight(session)["map"]["labelled"]) == session.pool.n_rows


def trained(data, *more):
    source = open_data(data, DataOptions())
    return with_labels(source, [store_beside(data), *more], task=None)


def test_classes_that_look_like_amounts_always_open(pets, session_for, tmp_path):
    session = session_for(pets.path)
    names = [f"{value / 2}" for value in range(3, 11)]
    for row, name in enumerate(names):
        session.answer(TAB, row, name)
    session.close()
    session = session_for(pets.path)
    path = WRITERS["model"](session, session.pool.labelled(session.known), tmp_path)
    assert load(path).classes_.tolist() == trained(pets.path).target.classes == names


def test_the_commands_see_the_files_labels_as_renamed_and_corrected(pets, session_for):
    labels = ["kat", "cat", "dog", "dog", *[None] * 296]
    pd.read_csv(pets.path).assign(label=labels).to_csv(pets.path, index=False)
    session = session_for(pets.path)
    merge = ACTIONS["rename-class"](session, TAB, {"name": "kat", "to": "cat"})
    correction = session.answer(TAB, 3, "owl", replaces=FILE_ANSWER)
    assert session.known.counts == {"cat": 2, "dog": 1, "owl": 1}
    data = trained(pets.path)
    assert [data.target.classes[code] for code in data.target.y[:4]] == ["cat", "cat", "dog", "owl"]
    listed = history(session, "all", 9)["answers"]
    assert [(e["row"], e["in_file"]) for e in listed] == [
        (3, False),
        (0, True),
        (1, True),
        (2, True),
    ]
    assert session_for(pets.path).store.classes == ["cat", "dog", "owl"]

    session.undo(TAB, correction.id)
    ACTIONS["undo-rename"](session, TAB, merge.undo)
    assert session.known.counts == {"kat": 1, "cat": 1, "dog": 2}


def test_the_page_and_the_commands_agree_on_a_label_that_was_edited_since(pets, session_for):
    frame = pd.read_csv(pets.path).assign(label=["cat", "dog", *[None] * 298])
    frame.to_csv(pets.path, index=False)
    session_for(pets.path).answer(TAB, 0, "dog", replaces=FILE_ANSWER)
    frame.replace("cat", "owl").to_csv(pets.path, index=False)
    with pytest.warns(Notice) as notices:
        session = session_for(pets.path, accept_changes=True)
    assert "Labels disagree on 1 row" in str(notices[-1].message)
    with pytest.warns(Notice, match="disagree"):
        expected = trained(pets.path).written_labels()
    assert session.pool.labelled(session.known).written_labels() == expected == {0: "dog", 1: "dog"}


@pytest.mark.parametrize("is_reused", [True, False])
def test_appended_rows_take_the_class_that_now_has_their_labels_name(pets, session_for, is_reused):
    frame = pd.read_csv(pets.path).assign(label=["bad", "good", *[None] * 297, "bad"])
    frame[:299].to_csv(pets.path, index=False)
    session = session_for(pets.path)
    ACTIONS["rename-class"](session, TAB, {"name": "bad", "to": "late"})
    session.answer(TAB, 2, "bad" if is_reused else "good")
    session.close()
    frame.to_csv(pets.path, index=False)
    for _ in range(2):  # before the page has seen the new row, and after
        labels = trained(pets.path).written_labels()
        assert (labels[0], labels[299]) == ("late", "bad" if is_reused else "late")
        assert session_for(pets.path).known.in_file[299] == labels[299]


def test_labels_follow_pictures_that_are_moved_or_renamed(tmp_path, session_for):
    (folder := tmp_path / "photos" / "sorted").mkdir(parents=True)
    np.save(vectors := tmp_path / "vectors.npy", np.eye(4))
    for name, shade in zip("abcd", (0, 50, 100, 100), strict=True):
        Image.new("L", (9, 9), shade).save(folder.parent / f"{name}.png")
    session = session_for(folder.parent, vectors=vectors)
    for row, label in enumerate(["black", "dark", "grey", "grey"]):
        session.answer(TAB, row, label)
    session.close()
    for old, new in ("a", "z"), ("c", "c"), ("d", "d"):
        (folder.parent / f"{old}.png").rename(folder / f"{new}.png")
    answers = session_for(folder.parent, vectors=vectors).store.answers
    assert [answers[row].label for row in range(4)] == ["dark", "grey", "grey", "black"]


def test_another_tabs_answer_is_never_undone(pets, session_for):
    session, other = session_for(pets.path), Tab("two")
    mine = session.answer(TAB, 0, "cat")
    theirs = session.answer(other, 0, "dog", replaces=mine.id)
    for answer in mine, theirs:
        with pytest.raises(ConflictError, match="another tab’s answer"):
            session.undo(TAB, answer.id)
    assert session.store.answers == {0: theirs}


def test_finding_asks_for_the_class_and_counts_what_is_left(pets, session_for):
    session = session_for(pets.path)
    label_next(session, pets.truth, 30)
    session.find(TAB, "owl")
    for _ in range(20):
        settle(session)
        label_next(session, pets.truth, 1)
    answers = session.known.answers[-18:]
    assert sum(answer.label == "owl" for answer in answers) >= 15  # a few are random probes
    assert not any(answer.spot_check for answer in answers)
    low, high = session.picker.left(session.known)
    left = pets.truth.count("owl") - session.known.counts["owl"]
    assert low <= left <= high
    assert insight(session)["score"]["tag"] == f"{low} to {high} left"
    assert session_for(pets.path).known.find == "owl"


@pytest.mark.parametrize("name", ["kunden.2024.v2.csv", "kunden.2024.v2.csv.gz"])
def test_a_download_keeps_the_datas_whole_name(pets, session_for, tmp_path, name):
    pd.read_csv(pets.path).to_csv(tmp_path / name, index=False)
    session = session_for(tmp_path / name)
    path = WRITERS["labels"](session, session.pool.labelled(session.known), tmp_path)
    assert path.name == "kunden.2024.v2-labels.csv"
