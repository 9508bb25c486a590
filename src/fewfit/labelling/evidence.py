"""What the model's own uncertainty says about it, and how it does on a rare class.

Spot checks are unbiased but few. The probabilities and ranges cover the whole pool, but are the
model's opinion of itself. The advice needs both.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import erf, ndtri

from fewfit.common.arrays import Floats
from fewfit.labelling.scoring import Checkpoint, Checks
from fewfit.scores import wilson_interval

_RARE = 0.5  # of an equal share: under 25% of two classes, or under 5% of ten


class Outlook(NamedTuple):
    """Of the unlabelled rows, if the newest model's probabilities or ranges are right."""

    score: float
    gain: float = 0.0
    """Over the model of half the labels, if there is one."""
    may_take_off: bool = False


class Rate(NamedTuple):
    """A precision or a recall: on the spot checks, and as the model expects."""

    right: int
    total: int
    interval: Sequence[float] | None
    expected: float | None


class RareClass(NamedTuple):
    name: str
    precision: Rate
    recall: Rate


def class_outlook(
    latest: Checkpoint, earlier: Checkpoint | None, is_open: NDArray[np.bool_]
) -> Outlook:
    """From the rows of the sample where `is_open`, which are those that were not trained on.

    Near the baseline, probabilities move for a while before any answer changes. So there the
    accuracy may take off until they move by less than half of the error that is left.
    """
    probabilities = latest.sample_outputs[is_open]
    accuracy = float(probabilities.max(axis=1).mean())
    if earlier is None:
        return Outlook(accuracy)
    is_earlier_answer = earlier.sample_answers[is_open, None] == latest.model.classes_
    gain = accuracy - float(probabilities[is_earlier_answer].sum()) / len(probabilities)
    is_same_class = earlier.model.classes_[:, None] == latest.model.classes_
    before = earlier.sample_outputs[is_open] @ is_same_class
    shift = 1 - np.minimum(probabilities, before).sum(axis=1).mean()
    baseline, error = probabilities.mean(axis=0).max(), 1 - accuracy
    return Outlook(accuracy, gain, bool(accuracy - baseline < error and shift > error / 2))


def amount_outlook(
    latest: Checkpoint, earlier: Checkpoint | None, is_open: NDArray[np.bool_]
) -> Outlook:
    """As if each amount were normal, around the newest guess and with the width of its range."""
    low, high = latest.sample_ranges
    deviations = np.maximum((high - low)[is_open] / (2 * ndtri(0.95)), np.finfo(np.float32).tiny)
    error = _mean_distance(np.zeros(len(deviations)), deviations)
    if earlier is None:
        return Outlook(error)
    offsets = (latest.sample_answers - earlier.sample_answers)[is_open]
    return Outlook(error, 1 - error / _mean_distance(offsets, deviations))


def _mean_distance(offsets: Floats, deviations: Floats) -> float:
    """The mean of |x|, for normal x with these means and standard deviations."""
    z = offsets / (np.sqrt(2) * deviations)
    return float(np.mean(deviations * np.sqrt(2 / np.pi) * np.exp(-(z**2)) + offsets * erf(z)))


def rare_class(latest: Checkpoint, checks: Checks, is_open: NDArray[np.bool_]) -> RareClass | None:
    """The rarest class, if it is so rare that accuracy says little about it."""
    probabilities = latest.sample_outputs[is_open]
    shares = probabilities.mean(axis=0)
    if shares[code := int(shares.argmin())] >= _RARE / len(shares):
        return None
    name, own = latest.model.classes_[code], probabilities[:, code]
    is_flagged = probabilities.argmax(axis=1) == code
    is_true = np.array(list(checks.values()), object) == name
    is_predicted = latest.predict(list(checks)) == name
    right, expected_right = is_true & is_predicted, own[is_flagged]
    precision = _rate(right, is_predicted, expected_right, is_flagged)
    return RareClass(name, precision, _rate(right, is_true, expected_right, own))


def _rate(*parts: NDArray[Any]) -> Rate:
    right, total, expected_right, expected_total = (float(part.sum()) for part in parts)
    bounds = wilson_interval(right / total, total) if total else None
    expected = expected_right / expected_total if expected_total else None
    return Rate(int(right), int(total), bounds, expected)
