"""What every picture needs: a check of its file's name, and a figure that opens no window."""

from os import PathLike
from pathlib import Path
from typing import Any

from fewfit.common.extras import require_extra
from fewfit.common.messages import InputError

_FORMATS = (".png", ".svg", ".pdf")


def check_drawable(path: str | PathLike[str] | None) -> None:
    """Refuse now what drawing would refuse after a long job. None asks for no picture."""
    if path is None:
        return
    path = Path(path)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot draw {path.name!r}; end the name in {', '.join(_FORMATS)}.")
    if not path.parent.is_dir():
        raise InputError(
            f"Cannot draw {path.name!r}: create the folder {str(path.parent)!r} first."
        )
    require_extra("plot", "Drawing", "matplotlib")


def new_figure(width: float, height: float) -> Any:
    """A Matplotlib figure of this size in inches."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")
