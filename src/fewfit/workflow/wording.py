"""The sentences and tables that the commands print and the report's page shows alike."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fewfit.common.messages import listing

PICKED_ROWS = "Picked rows are no fair sample: scores on them do not estimate accuracy on the rest."
METHODS = {
    "svm": "an SVM",
    "knn": "a k-NN classifier",
    "gp": "a Gaussian process",
    "ensemble": "an ensemble",
}
_COMMONEST_MISTAKES = 15


class Listing(NamedTuple):
    """A table, whose first `left` columns are text and the rest figures."""

    header: list[str]
    lines: list[list[str]]
    left: int = 1


def figure(value: float | None) -> str:
    """A score to four places, or an error in the target's own unit to about as many digits."""
    if value is None or value != value:
        return "-"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if 0 < abs(value) < 1e-3:
        return f"{value:.2e}"
    return f"{value:.4f}" if abs(value) < 10 else f"{value:.2f}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def span(ends: Sequence[float] | None, spelled: Any = figure) -> str:
    return "-" if ends is None else " to ".join(map(spelled, ends))


def remarks(score: dict[str, Any]) -> Iterator[str]:
    """What a reader must know before quoting the score of a fit."""
    if score["held_out"] != "groups" and (copies := score["rows"] - score["units"]):
        are = "is a copy of another, and" if copies == 1 else "are copies of others; each"
        yield f"{copies:,} of these rows {are} was held out with its original."
    if shuffled := score.get("shuffled"):
        verdict = f"{_quoted(shuffled)}, but the score changes from one stretch of time to the next"
        if score["lower"]:
            verdict = f"{_quoted(shuffled, score['lower'])}, which flatters the model"
        yield (
            f"These are later rows by {score['order']!r}, each predicted from the rows before it. "
            f"Shuffled rows give {verdict}: expect the scores above on rows to come."
        )
    if latest := score.get("latest"):
        yield (
            f"The newest {latest['rows']:,} rows by {latest['order']!r}, predicted from older "
            f"ones, give {_quoted(latest)}, which is not clearly worse."
        )


def suspicions(score: dict[str, Any]) -> Iterator[str]:
    if suspects := score.get("suspects"):
        it, alone = ("it", "alone") if len(suspects) == 1 else ("them", "each")
        without = score["without_suspects"]
        yield (
            f"Suspect: {listing(suspects)} {alone} all but "
            "gives the answer. That may be true skill, or a leak of what is known only afterwards. "
            + (f"Without {it} the score is {_quoted(without)}. " if without else "")
            + f"If new rows will lack {it}, pass "
            + " ".join(f"--ignore {shlex.quote(name)}" for name in suspects)
        )


def _quoted(score: dict[str, Any], names: Sequence[str] = ("r2", "auc", "accuracy", "rmse")) -> str:
    return next(f"{name} {figure(score[name])}" for name in names if name in score)


def flagged_rows(report: dict[str, Any], spelled: Any = figure) -> Listing | None:
    """What each threshold on the positive class flags."""
    if "positive" not in report:
        return None
    lines = [
        [
            f"{line['threshold']:g}",
            f"{line['flagged']:,}",
            spelled(line["precision"]),
            span(line["precision_interval"], spelled),
            spelled(line["recall"]),
        ]
        for line in report["thresholds"]
        if line["flagged"]
    ]
    first = f"p({report['positive']}) at least"
    return Listing([first, "rows flagged", "precision", "95% interval", "recall"], lines)


def answered_rows(report: dict[str, Any], spelled: Any = figure) -> Listing | None:
    """What each threshold on a row's likeliest class answers."""
    if not (table := report.get("answers") or report.get("thresholds")):
        return None
    lines = [
        [
            f"{line['threshold']:g}",
            spelled(line["answered"]),
            span(line["answered_interval"], spelled),
            spelled(line["accuracy"]),
            span(line["accuracy_interval"], spelled),
        ]
        for line in table
        if line["rows"]
    ]
    header = ["likeliest class at least", "answered", "95% interval", "accuracy", "95% interval"]
    return Listing(header, lines)


def each_class(report: dict[str, Any], spelled: Any = figure) -> Listing:
    lines = [
        [name, f"{own['rows']:,}", spelled(own["recall"]), spelled(own["precision"])]
        for name, own in report["per_class"].items()
    ]
    return Listing(["class", "rows", "recall", "precision"], lines)


def confusion(report: dict[str, Any]) -> Listing:
    pairs = zip(report["classes"], report["confusion_matrix"], strict=True)
    lines = [[name, *map(str, counts)] for name, counts in pairs]
    return Listing(["true \\ predicted", *report["classes"]], lines)


def commonest_mistakes(report: dict[str, Any]) -> Listing:
    names = report["classes"]
    mistakes = [
        [names[i], names[j], str(count)]
        for i, counts in enumerate(report["confusion_matrix"])
        for j, count in enumerate(counts)
        if count and i != j
    ]
    mistakes.sort(key=lambda mistake: -int(mistake[2]))
    return Listing(["true", "mistaken for", "rows"], mistakes[:_COMMONEST_MISTAKES], 2)
