import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewfit.datasets import Folds, dataset_of
from fewfit.features import ColumnChoices, encode

random = np.random.default_rng(3)
topics = random.normal(size=(400, 8))
text, columns = topics @ random.normal(size=(8, 96)) / 50, random.normal(size=(400, 12))
X = np.hstack([text + random.normal(size=text.shape) / 50, columns])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_labels_move_the_share_towards_what_explains_them(task):
    def text_share(signal):
        y = (signal > 0).astype(float) if task == "classification" else signal.copy()
        y[200:] = np.nan
        transform = dataset_of(X, y, task).training_set(ColumnChoices()).transform
        variances = transform.transform(X).var(axis=0)
        return variances[:96].sum() / variances[96:].sum()

    assert text_share(topics[:, 0]) > 15
    assert text_share(columns[:, 0]) < 1.1


def test_a_folds_scaling_owes_nothing_to_the_labels_that_it_tests_on():
    choices, y = ColumnChoices(), topics[:, 0]
    shared = dataset_of(X, y, "regression").encoded(choices)
    training, test = next(shared.split(Folds()))
    scale = training.training_set(choices).transform.scaler_.scale_
    hidden = np.where(test.target.is_labelled, np.nan, y)
    alone = dataset_of(X, hidden, "regression").training_set(choices)
    assert_array_equal(scale, alone.transform.scaler_.scale_)
    assert_array_equal(shared.inputs.transform.scaler_.scale_, encode(X).transform.scaler_.scale_)
