from typing import Annotated

from typer import Option

from fewfit.cli.options import ColumnOptions, Data, FileOptions, Json, LabelFiles, Model
from fewfit.cli.reports import PICKED_ROWS, class_report, print_classes, share
from fewfit.cli.terminal import print_json, print_table, working


def evaluate(
    model: Model,
    data: Data,
    labels: LabelFiles = None,
    *,
    target: Annotated[
        str | None, Option(metavar="COL", help="The label column, if not the one trained on.")
    ] = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Score a model on labelled rows.

    Prints accuracy, balanced accuracy, G-mean, each class's recall and precision, and the
    confusion matrix.
    """
    from fewfit.cli.files import open_dataset, open_model
    from fewfit.cli.sources import with_embedding_options
    from fewfit.common.messages import notify
    from fewfit.models import evaluate_model

    trained = with_embedding_options(open_model(model), file)
    with working():
        columns = ColumnOptions(target=target or trained.target)
        dataset = open_dataset(data, labels, file, columns, trained)
        confusion = evaluate_model(trained, dataset)
    if dataset.picked:
        notify(PICKED_ROWS)
    figures = confusion.figures()
    report = {"rows": len(dataset.labels.rows), **figures, **class_report(confusion)}
    if as_json:
        print_json(report)
        return
    lines = [(name, share(value)) for name, value in figures.items()]
    print_table([f"on {report['rows']:,} rows", "score"], lines)
    print_classes(report)
