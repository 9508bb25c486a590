"""Writes a model for another runtime, and beside it what that runtime's format cannot hold."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fewfit.export import libsvm
from fewfit.export.onnx_graph import onnx_bytes
from fewfit.export.portable import PortableSVM, portable
from fewfit.models import AutoModel
from fewfit.tables import atomic

NOTES_VERSION = 1
_KINDS = {
    "number": "The cell's value, or if_missing.",
    "boolean": "1 for true, 0 for false, or if_missing.",
    "date": "Days since 1970-01-01 UTC, or if_missing.",
    "missing": "1 if the cell is missing, else 0.",
    "category": "1 if the cell, trimmed and in lower case, equals this ('' is missing), else 0.",
    "vector": "The number at this position of the cell's list.",
}


def side_files(path: Path) -> tuple[Path, Path]:
    """Where the notes go, and LIBSVM's scaling."""
    return path.with_name(path.name + ".json"), path.with_name(path.name + ".range")


def export_model(model: Any, file_format: str, path: Path) -> tuple[list[Path], list[str]]:
    """Write the export, and return its files and the steps to use them."""
    svm = portable(model)
    notes_path, range_path = side_files(path)
    if file_format == "onnx":
        files = {path: onnx_bytes(svm)}
        labels: Any = svm.labels
        steps = [
            f"Run {path.name} on `features`: float64, {len(svm.offset)} to a row, unscaled.",
            "Its output `label` is the prediction.",
        ]
    else:
        files = {path: _text(libsvm.model_lines(svm))}
        labels = dict(zip(libsvm.label_numbers(svm.labels), svm.labels, strict=True))
        steps = [f"Write the rows to a file DATA in LIBSVM format, from index {svm.first_index}."]
        if svm.is_scaled:
            files[range_path] = _text(libsvm.range_lines(svm))
            steps.append(f"svm-scale -r {range_path.name} DATA > SCALED")
        steps.append(f"svm-predict {'SCALED' if svm.is_scaled else 'DATA'} {path.name} OUT")
        steps.append(f"Look up the numbers in OUT under `labels` in {notes_path.name}.")
    if svm.features:
        steps.insert(0, f"Compute the `features` that {notes_path.name} lists, in that order.")
    for embedding in model.transform_.embeddings() if isinstance(model, AutoModel) else ():
        steps.insert(0, f"Make the features with `fewfit embed --embedding {embedding.name}`.")
    notes = _notes(svm, labels, steps)
    files[notes_path] = _text([json.dumps(notes, indent=1, ensure_ascii=False)])
    with ExitStack() as drafts:  # no file is replaced until all are written
        for target, content in files.items():
            file = drafts.enter_context(atomic(target))
            file.write(content)
            file.flush()
    return list(files), steps


def _notes(svm: PortableSVM, labels: Any, steps: list[str]) -> dict[str, Any]:
    kinds = {feature["kind"] for feature in svm.features}
    return {
        "format": "fewfit export notes",
        "version": NOTES_VERSION,
        "steps": steps,
        "labels": labels,
        "kinds": {kind: rule for kind, rule in _KINDS.items() if kind in kinds},
        "features": svm.features,
    }


def _text(lines: Iterable[str]) -> bytes:
    return "".join(line + "\n" for line in lines).encode()
