from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewfit.cli.options import ColumnOptions, FileOptions, data_options
from fewfit.cli.terminal import say, working
from fewfit.common.messages import InputError


def embed(
    data: Annotated[
        Path, Argument(metavar="SOURCE", help="A folder of images, or a table and --text COL.")
    ],
    *,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="The .npy file to write.")
    ],
    file: FileOptions,
) -> None:
    """Turn texts or images into vectors, for --vectors or for other programs.

    For a folder, the .files.txt beside FILE names the image of each row. The other commands
    embed by themselves, and need no such file.
    """
    import numpy as np

    from fewfit.embedding import FILE
    from fewfit.tables import atomic
    from fewfit.workflow import check_output, open_data

    if output.suffix.lower() != ".npy":
        raise InputError(f"Vectors are written in NumPy's format; give -o {output.stem}.npy.")
    if file.vectors or not (file.text or data.is_dir()):
        raise InputError("Give a folder of images, or a table and --text COL, and no --vectors.")
    check_output(output, [data])
    with working():
        opened = open_data(data, data_options(file, ColumnOptions(target="")))
        dataset = opened.dataset
        vectors = dataset.features(opened.columns).matrix
    if data.is_dir():
        with atomic(output.with_suffix(".files.txt"), "utf-8") as listing:
            listing.writelines(f"{name}\n" for name in dataset.table.cells[FILE].to_pylist())
    with atomic(output) as written:
        np.save(written, vectors)
    say(f"Wrote {len(vectors):,} vectors of {vectors.shape[1]:,} numbers to {output}")
