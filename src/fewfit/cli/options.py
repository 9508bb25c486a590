"""Arguments and options that several commands share."""

import codecs
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from fewfit.common.messages import InputError

if TYPE_CHECKING:
    from fewfit import datasets
    from fewfit.workflow import DataOptions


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
Model = Annotated[
    Path, Argument(metavar="MODEL", help="A model file from `fit`, `train` or Python.")
]
ModelOutput = Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")]
CsvOutput = Annotated[
    Path | None, Option("-o", "--output", metavar="OUT", help="Write here, not to standard output.")
]
Task = Annotated[
    Literal["classification", "regression"] | None,
    Option(help="Whether the labels are classes or amounts. Told from them by default."),
]
Positive = Annotated[
    str | None,
    Option(metavar="CLASS", help="The class that is sought. By default the model's own."),
]
Plot = Annotated[
    Path | None,
    Option(metavar="FILE", help="Draw precision, recall and calibration, as .png, .svg or .pdf."),
]
ReportFile = Annotated[
    Path | None, Option(metavar="FILE", help="Also write one .html page to hand on.")
]
Seed = Annotated[int, Option(metavar="N", min=0, help="Seed of all random choices.")]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on this Dask cluster, or on a `local` one. DATA is a folder of Parquet files.",
    ),
]
Group = Annotated[
    str | None, Option(metavar="COL", help="Keep rows with the same value in one fold. No feature.")
]
Order = Annotated[
    str | None,
    Option(metavar="COL", help="Always test on later rows; `row` is the file's own order."),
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
        list[str] | None,
        _reading(metavar="COL", help="Embed this column of texts; use no other. Can be repeated."),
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
    types: Annotated[
        list[str] | None,
        _column(
            "--type",
            metavar="COL=KIND",
            help="Read a column as a number, category, date or boolean. Can be repeated.",
        ),
    ] = None
    guesses: Annotated[
        str | None,
        _column(metavar="COL", help="Cheap, unreliable labels to learn from too. Not a feature."),
    ] = None
    with_columns: Annotated[
        bool, _column("--with-columns", help="Use the other columns beside --text or --vectors.")
    ] = False


Method = Annotated[
    Literal["svm", "knn", "gp", "auto"],
    Option(help="A tuned SVM, nearest neighbours, a Gaussian process, or as `fit` chooses."),
]


@dataclass(frozen=True)
class TrainOptions:
    """The settings of a model, with the defaults of `train`."""

    method: Method = "svm"
    task: Annotated[
        Literal["classification", "regression"] | None,
        _training(help="For gp and auto: classes or amounts. Told from the labels by default."),
    ] = None
    positive: Annotated[
        str | None, _training(metavar="CLASS", help="Train this class against all the rest.")
    ] = None
    effort: Annotated[
        Literal["auto", "fast", "full"],
        _training(help="SVM: refine while it helps, not at all, or to the exact SVM."),
    ] = "auto"
    scoring: Annotated[
        str | None,
        _training(
            metavar="NAME",
            help="What predictions aim at: gmean, f1 or any scikit-learn scorer. By default "
            "accuracy, and for a tuned --method svm balanced_accuracy.",
        ),
    ] = None
    cost: Annotated[
        float | None,
        _training("-C", metavar="X", help="SVM: this C, and no tuning or class weights."),
    ] = None
    gamma: Annotated[float | None, _training(metavar="X", help="SVM: this gamma, likewise.")] = None
    kernel: Annotated[
        Literal["rbf", "linear", "poly", "sigmoid"] | None,
        _training(help="SVM: this kernel, likewise."),
    ] = None
    time_limit: Annotated[
        float | None,
        _training(metavar="SECONDS", help="Stop then, with the best model so far."),
    ] = None
    seed: Seed = 0

    def settings(self) -> dict[str, Any]:
        """The parameters of a model that are not at their defaults."""
        fixed = {"C": self.cost, "gamma": self.gamma, "kernel": self.kernel}
        is_tuned_svm = self.method == "svm" and set(fixed.values()) == {None}
        given = fixed | {
            "method": self.method,
            "positive": self.positive,
            "effort": None if self.effort == "auto" else self.effort,
            "scoring": self.scoring or ("balanced_accuracy" if is_tuned_svm else None),
            "time_limit": self.time_limit,
            "random_state": self.seed,
        }
        return {name: value for name, value in given.items() if value is not None}

    def labels_are(self) -> "datasets.Task | None":
        """The task, or None where the labels may decide it."""
        from fewfit.models.methods import METHODS

        may_be_amounts = "regression" in METHODS[self.method].fits and not self.positive
        return self.task or (None if may_be_amounts else "classification")


def data_options(
    file: FileOptions,
    columns: ColumnOptions = ColumnOptions(),
    task: "datasets.Task | None" = "classification",
) -> "DataOptions":
    """The flags as the application takes them."""
    from fewfit.features import ColumnChoices
    from fewfit.tables import ReadOptions
    from fewfit.workflow import DataOptions

    reading = ReadOptions(
        header=file.header,
        separator=file.separator,
        sheet=file.sheet,
        encoding=file.encoding,
        decimal=file.decimal,
        day_first=None if file.dates is None else file.dates == "day-first",
    )
    return DataOptions(
        target=columns.target,
        task=task,
        id=file.id,
        guesses=columns.guesses,
        choices=ColumnChoices(
            text=file.text or (),
            ignore=columns.ignore or (),
            keep=columns.keep or (),
            types=dict(map(_name_and_kind, columns.types or ())),
            embedding=file.embedding,
        ),
        vectors=file.vectors,
        with_columns=columns.with_columns,
        reading=reading,
    )


def _name_and_kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name:
        raise InputError(f"--type takes COL=KIND, as in postcode=category, not {text!r}.")
    return name, kind.strip().lower()


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Turns each parameter that is a dataclass of options into those options, for Typer."""
    own = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    parameters = [parameter for name, parameter in own.items() if name not in groups]
    parameters += [parameter for group in fields.values() for parameter in group.values()]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    flattened.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    )
    return flattened
