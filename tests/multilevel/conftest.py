import numpy as np
import pytest

from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.coarsening import label_propagation
from fewfit.multilevel.local import LocalLevels, WeightedRows
from fewfit.multilevel.scoring import Scorer


@pytest.fixture(scope="session")
def disc_levels():
    """Makes the levels of `n` points in a square, labelled by whether they lie in a disc."""

    def make(n, sample=True):
        rng = np.random.default_rng(0)
        X = rng.uniform(-1, 1, (n, 2))
        data = WeightedRows(X.__getitem__, (np.hypot(*X.T) < 0.8).astype(np.int64), np.ones(n))
        scorer = Scorer("accuracy", np.arange(2), np.ones(2), may_shift=False)
        return LocalLevels(data, scorer, label_propagation, sample, rng, ThreadPool(1))

    return make
