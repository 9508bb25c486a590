import numpy as np
import pytest

from fewfit.datasets import Folds, Units


@pytest.mark.parametrize("seed", range(10))
def test_no_group_is_on_both_sides_and_each_row_is_tested_once(seed):
    random = np.random.default_rng(seed)
    groups, rows = random.integers(random.integers(8, 40), size=300), np.arange(0, 300, 2)
    splits = Folds(4, 2, seed).of(rows, groups % 3, Units(groups))
    assert sorted(np.concatenate([test for _, test in splits])) == sorted([*rows, *rows])
    for training, test in splits:
        assert len(test)
        assert len(training) + len(test) == len(rows)
        assert not set(groups[training]) & set(groups[test])


@pytest.mark.parametrize("seed", range(10))
def test_every_test_row_is_later_than_every_training_row(seed):
    random = np.random.default_rng(seed)
    order = np.append(np.arange(6), random.choice(6, 200, p=random.dirichlet(np.full(6, 0.3))))
    splits = Units(np.arange(206), order).folds(5, seed)
    assert len(splits) == 5
    for training, test in splits:
        assert order[training].max() < order[test].min()
    assert sum(map(len, splits[-1])) == 206


def test_too_few_groups_are_refused():
    with pytest.raises(ValueError, match="only 3 groups or distinct rows, and 5 folds need 5"):
        Units(np.arange(30) % 3).folds(5, 0)


def test_copies_join_the_groups_that_they_are_in():
    units = Units(np.array([0, 0, 1, 1, 2, 3])).with_copies(np.arange(5), np.array([0, 1, 1, 3, 4]))
    assert units.ids.tolist() == [0, 0, 0, 0, 1, 2]


def test_a_later_copy_is_never_tested_on_its_original():
    rows = np.arange(120)
    for training, test in Units(rows, rows).with_copies(rows, rows % 60).folds(5, 0):
        assert not set(training % 60) & set(test % 60)
        assert len(test) == 20
