"""Which features bear on the labels, each taken alone: a screen with a spike-and-slab prior.

Sixteen steps of learning cannot find three useful columns among a thousand. The screen can, and
sets where learning starts. The share of useful features is estimated too, so where most of them say
a little, as pixels do, all pass.
"""

import numpy as np
from scipy.special import expit, logit

from fewfit.common.arrays import Floats
from fewfit.gp.ridge import standardised

_LIMIT = 3.0  # standard deviations, so that one wild cell proves nothing
_EFFECTS = np.array([0.003, 0.03, 0.3])  # a useful feature explains one of these shares
_SURE, _ROWS_A_SURE = 0.9, 10
_SHARE_STEPS = 30


def relevance(X: Floats, targets: Floats) -> Floats:
    """The probability that each column of X bears on the targets, by a slope or by a bend."""
    lines, targets = standardised(X.astype(np.float32), _LIMIT), standardised(targets, _LIMIT)
    bends = np.square(lines) - 1
    bends -= lines * (np.einsum("ij,ij->j", lines, bends) / len(X))
    bends = standardised(bends * (bends.std(axis=0) > 1e-3), _LIMIT)  # a flag has no bend
    chances = _chances(lines, bends, targets)
    sure = np.flatnonzero(chances > _SURE)
    if not 0 < len(sure) < min(len(X) / _ROWS_A_SURE, X.shape[1] / 4):
        return chances
    # Weaker features show once the few strong ones are taken out of the targets.
    strong = np.hstack([lines[:, sure], bends[:, sure]]).astype(np.float64)
    rest = targets - strong @ np.linalg.lstsq(strong.T @ strong, strong.T @ targets, 1e-6)[0]
    return np.maximum(chances, _chances(lines, bends, standardised(rest, _LIMIT)))


def _chances(lines: Floats, bends: Floats, targets: Floats) -> Floats:
    n, n_outputs = targets.shape
    strengths = n * _EFFECTS[:, None] / n_outputs
    log_factors = []
    for features in lines, bends:  # under no effect, these sums have the χ² distribution
        squares = np.square(features.T @ targets.astype(np.float32)).sum(axis=1) / n
        log_factors.append(squares * strengths / (1 + strengths) - n_outputs * np.log1p(strengths))
    slope, bend = np.array(log_factors) / 2
    bayes = np.logaddexp.reduce([*slope, *(slope + bend)]) - np.log(2 * len(_EFFECTS))
    share = 0.5
    for _ in range(_SHARE_STEPS):  # EM, with one useful and one useless feature presumed
        chances = expit(bayes + logit(share))
        share = (chances.sum() + 1) / (len(chances) + 2)
    return chances
