from fewfit.cli.options import (
    ColumnOptions,
    CsvOutput,
    Data,
    FileOptions,
    LabelFiles,
    Seed,
    data_options,
)
from fewfit.cli.terminal import say, working


def audit(
    data: Data,
    labels: LabelFiles = None,
    *,
    output: CsvOutput = None,
    seed: Seed = 0,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """List the labels most likely to be wrong, as CSV, most suspect first.

    Each is judged by a model that did not see it. Correct the label column where you agree, and
    give the file back as LABELS: it overrules the others.
    """
    from fewfit import workflow
    from fewfit.models import AutoClassifier
    from fewfit.workflow.auditing import write_audit

    options = data_options(file, columns)
    workflow.check_output(output, [data, *(labels or ()), file.vectors], columns.target)
    with working():
        given = workflow.open_data(data, options)
        dataset = workflow.with_labels(given, labels or (), options.task)
        suspects = workflow.audit(
            dataset, model=AutoClassifier(**given.columns.parameters(), random_state=seed)
        )
    write_audit(suspects, dataset, output)
    if output:
        say(
            f"Wrote {len(suspects):,} doubtful labels of {dataset.n_labelled:,} to {output}. "
            f"Correct column {dataset.target.name!r} where it is wrong, "
            f"and give it after {data.name}."
        )
