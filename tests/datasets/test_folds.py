import numpy as np
import pytest

from fewfit.datasets import Folds


@pytest.mark.parametrize("seed", range(10))
def test_no_group_is_on_both_sides_and_each_row_is_tested_once(seed):
    random = np.random.default_rng(seed)
    groups, rows = random.integers(random.integers(8, 40), size=300), np.arange(0, 300, 2)
    splits = Folds(4, 2, seed, groups=groups).of(rows, groups[rows] % 3)
    assert sorted(np.concatenate([test for _, test in splits])) == sorted([*rows, *rows])
    for training, test in splits:
        assert len(test)
        assert len(training) + len(test) == len(rows)
        assert not set(groups[training]) & set(groups[test])


@pytest.mark.parametrize("seed", range(10))
def test_every_test_row_is_later_than_every_training_row(seed):
    random = np.random.default_rng(seed)
    order = np.append(np.arange(6), random.choice(6, 200, p=random.dirichlet(np.full(6, 0.3))))
    splits = Folds(5, order=order).of(np.arange(206), np.zeros(206, int))
    assert len(splits) == 5
    for training, test in splits:
        assert order[training].max() < order[test].min()
    assert sum(map(len, splits[-1])) == 206


def test_too_few_groups_are_refused():
    with pytest.raises(ValueError, match="3 different values of `groups=`, and 5 folds need 5"):
        Folds(groups=np.arange(30) % 3).of(np.arange(30), np.arange(30) % 2)
