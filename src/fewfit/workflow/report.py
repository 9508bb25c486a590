"""The report: one page, with nothing to load, on how good a model is and how that is known."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

import fewfit
from fewfit.common.extras import require_extra
from fewfit.common.messages import InputError, collecting_notices, with_flags
from fewfit.datasets import Dataset, LabelledData
from fewfit.models import AutoModel
from fewfit.scores import SCORES, Outcomes
from fewfit.tables import Table, atomic, check_folder
from fewfit.workflow import plots, wording
from fewfit.workflow.dependence import Dependence, dependence

_SAMPLED_ROWS, _PLOTTED_VALUES = 1_000, 500_000
_MOST_BARS, _MOST_DIRECTIONS, _LEAST_SHARE = 12, 6, 0.03
_WIDEST_MATRIX, _MOST_CLASSES = 12, 15
_STRAIGHT = 0.75  # of a curve's whole range, which its two ends span if it has one direction


@dataclass(frozen=True, eq=False)
class Setting:
    """What a report says of the model and its test, beside the scores. It holds few rows."""

    test: Literal["fit", "evaluate", "cv"]
    model: Any  # fitted
    facts: dict[str, Any]
    rows: Table | None  # a sample of the model's inputs
    outcomes: Outcomes | None

    @classmethod
    def of(
        cls,
        test: Any,
        model: Any,
        data: LabelledData,
        outcomes: Outcomes | None,
        classes: list[str] | None,
    ) -> "Setting":
        """`classes` are those that the outcomes' codes stand for."""
        random, rows, units = np.random.default_rng(0), None, data.units
        if isinstance(model, AutoModel) and isinstance(data, Dataset):
            rows = data.inputs.take(random.permutation(len(data.inputs))[:_SAMPLED_ROWS])
        facts = {
            "target": data.target.name,
            "table_name": rows is not None and data.table.name != Table.name and data.table.name,
            "has_picked": data.picked,
            "labelled": data.n_labelled,
            "are_classes": bool(classes),
            "classes": classes,
            "split": "later" if units.is_ordered else "groups" if units.is_grouped else "shuffled",
        }
        if outcomes is not None:
            most = _PLOTTED_VALUES // (outcomes.n_classes or 2)
            outcomes = outcomes.at(random.permutation(len(outcomes.truth))[:most])
        return cls(test, model, facts, rows, outcomes)


class Report(dict[str, Any]):
    """Scores as `--json` prints them. A notebook shows them as the page that `write` writes."""

    def __init__(self, scores: dict[str, Any], setting: Setting, warnings: Sequence[str]) -> None:
        super().__init__(scores)
        self._setting, self._warnings = setting, list(warnings)

    def write(self, path: str | PathLike[str], notices: Sequence[str] | None = None) -> None:
        """A command gives all its `notices`, which are then spelled with flags."""
        warnings = self._warnings
        if notices is not None:
            warnings = list(map(with_flags, [*warnings, *notices]))
        page = _rendered(self, self._setting, warnings, is_file=True)
        with atomic(Path(path), "utf-8") as file:
            file.write(page)

    def _repr_html_(self) -> str | None:
        try:
            require_extra("plot", "A report")
        except InputError:
            return None
        return _rendered(self, self._setting, self._warnings, is_file=False)

    def __reduce__(self) -> Any:
        """A pickle or a copy has the scores alone."""
        return dict, (dict(self),)


def check_report(path: str | PathLike[str] | None, others: Sequence[Path | None] = ()) -> None:
    """Refuse now what writing would refuse after a long job. None asks for no report."""
    if path is None:
        return
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(
            f"A report is a page; give it a file's name that ends in .html, not {path}."
        )
    if any(other and other.resolve() == path.resolve() for other in others):
        raise InputError(f"{path} is another file of this command; give the report its own name.")
    check_folder(path)
    require_extra("plot", "A report")


def _rendered(report: Report, setting: Setting, warnings: list[str], is_file: bool) -> str:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": wording.percent, "count": "{:,}".format, "brief": _brief}
    model, outcomes, guesses = setting.model, setting.outcomes, report.get("guesses")
    method = wording.METHODS.get(getattr(model, "method_", ""))
    context = setting.facts | {
        "is_file": is_file,
        "test": setting.test,
        "report": report,
        "method": method or ("a saved model" if isinstance(model, AutoModel) else None),
        "estimator": type(model).__name__,
        "guesses": guesses and guesses["sentence"],
        "warnings": list(dict.fromkeys([*wording.suspicions(report), *warnings])),
        "made": f"fewfit {fewfit.__version__} on {date.today()}",
    }
    if outcomes is not None:
        context |= {
            "split": report.get("held_out", setting.facts["split"]),
            "remarks": list(wording.remarks(report)) if setting.test == "fit" else [],
            "scores": {name: _score(name, report) for name in SCORES if name in report},
            "pictures": _pictures(report, outcomes, setting.facts["classes"]),
        }
    if "classes" in report:
        context |= _class_tables(report)
    if isinstance(model, AutoModel):
        # A plain estimator from a file may keep no rows to shuffle, or give no probabilities.
        with suppress(InputError), collecting_notices():
            context |= _columns(model, setting.rows, report.get("positive"))
    return pages.get_template("report.html").render(context)


def _visible(value: Any) -> Any:
    """Control characters in users' text are spelled out, so that none turns a line around."""
    if not isinstance(value, str) or hasattr(value, "__html__") or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c.isspace() else repr(c)[1:-1] for c in value)


