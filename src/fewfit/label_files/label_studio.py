"""Tasks for Label Studio, and the labels in its JSON export.

Label Studio numbers tasks anew on import, so a task finds its way back by what is in `data`.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import pyarrow as pa

from fewfit.common.messages import InputError, listing, notify
from fewfit.embedding import FILE
from fewfit.tables import ROW, Table, atomic, own_name
from fewfit.tables.batches import random_marks

Json = dict[str, Any]

_RECORD = "record"
_LOCAL_FILES = "/data/local-files/?d="
_NAMED_DISAGREEMENTS = 10
_PATH_SEPARATOR = " / "  # as Label Studio shows a path


class _Vote(NamedTuple):
    control: str
    choices: list[str]
    is_ground_truth: bool


class _Row(NamedTuple):
    cells: dict[str, str]
    votes: list[_Vote]


def write_tasks(
    path: Path, table: Table, rows: Any, folder: Path | None = None, at_random: bool = False
) -> None:
    """Each row's own columns, with the `$image` or else the `$record` that a template can show."""
    shown = table.shown(rows)
    tasks, marks = [], {name: mark for name, [mark] in random_marks(at_random, 1).items()}
    for row, cells in zip(rows, zip(*shown.values(), strict=True), strict=True):
        record = dict(zip(shown, cells, strict=True))
        data: Json = {own_name(name, (ROW, _RECORD)): cell for name, cell in record.items()}
        if folder is None:
            data[_RECORD] = record
        else:
            data["image"] = _LOCAL_FILES + quote(f"{folder.resolve().name}/{record[FILE]}")
        tasks.append({"data": {ROW: int(row), **data, **marks}})
    with atomic(path, "utf-8") as file:
        json.dump(tasks, file, indent=1, ensure_ascii=False)


def is_export(path: Path, annotated: bool = False) -> bool:
    """Whether the file is a list of tasks, and with `annotated`, one that Label Studio wrote."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1 << 20)
    marks = [rb'"annotations"\s*:\s*\[', *([] if annotated else [rb'"data"\s*:\s*\{'])]
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*\[", start) and re.search(b"|".join(marks), start))


def read_export(path: Path, target: str, id_column: str | None = None) -> Table:
    """The tasks as a filled-in batch. A row with no label to trust is left blank.

    Cancelled annotations do not count. Where the others disagree, those marked as ground truth
    decide, or else the majority.
    """
    try:
        rows = _rows(json.loads(path.read_bytes()), id_column)
    except (TypeError, AttributeError, UnicodeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{path.name} is not a whole JSON export ({error}); export it again."
        ) from None
    except InputError as error:
        raise InputError(f"In {path.name}, {error}") from None
    control = _control(path, [vote for row in rows.values() for vote in row.votes], target)
    votes = {
        name: [vote for vote in row.votes if vote.control == control and vote.choices]
        for name, row in rows.items()
    }
    _refuse_several_choices(path, votes)
    _report_disagreements(path, votes)
    records = [rows[name].cells | {own_name(target): _winner(cast)} for name, cast in votes.items()]
    return Table(pa.Table.from_struct_array(pa.array(records)), path.name)


def _rows(tasks: list[Json], id_column: str | None) -> dict[str, _Row]:
    """The tasks by the name of their row, which may have been imported more than once."""
    rows: dict[str, _Row] = {}
    for number, task in enumerate(tasks, 1):
        cells = {k: str(v) for k, v in task.get("data", {}).items() if isinstance(v, str | int)}
        key = id_column if id_column in cells else ROW
        if key not in cells:
            raise InputError(
                f"task {task.get('id', number)} has no {ROW!r} in its data; import tasks from "
                "`fewfit pick`, or give --id a column that the tasks share with DATA."
            )
        name = f"{key} {cells[key]}"
        row = rows.setdefault(name, _Row(cells, []))
        for annotation in task.get("annotations") or []:
            if not annotation.get("was_cancelled"):
                row.votes.extend(_votes(annotation))
    return rows


def _votes(annotation: Json) -> Iterable[_Vote]:
    """One for each tag that was answered. A nested choice is its path, as in `animal / cat`."""
    for result in annotation.get("result") or []:
        value = result.get("value", {})
        chosen = value.get("choices") or value.get("taxonomy") or []
        paths = [list(map(str, path)) if isinstance(path, list) else [str(path)] for path in chosen]
        # Ticking a nested choice can tick its ancestors too.
        deepest = [p for p in paths if not any(p == q[: len(p)] != q for q in paths)]
        choices = [_PATH_SEPARATOR.join(path) for path in deepest]
        yield _Vote(str(result.get("from_name")), choices, bool(annotation.get("ground_truth")))


def _refuse_several_choices(path: Path, votes: dict[str, list[_Vote]]) -> None:
    for name, cast in votes.items():
        if (most := max((len(vote.choices) for vote in cast), default=0)) > 1:
            raise InputError(
                f"In {path.name}, {name} has {most} choices in one annotation, and fewfit learns "
                'one class a row: use <Choices choice="single"> or <Taxonomy maxUsages="1">.'
            )


def _control(path: Path, votes: list[_Vote], target: str) -> str:
    """The name of the tag that holds the class: the target's, or else the only one with choices."""
    controls = {vote.control for vote in votes if vote.choices}
    if others := {vote.control for vote in votes if not controls}:
        raise InputError(
            f"{path.name} has annotations ({listing(sorted(others))}), but no class: "
            "fewfit reads the answers of a Choices or a Taxonomy tag."
        )
    if target in controls or not controls:
        return target
    if len(controls) > 1:
        raise InputError(
            f"{path.name} answers several questions ({', '.join(sorted(controls))}); "
            "name one with --target."
        )
    return controls.pop()


def _winner(votes: list[_Vote]) -> str:
    deciding = [vote for vote in votes if vote.is_ground_truth] or votes
    ranked = Counter(vote.choices[0] for vote in deciding).most_common(2)
    is_tie = len(ranked) == 2 and ranked[0][1] == ranked[1][1]
    return "" if is_tie or not ranked else ranked[0][0]


def _report_disagreements(path: Path, votes: dict[str, list[_Vote]]) -> None:
    cases = []
    for name, cast in votes.items():
        if len(counts := Counter(vote.choices[0] for vote in cast)) > 1:
            tally = ", ".join(f"{count} × {label}" for label, count in counts.most_common())
            outcome = f"took {winner}" if (winner := _winner(cast)) else "left unlabelled"
            cases.append(f"{name} ({tally}: {outcome})")
    if cases:
        more = "; ..." * (len(cases) > _NAMED_DISAGREEMENTS)
        notify(
            f"Annotations in {path.name} disagree on {len(cases):,} of {len(votes):,} rows: "
            f"{'; '.join(cases[:_NAMED_DISAGREEMENTS])}{more}."
        )
