"""CSV, TSV and columns lined up with spaces, with every cell as text."""

import csv
import gzip
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewfit.common.messages import InputError, notify, parameter
from fewfit.tables.layout import SAMPLE_ROWS, find_layout, usual_width
from fewfit.tables.limits import PART_CELLS
from fewfit.tables.options import ReadOptions

_SAMPLE_CHARACTERS = 1 << 21
_BLOCK_BYTES = 1 << 20
# Tab-separated files often leave quotation marks in their text unescaped.
_DIALECTS = [(",", True), ("\t", False), ("\t", True), (";", True), ("|", True)]
_NAMED_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}
# A cell of columns lined up with spaces: one word, or else words with single spaces between.
_ALIGNED_CELLS = [re.compile(r'"([^"]*)"|(\S+)'), re.compile(r'"([^"]*)"|(\S+(?: \S+)*)')]


class _Sample(NamedTuple):
    separator: str
    quoted: bool
    rows: list[list[str]]
    lines_before: list[int]


def open_bytes(path: Path) -> Any:
    return gzip.open(path) if _is_gzipped(path) else path.open("rb")


def open_text(path: Path, encoding: str) -> IO[str]:
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    return io.TextIOWrapper(open_bytes(path), codec, newline="")


def read_delimited(path: Path, options: ReadOptions, stream: bool) -> Iterator[pa.Table]:
    with open_text(path, options.encoding) as file:
        lines = list(islice(_first_lines(file), 20 * SAMPLE_ROWS))
    sample = _best_sample(lines, options.separator)
    if (cell := _aligned_cell(lines, sample, options.separator)) is not None:
        yield from _read_aligned(path, options, cell)
        return
    layout = find_layout(sample.rows, path.name, options)
    if not any(sample.rows[layout.start :]):
        yield pa.table({name: pa.array([], pa.string()) for name in layout.names})
        return
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(sample.separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    settings = (
        pa.csv.ReadOptions(
            column_names=layout.names,
            skip_rows=sample.lines_before[layout.start],
            block_size=max(_BLOCK_BYTES * (1 if stream else 4), 100 * max(map(len, lines))),
            encoding=options.encoding,
            use_threads=not stream,
        ),
        pa.csv.ParseOptions(
            delimiter=sample.separator,
            quote_char='"' if sample.quoted else False,
            newlines_in_values=sample.quoted,
            invalid_row_handler=on_ragged,
        ),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(layout.names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    source = pa.input_stream(str(path), compression="gzip" if _is_gzipped(path) else None)
    try:
        parts = (
            pa.csv.open_csv(source, *settings) if stream else [pa.csv.read_csv(source, *settings)]
        )
        for cells in map(pa.table, parts):
            _check_quotes(cells, sample.separator, path.name)
            yield cells
    except pa.ArrowInvalid as error:
        if ragged and not stream:  # only the reader that goes in order knows line numbers
            deque(read_delimited(path, options, stream=True), maxlen=0)
        if ragged:
            row = ragged[0]
            counts = row.actual_columns, row.expected_columns
            raise InputError(_ragged_message(row.number, *counts, row.text, path.name)) from None
        if "invalid UTF8" in str(error):
            raise UnicodeError from None
        if "straddl" in str(error):
            raise InputError(
                f"{path.name} has a row of over 1 MB, or a quotation mark that is left open; "
                "shorten the row, or close the quotation."
            ) from None
        raise


def _aligned_cell(lines: list[str], best: _Sample, separator: str | None) -> re.Pattern[str] | None:
    """The pattern of a cell, if runs of spaces give all first lines as many cells, several."""
    lines = [line.strip() for line in lines[:SAMPLE_ROWS] if line.strip()[:1] not in ("", "#")]
    has_runs = [bool(re.search(r"\s\s", line)) for line in lines]
    if separator is not None:
        is_likely = separator == "space" or (separator == " " and all(has_runs))
    elif best.separator == "\t":
        is_likely = all("  " in line for line in lines)
    else:  # a single column of texts has no such runs, and few figures
        is_split = bool(lines) and best.separator in lines[0]
        figures = sum(bool(re.search(r"(^|\s)-?[\d.]+(\s|$)", line)) for line in lines)
        is_likely = (
            not is_split and len(lines) > 1 and 2 * max(sum(has_runs), figures) >= len(lines)
        )
    for cell in _ALIGNED_CELLS if is_likely else []:
        widths = {len(cell.findall(line)) for line in lines}
        if len(widths) == 1 and min(widths) > 1:
            return cell
    return _ALIGNED_CELLS[0] if separator == "space" else None


def _read_aligned(path: Path, options: ReadOptions, cell: re.Pattern[str]) -> Iterator[pa.Table]:
    with open_text(path, options.encoding) as file:
        rows = ([quoted or bare for quoted, bare in cell.findall(line)] for line in file)
        rows = ([] if row and row[0].startswith("#") else row for row in rows)
        head = list(islice(rows, SAMPLE_ROWS))
        names, start = find_layout(head, path.name, options)
        numbered = islice(enumerate(chain(head, rows), 1), start, None)
        while part := list(islice(numbered, 1 + PART_CELLS // len(names))):
            for number, row in part:
                if row and len(row) != len(names):
                    raise InputError(
                        _ragged_message(number, len(row), len(names), " ".join(row), path.name)
                    )
            columns = [[row[at] or None for _, row in part if row] for at in range(len(names))]
            yield pa.table([pa.array(column, pa.string()) for column in columns], names=names)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _first_lines(file: IO[str]) -> Iterator[str]:
    size = 0
    while size < _SAMPLE_CHARACTERS and (line := file.readline()):
        size += len(line)
        yield line


def _best_sample(lines: list[str], separator: str | None) -> _Sample:
    """The lines, split by the dialect under which most of them are rows of one width."""
    if separator is not None:
        separator = _NAMED_SEPARATORS.get(separator, separator)
        if len(separator) != 1 or not separator.isascii():
            raise InputError(
                f"{parameter('separator')} takes one character, 'tab' or 'space', "
                f"not {separator!r}."
            )
        return _split(lines, separator, True)

    def evenness(sample: _Sample) -> tuple[int, ...]:
        width, count = usual_width(sample.rows)
        is_table = width > 1 and 2 * count >= sum(map(bool, sample.rows))
        # Commas lose a tie, because they also occur inside numbers and text.
        return (count, sample.separator != ",", width, sample.quoted) if is_table else (0,)

    return max((_split(lines, *dialect) for dialect in _DIALECTS), key=evenness)


def _split(lines: list[str], separator: str, quoted: bool) -> _Sample:
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, quoting=quoting)
    sample = _Sample(separator, quoted, [], [0])
    for row in islice(reader, SAMPLE_ROWS):
        sample.rows.append(row)
        sample.lines_before.append(reader.line_num)
    return sample


def _ragged_message(line: int, n_cells: int, expected: int, text: str, source: str) -> str:
    return (
        f"Line {line} of {source} has {n_cells} cells where "
        f"{expected} are expected: {text[:60]!r}; "
        f"mend or delete it, or pass {parameter('separator')}."
    )


def _check_quotes(cells: pa.Table, separator: str, source: str) -> None:
    """A stray quote can swallow the rows below it and still leave a row of the right length."""
    last = cells.num_columns - 1
    for position, column in enumerate(cells.columns):
        if not last or not any(map(_has_line_break, column.chunks)):
            continue
        for text in column.filter(pc.match_substring(column, "\n")).to_pylist():
            first, *below = (line.count(separator) for line in text.splitlines())
            if first == last - position and set(below[:-1] or below) == {last}:
                fault = (
                    f"A quotation mark before {text[:40]!r} in {source} seems to be left open, "
                    "and to take in the rows below; close or remove it."
                )
                if separator != "," or last > 2 or ", " not in text:
                    raise InputError(fault)
                notify(fault)  # prose can have one or two commas in each line, before spaces
                return


def _has_line_break(chunk: pa.Array) -> bool:
    characters = chunk.buffers()[2]
    return characters is not None and b"\n" in characters.to_pybytes()
