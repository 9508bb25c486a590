import numpy as np
import pytest

from fewfit import AutoClassifier
from fewfit.models import inspection

USEFUL = {7: 4.0, 400: 2.0, 1_234: 1.0, 1_999: 1.0}


@pytest.fixture(scope="module")
def wide():
    """A model of 2,000 columns, whose output is replaced by a known sum of a few."""
    X = np.random.default_rng(0).normal(size=(60, 2_000))
    model = AutoClassifier("knn", random_state=0).fit(X, X[:, 0] > 0)._inspected()
    predicted = []

    def outputs(rows):
        predicted.append(len(rows))
        return rows[:, list(USEFUL)] @ np.array([*USEFUL.values()])[:, None]

    return model._replace(outputs=outputs), predicted


def test_the_few_useful_columns_of_many_are_found_without_shuffling_each(wide):
    model, predicted = wide
    predicted.clear()
    shares = inspection.importances(model)
    assert set(np.flatnonzero(shares > 1e-12)) == set(USEFUL)
    # So wide a table is measured on few rows, which know a share of a half to about 0.05.
    assert shares[list(USEFUL)] == pytest.approx(np.array([*USEFUL.values()]) / 8, abs=0.1)
    assert sum(predicted) < 5 * 2_000


def test_at_the_deadline_the_rough_measures_stand(wide):
    model, predicted = wide
    predicted.clear()
    shares = inspection.importances(model, deadline=0)
    assert shares.sum() == pytest.approx(1)
    assert shares[7] == shares.max()
    assert len(predicted) == 2
