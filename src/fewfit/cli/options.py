"""Arguments and options that several commands share."""

import codecs
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="A CSV, TSV, Parquet, JSON Lines, xlsx, ARFF, LIBSVM or .npy file, or a folder.",
    ),
]
LabelFiles = Annotated[
    list[Path] | None,
    Argument(metavar="LABELS", help="Filled-in batches, label stores or Label Studio exports."),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file from `train`.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Seed of all random choices.")]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on this Dask cluster, or on a `local` one. DATA is a folder of Parquet files.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the report as JSON.")]

# Options that --help lists under a heading of their own.
_reading = functools.partial(Option, rich_help_panel="Reading DATA")
_column = functools.partial(Option, rich_help_panel="Choosing columns")
_training = functools.partial(Option, rich_help_panel="Training")


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise BadParameter(f"{name!r} is unknown; try cp1252, latin-1 or utf-16.") from None


@dataclass(frozen=True)
class FileOptions:
    """How to read DATA."""

    id: Annotated[
        str | None,
        _reading("--id", metavar="COL", help="A column that names each row. Not a feature."),
    ] = None
    text: Annotated[
        str | None, _reading(metavar="COL", help="Embed this column of texts; use no other.")
    ] = None
    embedding: Annotated[
        str | None,
        _reading(metavar="NAME", help="The pretrained model: a name on Hugging Face, or a folder."),
    ] = None
    vectors: Annotated[
        Path | None, _reading(metavar="FILE", help="A .npy file with the features of DATA's rows.")
    ] = None
    header: Annotated[
        bool | None,
        _reading(
            "--header/--no-header", help="Whether DATA names its columns. Detected by default."
        ),
    ] = None
    separator: Annotated[
        str | None, _reading(metavar="CHAR", help="What separates cells. Detected by default.")
    ] = None
    sheet: Annotated[str | None, _reading(metavar="NAME", help="The sheet of a workbook.")] = None
    encoding: Annotated[
        str, _reading(metavar="NAME", callback=_known_encoding, help="The text encoding of DATA.")
    ] = "utf-8"
    decimal: Annotated[
        Literal[".", ","] | None, _reading(help="The decimal mark, where 1,234 leaves it open.")
    ] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None, _reading(help="How to read 03/04/2024.")
    ] = None


@dataclass(frozen=True)
class ColumnOptions:
    """Which columns are the label and the features."""

    target: Annotated[
        str, _column(metavar="COL", help="The label column: a name, or a position from 0.")
    ] = "label"
    ignore: Annotated[
        list[str] | None, _column(metavar="COL", help="Leave a column out. Can be repeated.")
    ] = None
    keep: Annotated[
        list[str] | None,
        _column(metavar="COL", help="Use a column that looks like an ID or text. Can be repeated."),
    ] = None


@dataclass(frozen=True)
class TrainOptions:
    """The fields of `fewfit.models.Recipe`."""

    method: Annotated[
        Literal["svm", "knn"], _training(help="A tuned kernel SVM, or nearest neighbours.")
    ] = "svm"
    positive: Annotated[
        str | None, _training(metavar="CLASS", help="Train this class against all the rest.")
    ] = None
    effort: Annotated[
        Literal["auto", "fast", "full"],
        _training(help="SVM: refine while it helps, not at all, or to the exact SVM."),
    ] = "auto"
    scoring: Annotated[
        str,
        _training(metavar="NAME", help="SVM: what to tune for; gmean or any scikit-learn scorer."),
    ] = "balanced_accuracy"
    time_limit: Annotated[
        float | None,
        _training(metavar="SECONDS", help="SVM: stop then, with the best model so far."),
    ] = None
    seed: Seed = 0


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Spreads each parameter that is a dataclass of options into those options, for Typer."""
    own = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    parameters = [parameter for name, parameter in own.items() if name not in groups]
    parameters += [parameter for group in fields.values() for parameter in group.values()]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    spread.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    )
    return spread
