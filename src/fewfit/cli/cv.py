import statistics
from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    Json,
    LabelFiles,
    Scheduler,
    TrainOptions,
)
from fewfit.cli.reports import PICKED_ROWS, class_report, print_classes, share
from fewfit.cli.terminal import print_json, print_table, working


def cv(
    data: Data,
    labels: LabelFiles = None,
    *,
    folds: Annotated[int, Option(metavar="K", min=2, help="Parts to split the rows into.")] = 5,
    repeats: Annotated[int, Option(metavar="N", min=1, help="Times to shuffle and split.")] = 5,
    as_json: Json = False,
    scheduler: Scheduler = None,
    training: TrainOptions,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Estimate a model's scores by cross-validation.

    Runs repeated stratified k-fold on the labelled rows, and prints means over the folds.
    """
    from fewfit.cli.cluster import opened
    from fewfit.common.messages import notify
    from fewfit.models import Confusion, Recipe

    with working(), opened(data, labels, file, columns, scheduler, training) as (dataset, jobs, _):
        results = list(jobs.cross_validate(dataset, Recipe(**asdict(training)), folds, repeats))
        labelled = dataset.n_labelled
    if dataset.picked:
        notify(PICKED_ROWS)
    each = [
        fold.confusion.figures()
        | {"train_seconds": fold.train_seconds, "predict_seconds": fold.predict_seconds}
        for fold in results
    ]
    values = {
        name: [fold[name] for fold in each] for name in each[0] if all(name in f for f in each)
    }
    pooled = Confusion(results[0].confusion.classes, sum(fold.confusion.counts for fold in results))
    report: dict[str, Any] = {
        "rows": labelled,
        "folds": folds,
        "repeats": repeats,
        **{name: statistics.fmean(series) for name, series in values.items()},
        "std": {name: statistics.stdev(series) for name, series in values.items()},
        **class_report(pooled),
        "each_fold": each,
    }
    if as_json:
        print_json(report)
        return
    lines = [(name, share(report[name]), share(report["std"][name])) for name in values]
    print_table([f"{repeats} × {folds} folds of {report['rows']:,} rows", "mean", "std"], lines)
    if repeats > 1:
        print(f"Each row is counted once in each of the {repeats} repeats.", end="\n\n")
    print_classes(report)
