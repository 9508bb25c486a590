import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewfit import AutoClassifier, AutoRegressor
from fewfit.common.messages import InputError, Notice
from fewfit.datasets import Dataset, dataset_of
from fewfit.tables import Batch, as_table

pytestmark = pytest.mark.filterwarnings("error")


def target_of(y, task="classification"):
    return dataset_of(np.zeros((len(y), 1)), y, task).target


def joined(labels, *batches, task="classification"):
    data = Dataset.of(as_table(pd.DataFrame({"x": 1, "label": labels})), task=task)
    return data.with_batches(batches, task=task)


def batch(labels, **more):
    return Batch("batch.csv", np.array(list(labels)), list(labels.values()), **more)


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("good", "bad", "bad"),
        ("ham", "spam", "spam"),
        (2, 1, "1"),
        ("M", "F", "F"),
        (1, 0, "1"),
        ("+1", "-1", "+1"),
        (True, False, "True"),
        ("Yes", "No", "Yes"),
        ("n", "y", "y"),
    ],
)
def test_the_positive_class_is_the_one_that_says_yes_or_else_the_rarer(common, rare, positive):
    target = target_of([common] * 5 + [rare] * 2).for_training()
    assert target.classes[target.positive] == positive
    fold = target.only_at(np.array([0, 5, 6])).for_training()
    assert fold.classes[fold.positive] == positive


def test_classes_of_a_file_are_sorted_as_scikit_learn_sorts_them():
    target = joined(["2", "10", "2", "9", None]).for_training().target
    assert target.classes_.tolist() == ["10", "2", "9"]
    assert target.written(target.rows) == ["2", "10", "2", "9"]
    against = target.for_training("9")
    assert (against.classes, against.positive) == (["9", "not 9"], 0)


def test_batches_overrule_the_table_and_among_them_the_majority_counts():
    first = batch({0: "b", 1: "b", 2: "a", 3: "A", 4: "a"})
    second, third = batch({1: "c", 2: "c", 4: ""}), batch({2: "c"})
    with pytest.warns(Notice, match=r"on 3 rows, as on row 0 \('a', 'b'\).*a tie leaves 1"):
        data = joined(["a", "a", None, "a", None], first, second, third)
    assert data.written_labels() == {0: "b", 2: "c", 3: "a", 4: "a"}
    assert data.disputed == {0: ["a", "b"], 1: ["a", "b", "c"], 2: ["a", "c", "c"]}


def test_an_audit_settles_a_dispute():
    audit = batch({0: "b", 1: ""}, corrects=True)
    with pytest.warns(Notice, match="is an audit"):
        data = joined([None, "a", "a"], audit, batch({0: "a"}), batch({0: "b"}))
    assert (data.written_labels(), data.disputed) == ({0: "b", 2: "a"}, {})


@pytest.mark.parametrize("task", ["regression", None])
def test_amounts_that_disagree_give_their_mean(task):
    first = batch({0: "1.5", 1: "20.25", 2: "3.5", 3: "7.5", 4: "9.25"})
    with pytest.warns(Notice, match="on 2 rows.*the mean counts"):
        data = joined(["8.5", *[None] * 5], first, batch({1: "30.25", 2: "3.5000001"}), task=task)
    assert_allclose(data.target.y, [1.5, 25.25, 3.5, 7.5, 9.25, np.nan])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("top", "n"), [(25, 500), (60, 300), (100, 2000)])
def test_whole_numbers_are_amounts_if_a_column_follows_their_order(seed, top, n):
    random = np.random.default_rng(seed)
    marks = random.integers(1, top + 1, n)
    frame = pd.DataFrame(random.normal(size=(n, 20))).add_prefix("noise")
    sides = random.choice([-1, 1], n) if seed % 2 else 1  # as of a distance from an ideal
    frame["hours"] = sides * marks + random.normal(0, top / 4, n)
    codes = random.permutation(top)[marks - 1]
    for labels, task in ((marks, "regression"), (codes, "classification")):
        rows = np.argsort(labels)  # so that the counter follows them too
        table = frame.assign(label=labels).iloc[rows].assign(counter=np.arange(n))
        assert Dataset.of(as_table(table), task=None).target.task == task


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_a_duration_is_in_seconds(unit):
    y = pd.Series(pd.to_timedelta([60, None, 3600], "s")).astype(f"timedelta64[{unit}]")
    for given in (y, y.to_numpy(), y.tolist(), [span.to_pytimedelta() for span in y.dropna()]):
        target = target_of(given, "regression")
        assert_array_equal(target.y[target.rows], [60, 3600])


def test_dates_are_no_amounts():
    with pytest.raises(InputError, match="y holds dates"):
        AutoRegressor().fit(np.eye(3), pd.Series(pd.date_range("2025-01-01", periods=3, tz="UTC")))


@pytest.mark.parametrize("y", [["none", 1, 2], [1, 2, "none"], [1.5, "a", None], [True, "no", 1]])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_labels_of_mixed_types_are_refused(y, container):
    with pytest.raises(InputError, match="mix text with"):
        target_of(container(y * 20))


def test_minus_one_beside_class_numbers_is_announced():
    assert target_of([-1, 1, 1]).classes == ["-1", "1"]
    assert len(target_of([-2, -1, 0, 1, 2]).classes) == 5
    for read in (target_of, joined):
        with pytest.warns(Notice, match="-1 counts as a class"):
            read([-1, 0, 1, -1])


def test_the_limit_on_classes_holds_in_python():
    with pytest.raises(InputError, match="1,001 classes and the limit is 1,000"):
        AutoClassifier().fit(np.zeros((5005, 1)), np.arange(5005) % 1001)
