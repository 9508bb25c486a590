"""How many of all rows are of each class, or their mean amount, by `estimate`'s rule."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fewfit.labelling.known import KnownLabels
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.scoring import Checkpoint, Checks
from fewfit.scores.totals import FEWEST_RANDOM, estimate_totals


class Total(NamedTuple):
    name: str
    """A class, or the column of amounts."""
    estimate: float
    low: float
    high: float


def totals(pool: EncodedPool, known: KnownLabels, checks: Checks, by: Checkpoint) -> list[Total]:
    """Empty while the spot checks, which `by` has not seen, are too few or no fair sample."""
    if len(checks) < FEWEST_RANDOM or known.n_owed:
        return []
    target = pool.labelled(known, encoded=True).target
    labelled, names = target.rows, [target.name]
    if not pool.has_amounts:  # the model may have classes that only guesses name
        names = list(dict.fromkeys([*target.classes, *by.model.classes_]))
    is_settled = np.isin(pool.copies, pool.copies[labelled])
    rows = np.union1d(np.flatnonzero(is_settled), pool.sample)  # which stands for the others
    own, sampled = labelled[~known.in_file.target.is_labelled[labelled]], pool.sample
    # A class that only spot checks have has no column in the model.
    columns = np.ones((1, 1)) if pool.has_amounts else by.model.classes_[:, None] == names
    outputs = np.zeros((len(rows), len(names)))
    outputs[rows.searchsorted(sampled)] = by.sample_outputs @ columns
    outputs[rows.searchsorted(own)] = by.outputs(own) @ columns
    estimate, low, high = estimate_totals(
        outputs,
        target.y[labelled],
        rows.searchsorted(labelled),
        is_random=np.isin(labelled, list(checks)),
        copies=np.unique(pool.copies[rows], return_inverse=True)[1],
        is_earlier=~np.isin(labelled, own),
        n_rows=pool.n_rows,
    )
    # The sum of the outputs over the rows left is itself estimated, from the sample.
    left, n_left = outputs[~is_settled[rows]], np.count_nonzero(~is_settled)
    if 0 < len(left) < n_left:
        margin = ndtri(0.975) * left.std(axis=0) * np.sqrt(n_left * (n_left / len(left) - 1))
        low = estimate - np.hypot(estimate - low, margin)
        high = estimate + np.hypot(high - estimate, margin)
    if pool.has_amounts:
        estimate, low, high = np.array([estimate, low, high]) / pool.n_rows
    else:
        seen = np.bincount(target.y[labelled], minlength=len(names))
        low, high = np.floor(np.maximum(low, seen)), np.ceil(np.minimum(high, pool.n_rows))
    return list(map(Total, names, estimate.tolist(), low.tolist(), high.tolist()))
