"""The list of past labels: the page's, newest first, and then the file's."""

from typing import Any

import numpy as np

from fewfit.labelling.known import KnownLabels
from fewfit.labelling.session import FILE_ANSWER, Session


def history(session: Session, only: str, limit: int, search: str = "") -> dict[str, Any]:
    """`only` is "all", "page", "file", "skipped", or "class:" and a name."""
    known, items = session.known, session.items
    answered = (
        [] if only == "file" else [a.row for a in sorted(known.latest.values(), reverse=True)]
    )
    in_file = known.in_file.rows[: 0 if only in ("page", "skipped") else None]
    if only == "skipped" or only.startswith("class:"):
        label = None if only == "skipped" else only.removeprefix("class:")
        answered = [row for row in answered if past(known, row)["label"] == label]
        codes, names = known.in_file.target.labels
        in_file = in_file[np.isin(codes[in_file], np.flatnonzero([n == label for n in names]))]
    rows = np.append(answered, in_file[~np.isin(in_file, answered)]).astype(int)
    if search := search.strip():
        digits = search.replace(",", "")
        is_numbered = rows == (int(digits) if digits.isdecimal() else -1)
        rows = np.append(rows[is_numbered], rows[items.mention(search, rows) & ~is_numbered])
    entries = [
        past(known, row)
        | {"summary": items.brief(row).summary}
        | {"thumbnail": f"images/{row}?thumbnail" if items.has_images else None}
        for row in rows[:limit].tolist()
    ]
    return {"answers": entries, "total": len(rows)}


def past(known: KnownLabels, row: int) -> dict[str, Any]:
    """A row's label, with the id by which a correction names it."""
    answer = known.latest.get(row)
    if answer is not None and (answer.label is not None or row not in known.in_file):
        return {"id": answer.id, "row": row, "label": answer.label, "in_file": False}
    answer_id = answer.id if answer else FILE_ANSWER
    return {"id": answer_id, "row": row, "label": known.in_file[row], "in_file": True}
