from typing import Annotated, Literal

from typer import Option

from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    Group,
    Json,
    LabelFiles,
    ModelOutput,
    Order,
    ReportFile,
    Scheduler,
    Seed,
    Task,
    TrainOptions,
    data_options,
)
from fewfit.cli.terminal import print_json, say, working


def fit(
    data: Data,
    labels: LabelFiles = None,
    *,
    output: ModelOutput,
    task: Task = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="Tell this class from all the rest.")
    ] = None,
    scoring: Annotated[
        str,
        Option(
            metavar="NAME",
            help="What predictions aim at; gmean, f1, auc or any scorer of scikit-learn.",
        ),
    ] = "accuracy",
    effort: Annotated[
        Literal["fast", "auto", "full"],
        Option(help="fast: the Gaussian process alone. full: more members, for longer."),
    ] = "auto",
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop about then, with the best model so far.")
    ] = None,
    group: Group = None,
    order: Order = None,
    report: ReportFile = None,
    as_json: Json = False,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Fit the best model to the labelled rows, with nothing to choose.

    The labels may be classes or amounts. Prints which columns mattered, and a score on held-out
    rows beside that of doing nothing. With a column of dates, it also tests on the latest rows.
    """
    from fewfit.cli.fitting import fit_and_save
    from fewfit.cli.reports import print_fit

    training = TrainOptions(
        "auto",
        task=task,
        positive=positive,
        scoring=scoring,
        effort=effort,
        time_limit=time_limit,
        seed=seed,
    )
    options = data_options(file, columns, training.labels_are())
    with working():
        summary = fit_and_save(
            data, labels, output, options, scheduler, training, True, group, order, report
        )
    if as_json:
        print_json(summary)
    else:
        print_fit(summary, scoring)
    if report:
        say(f"Wrote the report to {report}")
