from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    Json,
    LabelFiles,
    ModelOutput,
    Scheduler,
    TrainOptions,
    data_options,
)
from fewfit.cli.terminal import print_json, working


def train(
    data: Data,
    labels: LabelFiles = None,
    *,
    output: ModelOutput,
    as_json: Json = False,
    scheduler: Scheduler = None,
    training: TrainOptions,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Train a named method, with its settings in your hands.

    By default that is an SVM, tuned so that all classes count alike. Prints what it made of each
    column, and how the SVM was tuned at each level.
    """
    from fewfit.cli.fitting import fit_and_save
    from fewfit.cli.reports import print_fit

    options = data_options(file, columns, training.labels_are())
    with working():
        report = fit_and_save(data, labels, output, options, scheduler, training, assess=False)
    if as_json:
        print_json(report)
    else:
        print_fit(report, training.settings().get("scoring", "accuracy"))
