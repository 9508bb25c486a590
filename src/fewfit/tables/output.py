"""Writing files so that nothing is lost, and CSV so that nothing runs."""

import csv
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_NOT_CSV = (".gz", ".json", ".jsonl", ".npy", ".ods", ".parquet", ".xls", ".xlsx")
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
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
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def csv_output(path: Path | None, encoding: str = "utf-8") -> Iterator[Any]:
    """A CSV writer to `path`, or with None to standard output."""
    if path is None:
        yield csv.writer(sys.stdout, lineterminator="\n")
        return
    suffix = path.suffix.lower()
    if suffix in _NOT_CSV:
        raise ValueError(f"The output is CSV; give -o a name that ends in .csv, not {suffix}.")
    with atomic(path, encoding) as file:
        yield csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")


def inert(cells: Iterable[str]) -> list[str]:
    """The cells, with an apostrophe before any that a spreadsheet would run as a formula."""
    return ["'" + cell if _would_run(cell) else cell for cell in cells]


def unescaped(cell: str) -> str:
    """Undoes `inert`."""
    return cell[1:] if cell.startswith("'") and _would_run(cell[1:]) else cell


def _would_run(cell: str) -> bool:
    return cell.lstrip(" ").startswith(_FORMULA_START) and not _HARMLESS.fullmatch(cell.strip(" "))
