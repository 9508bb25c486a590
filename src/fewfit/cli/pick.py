from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    LabelFiles,
    Scheduler,
    Seed,
    data_options,
)
from fewfit.cli.terminal import say, working


def pick(
    data: Data,
    labels: LabelFiles = None,
    *,
    n: Annotated[int, Option("-n", metavar="N", min=1, help="How many rows to pick.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="BATCH", help="Write here, not to standard output."),
    ] = None,
    strategy: Annotated[
        str,
        Option(
            metavar="NAME",
            help="coverage, uncertain_farthest_first, farthest_first, minimax, margin or random.",
        ),
    ] = "coverage",
    seed: Seed = 0,
    scheduler: Scheduler = None,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Choose the rows most worth labelling next.

    Writes them as CSV with an empty label column, or to a .json file as Label Studio tasks. No
    row that LABELS list is picked again.
    """
    from fewfit.active import STRATEGIES
    from fewfit.cli.opening import opened
    from fewfit.features import Transform
    from fewfit.label_files import write_tasks
    from fewfit.models import new_learner
    from fewfit.tables import write_batch
    from fewfit.workflow import check_output

    if strategy not in STRATEGIES:
        raise ValueError(f"There is no strategy {strategy!r}; choose from {', '.join(STRATEGIES)}.")
    check_output(output, [data, *(labels or ()), file.vectors], columns.target)
    with ExitStack() as stack:  # a cluster outlasts the bars, to supply the batch's cells
        with working():
            options = data_options(file, columns)
            dataset, chosen, images = stack.enter_context(opened(data, labels, options, scheduler))
            labelled, codes, pending = dataset.covered()
            learner = new_learner(dataset.pool(Transform(**chosen, rich=False)), strategy, seed)
            if len(labelled):
                learner.teach(labelled, codes)
            learner.skip(pending)
            rows = learner.query(n)
        if output and output.suffix.lower() == ".json":
            write_tasks(output, dataset.table, rows, images)
            step = "Label them in Label Studio and export the project as JSON"
        else:
            write_batch(output, dataset.table, rows, dataset.target, at_random=strategy == "random")
            step = f"Fill in column {dataset.target!r}"
    if output and len(rows):
        say(
            f"Wrote {len(rows):,} rows to {output}. {step}, "
            f"then give it after {data.name} to `pick` or `fit`."
        )
