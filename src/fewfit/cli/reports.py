"""The tables that `fit`, `train`, `evaluate`, `cv` and `demo` print."""

import math
from itertools import groupby
from typing import Any

from fewfit.cli.terminal import print_table, printable
from fewfit.scores import SCORES
from fewfit.scores.totals import most_unseen
from fewfit.tables.spelling import PLAIN_NUMBER
from fewfit.workflow import wording
from fewfit.workflow.wording import PICKED_ROWS, figure, percent, span

_LONGEST_RUN = 12
_WIDEST_MATRIX = 26
_MOST_IMPORTANT = 12
_BAR = 20  # characters, for the most important column
_HELD_OUT = {
    "shuffled": "held-out rows",
    "groups": "rows of held-out groups",
    "later": "later rows",
}
_HEADLINE_SCORES = ("accuracy", "balanced_accuracy", "auc", "log_loss", "r2", "rmse", "mae")


def print_fit(report: dict[str, Any], scoring: str) -> None:
    """What `fit` and `train` made of the columns, how good the model is, and what it is."""
    if report["columns"]:
        _print_columns(report["columns"])
    if "score" in report:
        print_importances({column["name"]: column["importance"] for column in report["columns"]})
        _print_held_out(report["score"], scoring)
    elif report["levels"]:
        print_levels(
            report["levels"], "-" * (scoring in SCORES and SCORES[scoring].is_error) + scoring
        )
    if (report.get("score") or {}).get("picked", report["picked"] and report["levels"]):
        print(PICKED_ROWS, "For a fair score, also label a batch from `pick --strategy random`.\n")
    target = f"{len(report['classes']):,} classes" if "classes" in report else "an amount"
    print(
        f"Trained {wording.METHODS[report['method']]} on {report['labelled']:,} labelled rows of "
        f"{report['rows']:,}, with {report['features']:,} features and {target}, "
        f"in {report['seconds']:.1f} s."
    )
    if report["reason"]:
        print(f"That method was chosen because {report['reason']}.")
    if "guesses" in report:
        print(report["guesses"]["sentence"])
    if "score" in report:
        took = "classes" if "classes" in report else "an amount"
        other = "regression" if "classes" in report else "classification"
        print(
            printable(
                f"Column {report['target']!r} was taken for {took}; if not, pass --task {other}."
            )
        )
    print(printable(f"Wrote {report['model']}"))


def print_estimate(report: dict[str, Any]) -> None:
    n_rows, n_left, lines = report["rows"], report["rows"] - report["labelled"], []
    for name, own in report["estimates"].items():
        middle, *ends = own.values()
        if report["task"] == "regression":
            for kind, n in ("mean", 1), ("total", n_rows):
                lines.append([kind, figure(n * middle), span([n * end for end in ends])])
        else:
            counts = f"{middle:,.0f}", span(ends, "{:,}".format)
            shares = percent(middle / n_rows), span([end / n_rows for end in ends], percent)
            lines.append([name, *counts, *shares])
    figures = ["estimate"] if report["task"] == "regression" else ["rows", "share"]
    print_table([report["target"], *(h for name in figures for h in (name, "95% interval"))], lines)
    if len(names := report["estimates"]) > 2 and all(map(PLAIN_NUMBER.fullmatch, names)):
        print("These numbers were taken for classes; for their mean, pass --task regression.")
    if not n_left:
        print(f"All {n_rows:,} rows have a label, so this is exact.")
        return
    print(
        f"Of {n_rows:,} rows, {report['labelled']:,} have a label, and {report['random']:,} of "
        "those are random. More random ones would narrow the interval."
    )
    if report["task"] == "classification" and report["random"] > 1:
        most = most_unseen(report["random"]) * n_left
        print(f"A class that no label shows could still have up to {math.ceil(most):,} rows.")


def print_scores(report: dict[str, Any], title: str) -> None:
    """A report of `evaluate` or `cv`."""
    names = list(report.get("std") or [k for k, v in report.items() if isinstance(v, float)])
    _print_score_table(report, names, title)
    if "guesses" in report:
        print(report["guesses"]["sentence"], end="\n\n")
    if "classes" in report:
        if report.get("repeats", 1) > 1:
            print(f"Each row is counted once in each of the {report['repeats']} repeats.\n")
        print_table(*wording.each_class(report))
        if len(report["classes"]) <= _WIDEST_MATRIX:
            print_table(*wording.confusion(report))
        else:
            print_table(*wording.commonest_mistakes(report))
            print("These are the commonest mistakes; --json has the whole confusion matrix.\n")
    for table in filter(None, (wording.flagged_rows(report), wording.answered_rows(report))):
        print_table(*table)


def _print_score_table(report: dict[str, Any], names: list[str], title: str) -> None:
    spreads = [report["std"]] if "std" in report else []
    lines = [
        [
            name,
            *(figure(own.get(name)) for own in (report, *spreads)),
            span(report["intervals"].get(name)),
            figure(report["baseline"].get(name)),
        ]
        for name in names
    ]
    header = [title, *(["mean", "std"] if spreads else ["score"]), "95% interval", "doing nothing"]
    print_table(header, lines)


def _print_held_out(score: dict[str, Any] | None, scoring: str) -> None:
    if score is None:
        print("There are too few labels to hold some out for a score.\n")
        return
    names = [name for name in dict.fromkeys([*_HEADLINE_SCORES, scoring]) if name in score]
    _print_score_table(score, names, f"on {score['rows']:,} {_HELD_OUT[score['held_out']]}")
    for remark in (*wording.remarks(score), *wording.suspicions(score)):
        print(printable(remark), end="\n\n")


def print_importances(importances: dict[str, float], most: int = _MOST_IMPORTANT) -> None:
    """A bar for each of the leading columns, if there is more than one column."""
    ranked = sorted(importances.items(), key=lambda pair: -pair[1])[:most]
    ranked = [(name, value) for name, value in ranked if value >= 0.005]
    if len(importances) > 1 and ranked:
        unit = ranked[0][1] / _BAR
        lines = [[name[:40], "█" * round(value / unit), f"{value:.0%}"] for name, value in ranked]
        print_table(["columns that mattered", "", "share"], lines, left=2)


def _print_columns(columns: list[dict[str, Any]]) -> None:
    """A line for each column, or for each long run of columns that fared alike."""
    lines = []
    for (kind, note), alike in groupby(columns, lambda column: (column["kind"], column["note"])):
        run = [(column["name"][:40], kind, note, column["features"]) for column in alike]
        if len(run) > _LONGEST_RUN:
            names = f"{run[0][0]} to {run[-1][0]} ({len(run):,} columns)"
            run = [(names, kind, note, sum(line[3] for line in run))]
        lines += run
    print_table(["column", "read as", "", "features"], lines, left=3)


def print_levels(levels: list[dict[str, Any]], scoring: str) -> None:
    header = ["level", "points", "trained on", "support vectors", "C", "gamma", scoring, "seconds"]
    lines = [
        [
            f"{number} (chosen)" if level["chosen"] else number,
            *(f"{level[key]:,}" for key in ("size", "trained", "support_vectors")),
            *(f"{level[key]:.3g}" for key in ("C", "gamma")),
            figure(level["score"]),
            f"{level['seconds']:.2f}",
        ]
        for number, level in enumerate(levels, 1)
    ]
    print_table(header, lines)
