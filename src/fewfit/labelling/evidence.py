"""What the spot checks and the model's own probabilities say about the newest model.

Spot checks are unbiased but few. The probabilities cover the whole pool, but are the model's
opinion of itself. The advice needs both.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.labelling.scoring import Checkpoint, interval

_RARE = 0.5  # of an equal share: under 25% of two classes, or under 5% of ten


class Outlook(NamedTuple):
    """Accuracies on the unlabelled rows, if the newest model's probabilities are right."""

    accuracy: float
    baseline: float
    """Of always giving the commonest class."""
    gain: float | None
    """Over the model of half the labels, if there is one."""
    shift: float = 0.0
    """The share of the probability that has moved between classes since that model."""


class Rate(NamedTuple):
    """A precision or a recall: on the spot checks, and as the model expects."""

    right: int
    total: int
    interval: tuple[float, float] | None
    expected: float | None


class RareClass(NamedTuple):
    name: str
    share: float
    precision: Rate
    recall: Rate


def outlook(latest: Checkpoint, earlier: Checkpoint | None, is_open: NDArray[np.bool_]) -> Outlook:
    """From the rows of the sample where `is_open`, which are those that were not trained on."""
    probabilities = latest.sample_probabilities[is_open]
    accuracy, gain, shift = float(probabilities.max(axis=1).mean()), None, 0.0
    if earlier is not None:
        is_earlier_answer = earlier.sample_classes[is_open, None] == latest.model.classes_
        gain = accuracy - float(probabilities[is_earlier_answer].sum()) / len(probabilities)
        is_same_class = earlier.model.classes_[:, None] == latest.model.classes_
        before = earlier.sample_probabilities[is_open] @ is_same_class
        shift = 1 - float(np.minimum(probabilities, before).sum(axis=1).mean())
    return Outlook(accuracy, float(probabilities.mean(axis=0).max()), gain, shift)


def commonest(checks: Mapping[int, str]) -> tuple[str | None, float]:
    """The commonest class among the spot checks, and its share."""
    ranked = Counter(checks.values()).most_common(1)
    return (ranked[0][0], ranked[0][1] / len(checks)) if ranked else (None, 0.0)


def rare_class(
    latest: Checkpoint, checks: Mapping[int, str], is_open: NDArray[np.bool_]
) -> RareClass | None:
    """The rarest class, if it is so rare that accuracy says little about it."""
    probabilities = latest.sample_probabilities[is_open]
    shares = probabilities.mean(axis=0)
    if shares[code := int(shares.argmin())] >= _RARE / len(shares):
        return None
    name, own = latest.model.classes_[code], probabilities[:, code]
    is_flagged = probabilities.argmax(axis=1) == code
    is_true = np.array(list(checks.values()), object) == name
    is_predicted = latest.predict(list(checks)) == name
    right, expected_right = is_true & is_predicted, own[is_flagged]
    precision = _rate(right, is_predicted, expected_right, is_flagged)
    return RareClass(
        name, float(shares[code]), precision, _rate(right, is_true, expected_right, own)
    )


def _rate(*parts: NDArray[Any]) -> Rate:
    right, total, expected_right, expected_total = (float(part.sum()) for part in parts)
    bounds = interval(int(right), int(total)) if total else None
    expected = expected_right / expected_total if expected_total else None
    return Rate(int(right), int(total), bounds, expected)
