import numpy as np

from fewfit.label_files.store import Answer
from fewfit.labelling import assigner as assigning
from fewfit.labelling.assigner import QUEUE_LENGTH, Assigner

NO_ROWS = np.arange(0)


def fill(assigner, tab, answers, claimed=()):
    assigner.queue(tab, claimed)
    return dict(assigner.fill(tab, answers))


def answer_all(assigner, tabs, limit=10_000):
    answers = {}
    while len(answers) < limit:
        tab = tabs[len(answers) % len(tabs)]
        if not (queue := fill(assigner, tab, answers)):
            break
        row, check = next(iter(queue.items()))
        answers[row] = Answer(len(answers) + 1, row, "x", check, tab)
    return answers


def test_every_free_row_is_assigned_and_a_fifth_are_spot_checks():
    assigner = Assigner(np.arange(110), in_file=np.arange(100, 110), seed=0)
    assigner.picks.extend(range(0, 110, 3))
    answers = answer_all(assigner, ["a", "b"])
    assert sorted(answers) == list(range(100))
    assert sum(answer.spot_check for answer in answers.values()) == 20


def test_spot_checks_owe_nothing_to_the_picks():
    def checks(picks):
        assigner = Assigner(np.arange(1_000_000), NO_ROWS, seed=0)
        assigner.picks.extend(picks)
        return [row for row, answer in answer_all(assigner, ["a"], 50).items() if answer.spot_check]

    assert checks(range(100)) == checks(range(500, 600))


def test_two_tabs_hold_different_rows():
    assigner = Assigner(np.arange(100), NO_ROWS, seed=0)
    assigner.picks.extend(range(20))
    first, second = fill(assigner, "a", {}), fill(assigner, "b", {})
    assert len(first | second) == 2 * QUEUE_LENGTH
    assert fill(assigner, "a", {}) == first


def test_a_queue_is_assigned_even_when_the_learner_has_picked_nothing():
    assert len(fill(Assigner(np.arange(100), NO_ROWS, seed=0), "a", {})) > 1


def test_a_tab_keeps_its_queue_through_a_restart():
    queue = fill(
        Assigner(np.arange(100), NO_ROWS, seed=0), "a", {}, claimed=[(7, True), (8, False)]
    )
    assert list(queue.items())[:2] == [(7, True), (8, False)]


def test_the_rows_of_an_idle_tab_are_assigned_again(monkeypatch):
    assigner = Assigner(np.arange(100), NO_ROWS, seed=0)
    assigner.picks.extend(range(5))
    abandoned = fill(assigner, "a", {})
    monkeypatch.setattr(assigning, "_IDLE_SECONDS", 0)
    assert fill(assigner, "b", {}).keys() == abandoned.keys()


def test_the_last_rows_are_not_stuck_with_a_closed_tab():
    assigner = Assigner(np.arange(9), NO_ROWS, seed=0)
    fill(assigner, "closed", {})
    assert len(answer_all(assigner, ["open"])) == 9


def test_saved_queues_keep_their_rows_from_a_tab_that_returns_first():
    before = Assigner(np.arange(100), NO_ROWS, seed=0)
    held = fill(before, "slow", {})
    after = Assigner(np.arange(100), NO_ROWS, seed=0, queues=before.queues)
    assert not held.keys() & answer_all(after, ["quick"], 50).keys()
    assert fill(after, "slow", {}) == held


def test_copies_come_last_and_are_no_spot_checks():
    assigner = Assigner(np.arange(90) % 30, in_file=np.array([31]), seed=0)
    assigner.picks.extend(range(0, 90, 2))
    answers = list(answer_all(assigner, ["a"]).values())
    assert sorted(answer.row % 30 for answer in answers[:29]) == [0, *range(2, 30)]
    assert len(answers) == 89
    assert not any(answer.spot_check for answer in answers[29:])
