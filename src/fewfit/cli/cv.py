from dataclasses import dataclass, replace
from typing import Annotated, Literal

from typer import Option

from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    Group,
    Json,
    LabelFiles,
    Order,
    Plot,
    ReportFile,
    Scheduler,
    TrainOptions,
    data_options,
)
from fewfit.cli.terminal import print_json, say, working
from fewfit.common.messages import recording_notices


@dataclass(frozen=True)
class _Options(TrainOptions):
    method: Annotated[
        Literal["svm", "knn", "gp", "auto"] | None,
        Option(help="A method of `train`. By default auto, as `fit` chooses."),
    ] = None  # type: ignore[assignment]


def cv(
    data: Data,
    labels: LabelFiles = None,
    *,
    folds: Annotated[int, Option(metavar="K", min=2, help="Parts to split the rows into.")] = 5,
    repeats: Annotated[int, Option(metavar="N", min=1, help="Times to shuffle and split.")] = 5,
    group: Group = None,
    order: Order = None,
    plot: Plot = None,
    report: ReportFile = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    training: _Options,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Estimate a model's scores by cross-validation.

    Runs repeated stratified k-fold on the labelled rows, and prints means over the folds. The model
    is the one that `fit` makes, unless --method, -C, --gamma or --kernel name one of `train`'s.
    """
    from fewfit.cli.fitting import check_settings, model_for
    from fewfit.cli.opening import opened
    from fewfit.cli.reports import print_scores
    from fewfit.workflow import check_report, cross_validate

    is_fixed_svm = {training.cost, training.gamma, training.kernel} != {None}
    training = replace(training, method=training.method or ("svm" if is_fixed_svm else "auto"))
    options = data_options(file, columns, training.labels_are())
    check_settings(training, scheduler)
    check_report(report, [data, *(labels or ())])
    with (
        working(),
        recording_notices() as notices,
        opened(data, labels, options, scheduler) as given,
    ):
        scores = cross_validate(
            model_for(given, training),
            given.data,
            groups=group,
            order=order,
            folds=folds,
            repeats=repeats,
            plot=plot,
            random_state=training.seed,
        )
        if report:
            scores.write(report, notices)
    if as_json:
        print_json(scores)
    else:
        print_scores(scores, f"{scores['repeats']} × {folds} folds of {scores['rows']:,} rows")
    if report:
        say(f"Wrote the report to {report}")
