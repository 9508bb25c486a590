"""The card "Can I stop?" in words. Each sentence quotes the figures that the card shows."""

import math
from typing import NamedTuple

from fewfit.datasets.guesses import Agreement
from fewfit.labelling.advice import FEWEST_CHECKS, Score
from fewfit.labelling.evidence import RareClass, Rate
from fewfit.scores import wilson_interval


class Progress(NamedTuple):
    """How far the labelling is."""

    left: int
    checks_to_come: int
    """If all rows that are left get a label."""
    owed: int = 0
    """Spot checks on rows that joined the data later."""
    is_training: bool = False
    decimal: str = "."


class Card(NamedTuple):
    trend: str
    tag: str
    advice: str
    figure: str = ""
    caption: str = ""
    method: str = ""
    table: list[list[str]] | None = None
    """Its heading comes first."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return f"{min(max(int(100 * share + 0.5), 1 if share else 0), 99 if share < 1 else 100)}%"


def amount(value: float, decimal: str, digits: int = 3) -> str:
    """Thousands are parted by a narrow space, which no one takes for a decimal mark."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded + 0.0:_.15g}".replace("_", "\N{NARROW NO-BREAK SPACE}").replace(".", decimal)


def digits_for(value: float, width: float) -> int:
    """The digits of a value that matter beside a range of this width."""
    if not (value and width):
        return 6
    return min(max(math.floor(math.log10(abs(value))) - math.floor(math.log10(width)) + 2, 1), 15)


def score_card(score: Score, progress: Progress) -> Card:
    words = _Words(score, progress)
    table = _rare_table(score.rare) if score.rare and progress.left else None
    return Card(*words.advice(), *words.figure(), words.method(), table)


def finding_card(name: str, found: int, left: tuple[int, int | None] | None) -> Card:
    """`left` is the range of the number still to be found, if that can be told."""
    advice = "The rows likeliest to be of this class come first."
    if left is None:
        tag, advice = "Finding", f"{advice} How many are left cannot be told yet."
    elif left[1] is None:
        tag = f"At least {left[0]:,} left"
        advice += f" Probably at least {left[0]:,} more are left. There is no upper end yet."
    else:
        low, high = left[0], left[1]
        span = f"{low:,}" if low == high else f"{low:,} to {high:,}" if low else f"at most {high:,}"
        span = span if high else "none"
        tag = f"{span.capitalize()} left"
        advice += f" Probably {span} {'is' if high <= 1 else 'are'} left among the unlabelled rows."
    method = "There are no spot checks while you find a class."
    return Card("finding", tag, advice, f"{found:,}", f"“{name}” found", method)


def guesses_note(column: str, agreement: Agreement, trust: float | None, has_amounts: bool) -> str:
    """How good the guesses have proved on the spot checks, and what the model makes of them."""
    checked, share, _ = agreement
    checks = counted(checked, "spot check")
    if share is None:
        proof = "await more spot checks"
    elif has_amounts:
        proof = f"have a rank correlation of {share:.2f} with {checks}"
    else:
        low, high = map(percent, wilson_interval(share, checked))
        proof = f"were right on {round(share * checked):,} of {checks} (likely {low} to {high})"
    use = "" if trust is None else f" The model {'learns from' if trust else 'does not use'} them."
    return f"The guesses in “{column}” {proof}.{use}"


