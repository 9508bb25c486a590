from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fewfit.cli.options import ColumnOptions, Data, FileOptions, Json, Seed, data_options
from fewfit.cli.terminal import print_json, print_table, say, working

if TYPE_CHECKING:
    from fewfit.active.simulation import Simulation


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
            "By default all run, minimax only on small pools.",
        ),
    ] = None,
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

    Accuracy is that of the nearest labelled row, on rows held out of the pool.
    """
    from fewfit import active
    from fewfit.active.curves import check_drawable
    from fewfit.features import Transform
    from fewfit.workflow import open_source, with_labels

    if plot:
        check_drawable(plot)
    with working():
        source = open_source(data, data_options(file, columns))
        dataset = with_labels(source, (), "classification").for_training()
        labels, features = dataset.labels, dataset.pool(Transform(**source.columns, rich=False))
        if unlabelled := len(labels.codes) - len(labels.rows):
            say(f"Leaving out {unlabelled:,} rows without a label.")
            features = features[labels.rows]
        result = active.simulate(
            features,
            labels.codes[labels.rows],
            strategy,
            n_labels=n,
            batch_size=batch_size,
            n_seeds=seeds,
            pool_size=pool_size,
            random_state=seed,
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
        "strategies": {
            name: {
                "labels_to_match_random": needed[name],
                "mean_accuracy": runs.mean(),
                "accuracy": runs.mean(axis=0),
            }
            for name, runs in result.accuracy.items()
        },
    }


def _print(result: "Simulation", seeds: int) -> None:
    last, needed = result.labels[-1], result.labels_to_match_random
    print(
        f"Nearest-neighbour accuracy on {result.test_size:,} held-out rows, picking from "
        f"{result.pool_size:,}; mean of {seeds} {'seed' if seeds == 1 else 'seeds'}.\n"
    )
    print_table(
        ["strategy", f"at {last:,} labels", "over the curve", f"labels to match random's {last:,}"],
        [
            [name, f"{runs[:, -1].mean():.3f}", f"{runs.mean():.3f}", needed[name] or f"> {last:,}"]
            for name, runs in result.accuracy.items()
        ],
    )
