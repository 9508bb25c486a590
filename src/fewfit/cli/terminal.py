"""Standard error, where progress, notices and warnings go, and tables for standard output."""

import json
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from fewfit.common.messages import with_flags
from fewfit.common.progress import listening

_MOST_WARNINGS = 30
_COMPILING = "Compiling for this machine, on first use only..."


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Users' text with control characters made visible, so that none acts on the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class WarningPrinter:
    """Prints each different warning once, on one line."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, message: Warning | str, *_where: Any, **_more: Any) -> None:
        text = with_flags(str(message)).replace("\n", " ")
        if text not in self._seen and len(self._seen) <= _MOST_WARNINGS:
            self._seen.add(text)
            say(f"warning: {text}" if len(self._seen) <= _MOST_WARNINGS else "warning: and more.")


@contextmanager
def working(bars: bool = True) -> Iterator[None]:
    """Shows progress if standard error is a terminal, and says so when Numba compiles."""
    with ExitStack() as stack:
        stack.enter_context(_compile_notice())
        if bars and sys.stderr.isatty():
            stack.enter_context(_progress_bars())
        yield


def _compile_notice() -> Any:
    from numba.core import event

    class Notice(event.Listener):
        first = threading.Lock()

        def on_start(self, _event: Any) -> None:
            if self.first.acquire(blocking=False):
                say(_COMPILING)

        def on_end(self, _event: Any) -> None:
            pass

    return event.install_listener("numba:compile", Notice())


@contextmanager
def _progress_bars() -> Iterator[None]:
    """A bar for the latest stage, under one for each unfinished stage that it is a step of."""
    from rich import progress
    from rich.console import Console

    columns = [
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
    ]
    bars = progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )

    def show(stage: str, done: float, total: float | None) -> None:
        tasks = bars.tasks
        shown = [task.description for task in tasks]
        depth = shown.index(stage) if stage in shown else len(shown)
        for position, task in enumerate(tasks):
            is_over = task.total is None or task.finished or position > 0
            if position > depth or (position < depth and is_over):
                bars.remove_task(task.id)
        current = tasks[depth].id if stage in shown else bars.add_task(stage, total=total, count="")
        count = f"{done:,.0f} of {total:,.0f}" if total else f"{done:,.0f}" if done else ""
        bars.update(current, completed=done, total=total, count=count)

    with bars, listening(show):
        yield


def print_json(report: Any) -> None:
    """Print a report, which may hold NumPy values."""
    plain = json.loads(
        json.dumps(report, default=lambda value: value.tolist()), parse_constant=lambda _: None
    )
    print(json.dumps(plain, indent=2, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """Aligned columns, of which the first `left` are text and the rest figures."""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["─" * width for width in widths])
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            cell + gap if position < left else gap + cell
            for position, (cell, gap) in enumerate(zip(line, gaps, strict=True))
        ]
        print("  ".join(cells).rstrip())
    print()
