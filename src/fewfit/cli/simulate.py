from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from fewfit.cli.options import ColumnOptions, Data, FileOptions, Json, Seed, Task, data_options
from fewfit.cli.terminal import print_json, print_table, say, working

if TYPE_CHECKING:
    from fewfit.workflow.curves import Simulation


def simulate(
    data: Data,
    *,
    n: Annotated[int, Option("-n", metavar="N", min=1, help="Labels to reveal in all.")] = 600,
    batch_size: Annotated[int, Option(metavar="N", min=1, help="Labels to reveal at once.")] = 25,
    strategy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Compare only this with random picks. Can be repeated. "
            "By default auto and coverage; with --method nearest, all.",
        ),
    ] = None,
    method: Annotated[
        Literal["auto", "gp", "svm", "knn", "nearest"] | None,
        Option(help="Score this model: by default auto, as `fit` makes it; or the nearest label."),
    ] = None,
    scoring: Annotated[
        str | None,
        Option(metavar="NAME", help="Any score that `fit` takes. By default accuracy, or r2."),
    ] = None,
    task: Task = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Replays to average over.")] = 5,
    pool_size: Annotated[
        int | None, Option(metavar="N", min=1, help="Pick from a sample of this many rows.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the curves, as .png, .svg or .pdf.")
    ] = None,
    as_json: Json = False,
    seed: Seed = 0,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Replay labelling on labelled data, to see what each strategy would have saved.

    Scores are on rows held out of the pool, and by default of the model that `fit` makes.
    """
    from fewfit.active import NEED_CLASSES
    from fewfit.common.plotting import check_drawable
    from fewfit.workflow import open_data, simulation, with_labels

    check_drawable(plot)
    if task is None and not NEED_CLASSES.isdisjoint(strategy or ()):
        task = "classification"
    with working():
        opened = open_data(data, data_options(file, columns, task))
        dataset = with_labels(opened, (), task).for_training()
        if unlabelled := len(dataset.table) - dataset.n_labelled:
            say(f"Leaving out {unlabelled:,} rows without a label.")
        if dataset.guesses:
            say(dataset.guesses.agreement(dataset.target).sentence)
        result = simulation.simulate(
            dataset,
            None,
            strategy,
            n_labels=n,
            batch_size=batch_size,
            n_seeds=seeds,
            pool_size=pool_size,
            method=method,
            scoring=scoring,
            task=dataset.target.task,
            random_state=seed,
            **opened.columns.parameters(),
        )
    if as_json:
        print_json(_report(result))
    else:
        _print(result, seeds)
    if plot:
        result.plot(plot)
        say(f"Drew the curves in {plot}.")


def _report(result: "Simulation") -> dict[str, Any]:
    needed = result.labels_to_match_random
    return {
        "pool_size": result.pool_size,
        "test_size": result.test_size,
        "labels": result.labels,
        "method": result.method,
        "scoring": result.scoring,
        "baseline": result.baseline,
        "why_no_saving": result.why_no_saving,
        "strategies": {
            name: {
                "labels_to_match_random": needed[name],
                f"mean_{result.scoring}": runs.mean(),
                str(result.scoring): runs.mean(axis=0),
            }
            for name, runs in result.scores.items()
        },
    }


def _print(result: "Simulation", seeds: int) -> None:
    from fewfit.scores import title_of

    last, what = result.labels[-1], f"{title_of(result.scoring)} of --method {result.method}"
    print(
        f"The {what} on {result.test_size:,} held-out rows, picking from "
        f"{result.pool_size:,}; mean of {seeds} {'seed' if seeds == 1 else 'seeds'}.\n"
    )
    unmatched = "-" if result.why_no_saving else f"> {last:,}"
    needed = {name: count or unmatched for name, count in result.labels_to_match_random.items()}
    lines = [
        [name, f"{runs[:, -1].mean():.3f}", f"{runs.mean():.3f}", needed[name]]
        for name, runs in result.scores.items()
    ]
    print_table(
        ["strategy", f"at {last:,} labels", "over the curve", f"labels to match random's {last:,}"],
        [*lines, ["(doing nothing)", f"{result.baseline:.3f}", f"{result.baseline:.3f}", ""]],
    )
    if result.why_no_saving:
        print(f"\nNo saving is claimed: {result.why_no_saving}.")
