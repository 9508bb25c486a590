import shlex
from collections.abc import Iterator
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from fewfit.cli.options import (
    ColumnOptions,
    Data,
    FileOptions,
    Json,
    LabelFiles,
    Seed,
    Task,
    data_options,
)
from fewfit.cli.terminal import print_json, working
from fewfit.common.messages import InputError, parameter, with_flags


def estimate(
    data: Data,
    labels: LabelFiles = None,
    *,
    task: Task = None,
    as_json: Json = False,
    seed: Seed = 0,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Estimate how many rows are of each class, or the mean amount.

    Every label trains a model, and those of random rows correct it: batches from `pick --strategy
    random`, and the page's spot checks. So the 95% interval holds however poor the model is.
    """
    from fewfit.cli.reports import print_estimate
    from fewfit.workflow import estimation, open_data
    from fewfit.workflow.files import read_label_file

    options = data_options(file, columns, task)
    with working():
        given = open_data(data, options)
        batches = [read_label_file(path, given) for path in labels or ()]
        dataset = given.dataset.with_batches(batches, task=task)
        model = estimation.model_for_estimate(
            dataset.target.task, seed, **given.columns.parameters()
        )
        dataset = dataset.encoded(model.choices)
        try:
            is_random = estimation.random_rows(dataset, batches)
            is_own = given.dataset.target.is_labelled
            totals = estimation.estimated(model, dataset, is_random, is_own)
        except estimation.TooFewRandomError as error:
            names = (f"random{number if number > 1 else ''}.csv" for number in count(1))
            output = next(name for name in names if not Path(name).exists())
            words = [data, *(labels or ()), *_flags(columns), *_flags(file)]
            raise InputError(
                f"{error}. Run `fewfit pick {shlex.join(map(str, words))} --strategy random -n 100 "
                f"-o {output}`, fill in column {dataset.target.name!r}, and give that file too."
            ) from None
    report = {
        "target": dataset.target.name,
        "task": dataset.target.task,
        "rows": len(dataset.table),
        "labelled": dataset.n_labelled,
        "random": int(is_random[dataset.target.rows].sum()),
        "estimates": totals.to_dict("index"),
    }
    if as_json:
        print_json(report)
    else:
        print_estimate(report)


def _flags(options: Any) -> Iterator[Any]:
    """The words of the command line that gave these options."""
    for field in fields(options):
        value = getattr(options, field.name)
        if value == field.default:
            continue
        if isinstance(value, bool):
            yield with_flags(parameter(field.name, value))
            continue
        for item in value if isinstance(value, list) else [value]:
            yield from (with_flags(parameter(field.name)), item)
