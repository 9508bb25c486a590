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
    ReportFile,
    data_options,
)
from fewfit.cli.terminal import print_json, say, working
from fewfit.common.messages import recording_notices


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
    report: ReportFile = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Score a model on labelled rows.

    Prints each score with its interval, beside that of doing nothing. For classes it adds recall
    and precision, the confusion matrix, and what each threshold would flag or answer.
    """
    from fewfit import workflow
    from fewfit.cli.reports import print_scores

    workflow.check_report(report, [model, data, *(labels or ())])
    trained = workflow.open_model(model, data_options(file))
    options = data_options(file, ColumnOptions(target=target or trained.target_), trained.task)
    with working(), recording_notices() as notices:
        dataset = workflow.open_dataset(data, labels or (), options, trained)
        scores = workflow.evaluate(trained, dataset, positive=positive, plot=plot)
        if report:
            scores.write(report, notices)
    if as_json:
        print_json(scores)
    else:
        print_scores(scores, f"on {scores['rows']:,} rows")
    if report:
        say(f"Wrote the report to {report}")
