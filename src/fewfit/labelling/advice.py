"""The answer to "Can I stop?", in figures."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.labelling.evidence import Outlook, RareClass, amount_outlook, class_outlook, rare_class
from fewfit.labelling.scoring import Checks, LearningCurve, Point

FEWEST_CHECKS = 20  # with fewer, the interval is over 30 points wide

Trend = Literal["early", "baseline", "falling", "rising", "expected", "unclear", "level"]
"""With "rising" the spot checks show a gain, and with "expected" only the model's own outlook."""


class Worthwhile(NamedTuple):
    """The gains from twice the labels that are worth the work."""

    measured: float
    expected: float
    """Less, since people stop at the first dip of a noisy estimate."""


FOR_CLASSES = Worthwhile(0.02, 0.015)  # in accuracy
FOR_AMOUNTS = Worthwhile(0.08, 0.035)  # as a share of the error


class Score(NamedTuple):
    has_amounts: bool = False
    checks: int = 0
    curve: Sequence[Point] = ()
    before: Point | None = None
    """The point of the last model that had at most half the labels of the newest."""
    constant: Any = None
    """The best single answer for all spot checks: the commonest class, or the median amount."""
    baseline: float = 0.0
    """That answer's score."""
    outlook: Outlook | None = None
    """None while there is no model, or no row for it to predict."""
    rare: RareClass | None = None

    @property
    def worthwhile(self) -> Worthwhile:
        return FOR_AMOUNTS if self.has_amounts else FOR_CLASSES

    @property
    def trend(self) -> Trend:
        if self.checks < FEWEST_CHECKS or self.before is None or self.outlook is None:
            return "early"
        now = self.curve[-1].score
        gain = self.gain(self.before.score, now)
        if self.gain(self.baseline, now) <= 0:
            return "baseline"
        if abs(gain) > self.worthwhile.measured:
            return "rising" if gain > 0 else "falling"
        if self.outlook.gain > self.worthwhile.expected:
            return "expected"
        return "unclear" if self.outlook.may_take_off else "level"

    def gain(self, before: float, after: float) -> float:
        if not self.has_amounts:
            return after - before
        return (before - after) / before if before else -float(after > 0)


def score(curve: LearningCurve, checks: Checks, is_open: NDArray[np.bool_]) -> Score:
    """`is_open` marks the rows of the curve's sample that were not trained on."""
    latest, earlier = curve.latest, curve.earlier
    if latest is None:
        return Score(checks=len(checks))
    found = Score(latest.has_amounts, len(checks), curve.points(checks))
    if checks:
        constant, baseline = (_median if latest.has_amounts else _commonest)(checks)
        before = earlier.point(checks) if earlier else None
        found = found._replace(before=before, constant=constant, baseline=baseline)
    if not is_open.any():
        return found
    if latest.has_amounts:
        return found._replace(outlook=amount_outlook(latest, earlier, is_open))
    outlook = class_outlook(latest, earlier, is_open)
    return found._replace(outlook=outlook, rare=rare_class(latest, checks, is_open))


def _commonest(checks: Checks) -> tuple[str, float]:
    [(name, count)] = Counter(checks.values()).most_common(1)
    return name, count / len(checks)


def _median(checks: Checks) -> tuple[float, float]:
    median = float(np.median(amounts := np.array(list(checks.values()))))
    return median, float(np.abs(amounts - median).mean())
