import numpy as np
import pandas as pd
import pytest

from fewfit.common.messages import InputError, collecting_notices
from fewfit.datasets import Folds, dataset_of
from fewfit.datasets.ranks import with_units
from fewfit.features import ColumnChoices


def trained(guesses, labels, task="classification", positive=None):
    """Each row's guess as training reads it, the classes, and the notices."""
    y = [*labels, *[None] * (len(guesses) - len(labels))]
    with collecting_notices() as notices:
        data = dataset_of(np.zeros((len(y), 1)), y, task, guesses=guesses).for_training(positive)
    read = data.guesses.read(data.target)
    values = dict(zip(read.rows, read.values(read.rows).tolist(), strict=True))
    return [values.get(row) for row in range(len(y))], data.target.classes_.tolist(), notices


@pytest.mark.parametrize(
    ("guesses", "labels", "expected"),
    [
        (["Lost card.", ' "lost_card"', "**FEES**"], ["lost_card", "fees"], [0, 0, 1]),
        ([True, True, False], ["yes", "no"], [0, 0, 1]),
        (["yes", "Yes", "no"], [True, False], [0, 0, 1]),
        ([3.0, 7.0, 7.0], [3, 7], [0, 1, 1]),
        (["None", "some", "None"], ["None", "some"], [0, 1, 0]),
    ],
)
def test_a_guess_counts_as_the_class_that_it_spells(guesses, labels, expected):
    assert trained(guesses, labels) == ([labels[at] for at in expected], sorted(labels), [])


def test_gaps_and_stray_names_count_as_empty_and_are_announced():
    guesses = ["a", "b"] * 100 + [None, "", "n/a", "n/a", "I cannot tell", "I cannot tell"]
    read, classes, (gaps, strays) = trained(guesses, "ab")
    assert read[200:] == [None] * 6
    assert classes == ["a", "b"]
    assert "empty in 2 rows" in gaps
    assert "4 rows ('n/a', 'I cannot tell')" in strays


def test_a_common_name_is_a_class_until_labels_refute_it():
    guesses = [1, 2, 3] * 20
    _, classes, (notice,) = trained(guesses, [1, 2, 2])
    assert classes == [1, 2, 3]
    assert "no label has yet ('3')" in notice
    read, classes, (notice,) = trained(guesses, [1, 2, 2] * 5)
    assert classes == [1, 2]
    assert read[:3] == [1, 2, None]
    assert "20 rows ('3')" in notice


def test_without_labels_the_guesses_give_the_classes_their_type():
    assert trained([False] * 500 + [True] * 2, [])[1:] == ([False, True], [])


def test_a_word_for_a_gap_is_a_class_only_for_want_of_another():
    assert trained(["none", "none", "fraud"] * 5, [])[1] == ["fraud", "none"]
    assert trained(["none", "none", "fraud", "fair"] * 5, [])[1] == ["fair", "fraud"]


def test_positive_merges_the_other_guesses_too():
    read, classes, _ = trained(list("abc") * 5, "ab", positive="c")
    assert classes == ["c", "not c"]
    assert read[:3] == ["not c", "not c", "c"]


def test_guessed_amounts_that_are_no_numbers_are_announced():
    read, _, (notice,) = trained(["1.5", "2", "about ten", "4"], [1.0, 2.0], "regression")
    assert read == [1.5, 2, None, 4]
    assert "no number in 1 row ('about ten')" in notice


@pytest.mark.parametrize(
    ("guesses", "labels", "task", "message"),
    [
        (["x", "y"] * 5, "ab", "classification", r"\('x', 'y'\) name no class \('a', 'b'\)"),
        (["x"] * 10, "ab", "classification", "or label a row of a class that they name"),
        ([None] * 4, "ab", "classification", "all empty"),
        (["a"] * 4, [], "classification", "every guess is 'a'"),
        (["x", "y"] * 5, [1.5, 2.5], "regression", "name no amount"),
        ([1.0, 2.0, 3.0], [1.5], "regression", "at least two true labels"),
    ],
)
def test_guesses_of_no_use_are_refused(guesses, labels, task, message):
    with pytest.raises(InputError, match=message):
        trained(guesses, labels, task)


def test_agreement_counts_the_rows_that_have_both():
    X = np.zeros((6, 1))
    data = dataset_of(X, [*"aabba", None], "classification", guesses=[*"abbb", None, "a"])
    assert data.guesses.agreement(data.target) == (4, 0.75, 0.5)


def test_folds_of_few_labels_share_the_guesses_of_all_other_rows():
    X, y = np.arange(200.0)[:, None], np.arange(200) % 2
    data = dataset_of(X, np.where(X[:, 0] < 10, y, np.nan), "classification", guesses=y)
    (first, _), (second, _) = data.encoded(ColumnChoices()).split(Folds(2))
    assert first.guesses is second.guesses
    assert np.flatnonzero(~first.guesses.is_usable).tolist() == list(range(10))


@pytest.mark.parametrize("encoded", [True, False])
@pytest.mark.parametrize("by", ["copies", "groups", "order"])
def test_no_fold_learns_a_guess_of_what_it_tests(by, encoded):
    """Rows 60 and on have no label. Each is a copy of, or in the group of, a labelled row."""
    keys = np.r_[:60, :60]
    values = np.random.default_rng(0).normal(size=(120, 3))
    frame = pd.DataFrame(values[keys] if by == "copies" else values).add_prefix("x")
    frame = frame.assign(key=keys, guess=keys % 2)
    y = np.where(np.arange(120) < 60, keys % 2, np.nan)
    data = dataset_of(frame, y, "classification", guesses="guess").for_training()
    data = with_units(data, "key" if by == "groups" else None, "key" if by == "order" else None)
    choices = ColumnChoices()
    data = data.encoded(choices) if encoded else data.with_copies(data.features(choices))
    for training, test in data.split(Folds(3)):
        tested = test.table.cells["key"].to_numpy()[test.target.rows]
        learned = training.table.cells["key"].to_numpy()[training.guesses.is_usable]
        assert len(learned) >= 30
        assert not np.isin(learned, tested).any()
        assert by != "order" or learned.max() < tested.min()