class _Words:
    def __init__(self, score: Score, progress: Progress) -> None:
        self._score, self._progress = score, progress
        self._name = "mean error" if score.has_amounts else "accuracy"

    def figure(self) -> tuple[str, str]:
        if not self._score.curve:
            return "", "No score yet" if self._progress.left else "No score"
        now, low, high = map(self._shown, self._score.curve[-1][1:])
        return now, f"{self._name}, likely {low} to {high}"

    def advice(self) -> tuple[str, str, str]:
        """The trend, its tag and its sentences."""
        score, progress = self._score, self._progress
        if not progress.left:
            text = "No row is left to label. Review the doubtful labels, or download the results."
            return "done", "All done", text
        if progress.owed or score.trend == "early":
            return "early", "Too early to tell", self._why_early()
        assert score.before is not None
        before, now = score.before, score.curve[-1]
        then, latest = self._shown(before.score), self._shown(now.score)
        change = f"stayed at {latest}" if then == latest else f"went from {then} to {latest}"
        step = (
            f"From {before.labels:,} to {now.labels:,} training labels, the {self._name} {change}"
        )
        constant = f"“{score.constant}”"
        if score.has_amounts:
            constant = amount(score.constant, progress.decimal, digits=8)
        guessing = f"always answering {constant}"
        match score.trend:
            case "baseline":
                tag = "No better than guessing"
                text = f"On the spot checks, {guessing} scores {self._shown(score.baseline)}. "
                text += "Keep labelling, or review the labels."
            case "falling":
                tag = "Worse than before"
                text = f"{step}. That may be chance, or wrong labels: keep labelling, or review."
            case "rising":
                tag, text = "Still improving", f"{step}. More labels are likely to help."
            case "expected":
                tag = "May still improve"
                text = f"{step}, but by its own estimate the model got better. Keep labelling."
            case "unclear":
                tag = "Not settled yet"
                text = f"{step}, but the model’s probabilities are still moving. Keep labelling."
            case _:
                tag, text = "Levelling off", f"{step}. {self._whether_to_stop(guessing)}"
        return score.trend, tag, text

    def method(self) -> str:
        score, parts = self._score, []
        if score.curve:
            parts.append(
                f"Scored on {counted(score.checks, 'spot check')}: random rows whose labels these "
                "models never saw. The band is a 95% interval."
            )
        elif self._progress.left:
            parts.append(
                "Every fifth item is a spot check: a random row that is kept out of training, to "
                "score the model on."
            )
        if score.curve and score.outlook and self._progress.left:
            parts.append(f"The model itself expects {self._shown(score.outlook.score)}.")
        return " ".join(parts)

    def _whether_to_stop(self, guessing: str) -> str:
        score, now = self._score, self._score.curve[-1]
        most = score.worthwhile.measured
        gain = (
            f"lower it by under {most:.0%}"
            if score.has_amounts
            else f"add under {100 * most:g} points"
        )
        worst = now.high if score.has_amounts else now.low
        if score.gain(score.baseline, worst) > 0:
            ending = f"Stop if {self._shown(worst)} is good enough."
        else:
            ending = f"It takes more spot checks to be sure that it beats {guessing}."
        return f"Twice the labels would probably {gain}. {ending}"

    def _why_early(self) -> str:
        score, progress = self._score, self._progress
        if progress.owed:
            return (
                "Rows have been added, and the score does not stand for them yet. That takes "
                f"about {counted(progress.owed, 'more spot check')}."
            )
        if score.checks + progress.checks_to_come < FEWEST_CHECKS:
            rows = counted(progress.left, "row")
            return f"With {rows} left, there will be too few spot checks for a trend."
        if score.checks < FEWEST_CHECKS:
            reason = f"A trend needs {FEWEST_CHECKS} spot checks, and you have {score.checks}."
        elif progress.is_training:
            reason = "The model is being trained."
        elif not score.curve:
            reason = "Apart from the spot checks, the labels are too alike to learn from."
        else:
            reason = "There is no earlier model to compare this one with yet."
        return f"Keep labelling. {reason}"

    def _shown(self, figure: float) -> str:
        is_amount = self._score.has_amounts
        return amount(figure, self._progress.decimal) if is_amount else percent(figure)


def _rare_table(rare: RareClass) -> list[list[str]]:
    def cells(rate: Rate) -> list[str]:
        expected = "–" if rate.expected is None else percent(rate.expected)
        if rate.interval is None:
            return ["none yet", expected]
        low, high = map(percent, rate.interval)
        return [f"{rate.right} of {rate.total} ({low[:-1]}–{high})", expected]

    return [
        [f"The rare class “{rare.name}”", "spot checks", "expected"],
        ["Precision", *cells(rare.precision)],
        ["Recall", *cells(rare.recall)],
    ]
