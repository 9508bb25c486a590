"""Writing files so that nothing is lost, and CSV so that nothing runs."""

import csv
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from fewfit.common.messages import InputError

_NOT_CSV = (".gz", ".json", ".jsonl", ".npy", ".ods", ".parquet", ".xls", ".xlsx")
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r", "\n")
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_HARMLESS = re.compile(r"[+-] ?[\d.,]+(e[+-]?\d+)?%?|[+-]+|[=@]", re.IGNORECASE)


def check_folder(output: Path) -> None:
    if not output.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {output.parent}; create it first.")


def draft_of(output: Path) -> Path:
    """A hidden, unused name beside `output`, under which to write it."""
    return output.with_name(f".{output.name[:100]}.{secrets.token_hex(4)}.tmp")


@contextmanager
def atomic(path: Path, encoding: str | None = None) -> Iterator[IO[Any]]:
    """A file that takes the place of `path` once it is whole. Binary, unless given an encoding."""
    mode, newline = ("b", None) if encoding is None else ("", "")
    if path.exists() and not path.is_file():  # a device or a pipe, which must not be replaced
        with path.open("w" + mode, encoding=encoding, newline=newline) as file:
            yield file
        return
    path = path.resolve()
    check_folder(path)
    draft = draft_of(path)
    try:
        with draft.open("x" + mode, encoding=encoding, newline=newline) as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            _force_to_disk(file)
        draft.replace(path)
    except OSError as error:
        if error.filename != str(draft):
            raise
        is_locked = isinstance(error, PermissionError) and draft.exists()
        cause = f"{error.strerror} (close it, if it is open)" if is_locked else error.strerror
        raise OSError(error.errno, cause, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _force_to_disk(file: IO[Any]) -> None:
    if sys.platform == "darwin":  # where fsync leaves the bytes in the drive's cache
        import fcntl

        with suppress(OSError):  # network drives refuse it
            fcntl.fcntl(file.fileno(), fcntl.F_FULLFSYNC)
            return
    os.fsync(file.fileno())


class _Lines:
    """Takes a CSV writer's lines, which end in CR LF so that it quotes a cell that has either.

    Passes them on with LF alone, and to a terminal with control characters made visible.
    """

    def __init__(self, file: IO[str]) -> None:
        self._file, self._is_terminal = file, file.isatty()

    def write(self, line: str) -> None:
        text = line.removesuffix("\r\n")
        if self._is_terminal:
            text = _CONTROL.sub(lambda control: repr(control[0])[1:-1], text)
        self._file.write(text + "\n")


@contextmanager
def csv_output(path: Path | None, encoding: str = "utf-8") -> Iterator[Any]:
    """A CSV writer to `path`, or with None to standard output."""
    if path is None:
        yield csv.writer(_Lines(sys.stdout))
        return
    suffix = path.suffix.lower()
    if suffix in _NOT_CSV:
        raise InputError(f"The output is CSV; give -o a name that ends in .csv, not {suffix}.")
    with atomic(path, encoding) as file:
        yield csv.writer(_Lines(file), delimiter="\t" if suffix == ".tsv" else ",")


def inert(cells: Iterable[str]) -> list[str]:
    """The cells, with an apostrophe before any that a spreadsheet would run as a formula."""
    return ["'" + cell if _would_run(cell) else cell for cell in cells]


def unescaped(cell: str) -> str:
    """Undoes `inert`."""
    return cell[1:] if cell.startswith("'") and _would_run(cell[1:]) else cell


def _would_run(cell: str) -> bool:
    return cell.lstrip(" ").startswith(_FORMULA_START) and not _HARMLESS.fullmatch(cell.strip(" "))
