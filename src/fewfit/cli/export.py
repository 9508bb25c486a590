from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from fewfit.cli.options import Model
from fewfit.cli.terminal import printable


def export(
    model: Model,
    *,
    file_format: Annotated[Literal["libsvm", "onnx"], Option("--format", help="The runtime.")],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The file to write.")],
) -> None:
    """Write a model for an ONNX runtime, or an SVM for LIBSVM.

    What the format cannot hold, such as the encoding of columns, goes in files beside it.
    """
    from fewfit.export import export_model, side_files
    from fewfit.storage import load
    from fewfit.workflow import check_output

    check_output(output, [model])
    for path in side_files(output):
        check_output(path, [model])
    written, steps = export_model(load(model), file_format, output)
    print(printable(f"Wrote {', '.join(map(str, written))}. To predict:"))
    for number, step in enumerate(steps, 1):
        print(printable(f"  {number}. {step}"))
