"""The answer to "Can I stop?"."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.labelling.evidence import Outlook, RareClass, commonest, outlook, rare_class
from fewfit.labelling.scoring import LearningCurve, Point

FEWEST_CHECKS = 20  # with fewer, the interval is over 30 points wide
_WORTHWHILE_GAIN = 0.02
_WORTHWHILE_EXPECTED = 0.015  # less, since people stop at the first dip of a noisy estimate

Trend = Literal["early", "baseline", "falling", "rising", "unclear", "level", "done"]


class Advice(NamedTuple):
    trend: Trend
    gain: float = 0.0
    """On the spot checks, since the model of `since` labels."""
    since: int = 0


class Score(NamedTuple):
    checks: int = 0
    curve: Sequence[Point] = ()
    commonest: str | None = None
    baseline: float = 0.0
    outlook: Outlook | None = None
    rare: RareClass | None = None
    advice: Advice = Advice("early")


def score(curve: LearningCurve, checks: Mapping[int, str], is_open: NDArray[np.bool_]) -> Score:
    """`is_open` marks the rows of the curve's sample that were not trained on."""
    name, baseline = commonest(checks)
    latest, earlier, points = curve.latest, curve.earlier, curve.points(checks)
    if latest is None or not is_open.any():
        return Score(len(checks), points, name, baseline)
    expected, rare = outlook(latest, earlier, is_open), rare_class(latest, checks, is_open)
    compared = sorted({*points, earlier.point(checks)}) if earlier and checks else points
    advice = advise(compared, len(checks), baseline, expected)
    return Score(len(checks), points, name, baseline, expected, rare, advice)


def advise(curve: Sequence[Point], checks: int, baseline: float, expected: Outlook) -> Advice:
    """Compares the newest point with the last that had at most half its labels."""
    halves = [point for point in curve if 2 * point.labels <= curve[-1].labels]
    if checks < FEWEST_CHECKS or not halves or expected.gain is None:
        return Advice("early")
    now, before = curve[-1], halves[-1]
    gain = now.accuracy - before.accuracy
    if now.accuracy <= baseline:
        return Advice("baseline", gain, before.labels)
    if gain < -_WORTHWHILE_GAIN:
        return Advice("falling", gain, before.labels)
    if gain > _WORTHWHILE_GAIN or expected.gain > _WORTHWHILE_EXPECTED:
        return Advice("rising", gain, before.labels)
    return Advice("unclear" if _may_take_off(expected) else "level", gain, before.labels)


def _may_take_off(expected: Outlook) -> bool:
    """Near the baseline, probabilities move for a while before any answer changes.

    So there a flat accuracy counts only once they move by less than half of the error that is left.
    """
    error = 1 - expected.accuracy
    return expected.accuracy - expected.baseline < error and expected.shift > error / 2
