from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    LabelFiles,
    Scheduler,
    Seed,
    Task,
    data_options,
)
from fewfit.cli.terminal import say, working
from fewfit.common.messages import InputError

if TYPE_CHECKING:
    from fewfit.active.remaining import Remaining
    from fewfit.datasets import LabelledData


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
            help="auto, coverage, uncertain_farthest_first, farthest_first, minimax, margin or "
            "random.",
        ),
    ] = "auto",
    find: Annotated[
        str | None,
        Option(metavar="CLASS", help="Pick the rows most likely to be of this class."),
    ] = None,
    task: Task = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Choose the rows most worth labelling next.

    Writes them as CSV with an empty label column, or to a .json file as Label Studio tasks. No
    row that LABELS list is picked again.
    """
    import numpy as np

    from fewfit.active import NEED_CLASSES, STRATEGIES, ActiveLearner
    from fewfit.cli.opening import opened
    from fewfit.label_files import write_tasks
    from fewfit.tables import write_batch
    from fewfit.workflow import check_output

    if strategy not in STRATEGIES:
        raise InputError(f"There is no strategy {strategy!r}; choose from {', '.join(STRATEGIES)}.")
    check_output(output, [data, *(labels or ()), file.vectors], columns.target)
    if task is None and strategy in NEED_CLASSES:
        task = "classification"
    with ExitStack() as stack:  # a cluster outlasts the bars, to supply the batch's cells
        with working():
            options = data_options(file, columns, task)
            dataset, chosen, images = stack.enter_context(opened(data, labels, options, scheduler))
            find = None if find is None else _class_named(find, dataset)
            learner = ActiveLearner(
                dataset,
                strategy,
                random_state=seed,
                find=find,
                task=dataset.target.task,
                **chosen.parameters(),
            )
            labelled, y, pending = dataset.covered()
            given = replace(dataset.target, y=y).values(np.arange(len(y)))
            learner.teach(labelled, given)
            learner.skip(pending)
            rows, remaining = learner.query(n), learner.remaining_
        if output and output.suffix.lower() == ".json":
            write_tasks(output, dataset.table, rows, images, at_random=strategy == "random")
            step = "Label them in Label Studio and export the project as JSON"
        else:
            write_batch(
                output, dataset.table, rows, dataset.target.name, at_random=strategy == "random"
            )
            step = f"Fill in column {dataset.target.name!r}"
    if find is not None and len(labelled):
        say(_progress(find, list(given).count(find), remaining))
    if (guesses := getattr(dataset, "guesses", None)) and len(labelled):
        say(guesses.agreement(dataset.target).sentence)
    if output and len(rows):
        say(
            f"Wrote {len(rows):,} rows to {output}. {step}, "
            f"then give it after {data.name} to `pick` or `fit`."
        )


def _class_named(name: str, dataset: "LabelledData") -> str:
    """The class that --find means. While no row has a label, any name will do."""
    from fewfit.common.messages import listing
    from fewfit.tables import match_class

    if not dataset.target.classes:
        return name
    guesses = getattr(dataset, "guesses", None)
    classes = (guesses.read(dataset.target) if guesses else dataset.target).classes
    if (known := match_class(name, classes)) is None:
        raise InputError(
            f"No row is labelled {name!r}; label one, or give --find one of: {listing(classes)}."
        )
    return known


def _progress(name: str, found: int, remaining: "Remaining | None") -> str:
    start = f"{found:,} {'row is' if found == 1 else 'rows are'} labelled {name!r}"
    if remaining is None:
        return f"{start}. How many are left cannot be told yet."
    low, high = remaining.low, remaining.high
    if high is None:
        return f"{start}. Probably at least {low:,} are left; how many more cannot be told yet."
    if not high:
        return f"{start}, and none are left."
    return f"{start}. Probably {f'{low:,} to' if low else 'at most'} {high:,} are left."
