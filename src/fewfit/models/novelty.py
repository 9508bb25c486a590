"""How unlike a model's training rows a new row is."""

import numpy as np

from fewfit.common.arrays import Floats, Matrix
from fewfit.compute.nearest import ExactIndex, Found
from fewfit.compute.threads import workers

_MEASURED_ROWS = 500  # fix the median gap to a few percent


def novelty(reference: Matrix, scaled: Matrix, n_jobs: int | None) -> Floats:
    """Each row's distance to the nearest reference row, over that between reference rows."""
    some = reference[:: -(-reference.shape[0] // _MEASURED_ROWS)]
    own, found = Found.empty(some.shape[0], 2), Found.empty(scaled.shape[0], 1)
    with workers(n_jobs) as threads:
        sources = ExactIndex(reference)
        sources.search(some, own, threads)
        sources.search(scaled, found, threads)
    gaps = own.squared[:, 1]
    gaps = gaps[(gaps > 0) & np.isfinite(gaps)]
    return np.sqrt(found.squared[:, 0] / (np.median(gaps) if len(gaps) else 1.0))
