import sys
from typing import Annotated

from typer import Option

from fewfit.cli.options import (
    ColumnOptions,
    CsvOutput,
    Data,
    FileOptions,
    LabelFiles,
    Model,
    Positive,
    Scheduler,
    data_options,
)
from fewfit.cli.terminal import say, working
from fewfit.common.messages import InputError


def predict(
    model: Model,
    data: Data,
    labels: LabelFiles = None,
    *,
    output: CsvOutput = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column with the probability of each class.")
    ] = False,
    threshold: Annotated[
        float | None,
        Option(
            metavar="P",
            help="Predict the positive class wherever its probability reaches P. With three "
            "classes or more, leave a row blank unless its likeliest class does.",
        ),
    ] = None,
    top: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Only the N likeliest rows or largest amounts, in order."),
    ] = None,
    positive: Positive = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the three columns that speak most for each answer.")
    ] = False,
    novelty: Annotated[
        bool, Option("--novelty", help="Add how unlike the training rows each row is; 1 is usual.")
    ] = False,
    given: Annotated[
        bool, Option("--given", help="Add each row's own label, from DATA. LABELS implies it.")
    ] = False,
    scheduler: Scheduler = None,
    file: FileOptions,
) -> None:
    """Predict the label of every row, as CSV.

    An amount comes with the ends of its 90% interval. DATA is read a part at a time, so it may be
    larger than memory. With --scheduler, OUT is a new folder, which gets a file for each partition.
    """
    from fewfit import workflow
    from fewfit.cli.opening import predict_parts

    trained = workflow.open_model(model, data_options(file))
    options = data_options(file, ColumnOptions(target=trained.target_), trained.task)
    wanted = workflow.Wanted(
        file.id, probabilities, threshold, positive, top, explain, novelty, {} if given else None
    )
    if labels and scheduler:
        raise InputError(
            "On a cluster, predict shows only DATA's own labels; pass --given instead."
        )
    with working(bars=output is not None or not sys.stdout.isatty()):
        if scheduler is None:
            inputs = [model, data, *(labels or ()), file.vectors]
            workflow.check_output(output, inputs, trained.target_)
            if labels:
                dataset = workflow.open_dataset(data, labels, options, trained)
                wanted = wanted._replace(given=dataset.written_labels())
            parts = workflow.stream_data(data, options, trained)
            count = workflow.write_predictions(trained, parts, output, wanted)
        else:
            count = predict_parts(trained, data, output, wanted, options, scheduler)
    if output:
        say(f"Wrote {count:,} predictions to {output}")
