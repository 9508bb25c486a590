from typing import Annotated

from typer import Option

from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    Json,
    LabelFiles,
    Plot,
    Scheduler,
    TrainOptions,
    data_options,
)
from fewfit.cli.reports import print_scores
from fewfit.cli.terminal import print_json, working


def cv(
    data: Data,
    labels: LabelFiles = None,
    *,
    folds: Annotated[int, Option(metavar="K", min=2, help="Parts to split the rows into.")] = 5,
    repeats: Annotated[int, Option(metavar="N", min=1, help="Times to shuffle and split.")] = 5,
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows with the same value in one fold.")
    ] = None,
    order: Annotated[
        str | None,
        Option(metavar="COL", help="Always test on later rows; `row` is the file's own order."),
    ] = None,
    plot: Plot = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    training: TrainOptions,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Estimate a model's scores by cross-validation.

    Runs repeated stratified k-fold on the labelled rows, and prints means over the folds. For the
    model of `fit`, pass --method auto --scoring accuracy.
    """
    from fewfit.cli.fitting import check_settings, model_for
    from fewfit.cli.opening import opened
    from fewfit.workflow import cross_validate

    options = data_options(file, columns, training.labels_are())
    check_settings(training, scheduler)
    with working(), opened(data, labels, options, scheduler) as source:
        report = cross_validate(
            model_for(source, training),
            source.data,
            groups=group,
            order=order,
            folds=folds,
            repeats=repeats,
            plot=plot,
            random_state=training.seed,
        )
    if as_json:
        print_json(report)
    else:
        print_scores(report, f"{report['repeats']} × {folds} folds of {report['rows']:,} rows")
