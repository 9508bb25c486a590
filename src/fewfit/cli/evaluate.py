from typing import Annotated

from typer import Option

from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    Json,
    LabelFiles,
    Model,
    Plot,
    Positive,
    data_options,
)
from fewfit.cli.terminal import print_json, working


def evaluate(
    model: Model,
    data: Data,
    labels: LabelFiles = None,
    *,
    target: Annotated[
        str | None, Option(metavar="COL", help="The label column, if not the one trained on.")
    ] = None,
    positive: Positive = None,
    plot: Plot = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Score a model on labelled rows.

    Prints each score with its interval, beside that of doing nothing. For classes it adds recall
    and precision, the confusion matrix, and what each threshold would flag.
    """
    from fewfit import workflow
    from fewfit.cli.reports import print_scores

    trained = workflow.open_model(model, data_options(file))
    options = data_options(file, ColumnOptions(target=target or trained.target_), trained.task)
    with working():
        dataset = workflow.open_dataset(data, labels or (), options, trained)
        report = workflow.evaluate(trained, dataset, positive=positive, plot=plot)
    if as_json:
        print_json(report)
    else:
        print_scores(report, f"on {report['rows']:,} rows")
