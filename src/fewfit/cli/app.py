"""Registers the commands, and turns mistakes into one line and an exit status."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import typer

from fewfit import __version__
from fewfit.cli.audit import audit
from fewfit.cli.cv import cv
from fewfit.cli.demo import demo
from fewfit.cli.embed import embed
from fewfit.cli.estimate import estimate
from fewfit.cli.evaluate import evaluate
from fewfit.cli.export import export
from fewfit.cli.fit import fit
from fewfit.cli.help import SectionedCommand
from fewfit.cli.label import label
from fewfit.cli.options import grouped
from fewfit.cli.pick import pick
from fewfit.cli.predict import predict
from fewfit.cli.simulate import simulate
from fewfit.cli.terminal import WarningPrinter, say
from fewfit.cli.train import train
from fewfit.common.messages import InputError, with_flags

MISTAKE, INTERRUPTED, PIPE_CLOSED = 2, 130, 1
_COMMANDS = (
    *(demo, label, pick, fit, train, predict, estimate),
    *(evaluate, cv, audit, simulate, embed, export),
)


class _Command(SectionedCommand):
    def invoke(self, ctx: Any) -> Any:
        _import_libraries()
        return super().invoke(ctx)


@cache
def _import_libraries() -> None:
    """Their objects last for good, so searching them for garbage only slows the start and exit."""
    gc.disable()
    try:
        import_module("fewfit.workflow")
        gc.freeze()
    finally:
        gc.enable()


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fewfit {__version__}")
        raise typer.Exit


def _fewfit(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Label a few rows, fit in seconds. Start with `fewfit demo`."""


def command_group(wanted: str | None = None) -> Any:
    """With the `wanted` command alone, if there is one: building the others would slow it."""
    app = typer.Typer(
        callback=_fewfit,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in [own for own in _COMMANDS if own.__name__ == wanted] or _COMMANDS:
        app.command(cls=_Command)(grouped(command))
    return typer.main.get_command(app)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = WarningPrinter()
            status = command_group(arguments[0]).main(arguments, "fewfit", standalone_mode=False)
        sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except BrokenPipeError:  # as in `fewfit predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (InputError, OSError, MemoryError, typer.TyperException) as error:
        say("error: " + " ".join(with_flags(_explain(error)).split()))
        return MISTAKE
    return status if isinstance(status, int) else 0


def _explain(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "fewfit"
        return f"{error.format_message()} See `{command} --help`."
    if isinstance(error, MemoryError):
        return f"Out of memory ({error}); use fewer rows, or --ignore columns of many categories."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    return str(error)
