import time
from dataclasses import asdict
from pathlib import Path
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
from fewfit.cli.reports import PICKED_ROWS, print_columns, print_levels
from fewfit.cli.terminal import print_json, printable, working


def train(
    data: Data,
    labels: LabelFiles = None,
    *,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    as_json: Json = False,
    scheduler: Scheduler = None,
    training: TrainOptions,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Train a classifier on the labelled rows.

    Prints what it made of each column, and how the SVM was tuned at each level.
    """
    from fewfit.cli.cluster import opened
    from fewfit.cli.files import check_output
    from fewfit.models import Recipe
    from fewfit.storage import save

    check_output(output, [data, *(labels or ()), file.vectors], columns.target)
    with working(), opened(data, labels, file, columns, scheduler, training) as (dataset, jobs, _):
        start = time.perf_counter()
        model = jobs.train_model(dataset, Recipe(**asdict(training)))
        seconds = time.perf_counter() - start
        save(model, output)
        labelled = dataset.n_labelled
    report = {
        "model": str(output),
        "method": training.method,
        "rows": len(dataset.table),
        "labelled": labelled,
        "picked": dataset.picked,
        "classes": model.classes,
        "features": model.scaler.n_features_in_,
        "seconds": seconds,
        "columns": _columns(dataset, model),
        "levels": getattr(model.classifier, "levels_", []),
    }
    if as_json:
        print_json(report)
    else:
        _print_report(report, training.scoring)


def _columns(dataset: Any, model: Any) -> list[dict[str, Any]]:
    """What became of each column of the file."""
    if not model.columns:
        return []
    if (encoder := model.embedding) is not None:
        width = model.scaler.n_features_in_
        return [{"name": encoder.column, "kind": "text", "note": encoder.name, "features": width}]
    made = {c.name: (c.kind, c.note, len(c.features)) for c in model.encoder.columns_}
    if dataset.id_column:
        made[dataset.id_column] = ("left out", "--id", 0)
    return [
        dict(zip(("name", "kind", "note", "features"), (name, *fate), strict=True))
        for name in dataset.table.columns
        for fate in [made.get(name, ("left out", "--ignore", 0))]
    ]


def _print_report(report: dict[str, Any], scoring: str) -> None:
    if report["columns"]:
        print_columns(report["columns"])
    if report["levels"]:
        print_levels(report["levels"], scoring)
        if report["picked"]:
            print(PICKED_ROWS, end="\n\n")
    name = "an SVM" if report["method"] == "svm" else "a k-NN classifier"
    print(
        f"Trained {name} on {report['labelled']:,} labelled rows of {report['rows']:,}, with "
        f"{report['features']:,} features and {len(report['classes']):,} classes, "
        f"in {report['seconds']:.1f} s."
    )
    print(printable(f"Wrote {report['model']}"))