def _brief(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def _score(name: str, report: Report) -> dict[str, Any]:
    """A score in words and as bars. It is `better` if all of its interval beats doing nothing."""
    value, ends, nothing = report[name], report["intervals"].get(name), report["baseline"].get(name)
    score, is_compared = SCORES[name], ends is not None and nothing is not None
    is_share = score.judges == "classes" or name == "interval_coverage"
    spelled = wording.percent if is_share else _brief if score.is_error else "{:.3f}".format
    longest = max(value, nothing or 0, *(ends or ()), 1e-300) if score.is_error else 1
    return {
        "title": score.title,
        "is_error": score.is_error,
        "value": spelled(value),
        "interval": wording.span(ends, spelled),
        "nothing": "-" if nothing is None else spelled(nothing),
        "better": is_compared and (ends[1] < nothing if score.is_error else ends[0] > nothing),
        "bars": [_width(own / longest) for own in (value, nothing or 0)],
    }


def _width(share: float) -> str:
    return f"{np.clip(share, 0, 1):.1%}"


def _pictures(report: Report, outcomes: Outcomes, classes: list[str]) -> dict[str, str]:
    if outcomes.counts is None:
        return {
            own.__name__: plots.embedded(own, outcomes) for own in (plots.amounts, plots.residuals)
        }
    if (detail := outcomes.detail) is None:
        return {}
    if "positive" not in report:
        likeliest = detail.argmax(axis=1) == outcomes.truth, detail.max(axis=1)
        return {
            "calibration": plots.embedded(plots.calibration, *likeliest),
            "answers": plots.embedded(plots.answers, report["thresholds"]),
        }
    sought = classes.index(report["positive"])
    pair = outcomes.truth == sought, detail[:, sought]
    drawers = [plots.calibration, *[plots.precision] * bool(pair[0].any())]
    return {own.__name__: plots.embedded(own, *pair) for own in drawers}


def _class_tables(report: Report) -> dict[str, Any]:
    """Of many classes, those with the lowest recall, and the commonest mistakes."""
    each, tables = wording.each_class(report, wording.percent), dict[str, Any]()
    if len(each.lines) > _MOST_CLASSES:
        recalls = np.array([own["recall"] for own in report["per_class"].values()], float)
        lowest = np.argsort(recalls, kind="stable")[:_MOST_CLASSES]
        tables["weakest"] = each._replace(lines=[each.lines[at] for at in lowest])
    if len(each.lines) > _WIDEST_MATRIX:
        tables["mistakes"] = wording.commonest_mistakes(report)
    return tables | {
        "each_class": each,
        "flagged": wording.flagged_rows(report, wording.percent),
        "answered": wording.answered_rows(report, wording.percent),
    }


def _columns(model: AutoModel, rows: Table | None, sought: str | None) -> dict[str, Any]:
    """The columns that matter, and which way the leading ones move the answer."""
    columns, shares = model.columns_, model.feature_importances_
    order = [at for at in np.argsort(-shares, kind="stable") if shares[at] >= 0.005]
    leading = [columns[at] for at in order[:_MOST_DIRECTIONS] if shares[at] >= _LEAST_SHARE]
    curves = []
    if rows is not None and leading:
        features = model.transform_.encode(rows)
        curves = list(filter(None, (dependence(model, features, own, sought) for own in leading)))
    return {
        "used": [column for column in columns if column.n_features],
        "left_out": [column.name for column in columns if not column.n_features],
        "importances": [
            (columns[at].name, f"{shares[at]:.0%}", _width(shares[at] / shares.max()))
            for at in order[:_MOST_BARS]
        ],
        "directions": list(_directions(curves)),
    }


def _directions(curves: list[Dependence]) -> Iterator[dict[str, Any]]:
    """All curves share one scale, so that a steeper one matters more."""
    means = np.concatenate([own.means for own in curves] or [np.zeros(1)])
    margin = 0.08 * np.ptp(means) or 0.01
    for curve in curves:
        are_shares = curve.of_class is not None
        spelled = wording.percent if are_shares else _brief
        limits = 0 if are_shares else means.min() - margin, means.max() + margin
        shown: dict[str, Any] = {"column": curve.column, "of_class": curve.of_class}
        if curve.has_categories:
            floor, order = min(means.min(), 0), np.argsort(-curve.means, kind="stable")
            widths = [_width((mean - floor) / (limits[1] - floor)) for mean in curve.means]
            shown["bars"] = [
                (curve.values[at], spelled(curve.means[at]), widths[at]) for at in order
            ]
        else:
            drawn = curve.values, curve.means, limits, are_shares
            shown["picture"] = plots.embedded(plots.dependence, *drawn, size=(2.7, 1.7))
            shown["trend"] = _trend(curve.means, spelled)
        if curve.if_missing is not None:
            shown["if_missing"] = spelled(curve.if_missing)
        yield shown


def _trend(means: Any, spelled: Any) -> str:
    first, last, lowest, highest = map(spelled, (means[0], means[-1], means.min(), means.max()))
    if lowest == highest:
        return f"stays at {first}"
    if abs(means[-1] - means[0]) >= _STRAIGHT * np.ptp(means):
        return f"{'rises' if means[-1] > means[0] else 'falls'} from {first} to {last}"
    return f"goes both up and down, between {lowest} and {highest}"
