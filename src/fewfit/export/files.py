"""Writes a model for another runtime, and beside it what that runtime's format cannot hold."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from shlex import quote
from typing import Any

from fewfit.export import libsvm
from fewfit.export.onnx_model import onnx_bytes
from fewfit.export.portable import Portable, portable
from fewfit.svm.imported import LibsvmMachine
from fewfit.tables import atomic

_VERSION_1_KINDS = {"number", "boolean", "date", "missing", "category", "vector"}


def side_files(path: Path) -> tuple[Path, Path]:
    """Where the notes go, and LIBSVM's scaling."""
    return path.with_name(path.name + ".json"), path.with_name(path.name + ".range")


def export_model(model: Any, file_format: str, path: Path) -> tuple[list[Path], list[str]]:
    """Write the export, and return its files and the steps to use them."""
    flat = portable(model)
    notes_path, range_path = side_files(path)
    labels: Any = flat.labels
    if file_format == "onnx":
        files, steps = {path: onnx_bytes(flat)}, _onnx_steps(flat, path)
        labels = [labels[at] for at in flat.columns]
    else:
        files, steps = {path: _text(libsvm.model_lines(flat))}, _libsvm_steps(flat, path)
        labels = dict(zip(libsvm.label_numbers(labels), labels, strict=True))
        if flat.is_scaled:
            files[range_path] = _text(libsvm.range_lines(flat))
    steps = _feature_steps(flat, notes_path) + steps
    files[notes_path] = _text(
        [json.dumps(_notes(flat, labels, steps), indent=1, ensure_ascii=False)]
    )
    with ExitStack() as drafts:  # no file is replaced until all are written
        for target, content in files.items():
            file = drafts.enter_context(atomic(target))
            file.write(content)
            file.flush()
    return list(files), steps


def _feature_steps(model: Portable, notes_path: Path) -> list[str]:
    recipes, steps = model.recipes, []
    for encoder in recipes.embeddings:
        options = f"--embedding {quote(encoder.name)}"
        if recipes.features:
            options += f" --text {quote(str(encoder.column))}"
        made = "vectors" if recipes.features else "features"
        steps.append(f"Make the {made} with `fewfit embed {options}`.")
    if recipes.features:
        steps.append(f"Compute the `features` that {notes_path.name} lists, in that order.")
    return steps


def _onnx_steps(model: Portable, path: Path) -> list[str]:
    steps = [
        f"Run {path.name} on `features`: float64, {len(model.offset)} to a row, unscaled.",
        "Its output `label` is the prediction." if model.labels else "Its output is `prediction`.",
    ]
    if model.gives_probabilities:
        notes = side_files(path)[0].name
        steps.append(f"`probabilities` has a column for each of `labels` in {notes}.")
    return [*steps, "A row that holds NaN or an infinity gets NaN, or an empty label and no votes."]


def _libsvm_steps(model: Portable, path: Path) -> list[str]:
    notes_path, range_path = side_files(path)
    first, last = model.first_index, model.first_index + len(model.offset) - 1
    steps = [f"Write the rows to a file DATA in LIBSVM format, from index {first}."]
    if not model.recipes.features and not isinstance(model.estimator, LibsvmMachine):
        steps.append(
            f"Leave out any index outside {first} to {last}: fewfit ignores those, as unseen in "
            "training, and LIBSVM would count them."
        )
    if model.is_scaled:
        steps.append(f"svm-scale -r {quote(range_path.name)} DATA > SCALED")
    steps.append(f"svm-predict {'SCALED' if model.is_scaled else 'DATA'} {quote(path.name)} OUT")
    if model.labels:
        steps.append(f"Look up the numbers in OUT under `labels` in {notes_path.name}.")
    return steps


def _notes(model: Portable, labels: Any, steps: list[str]) -> dict[str, Any]:
    """The notes, under the lowest version that has all that they hold."""
    rules = model.recipes.rules
    is_version_1 = labels and not model.gives_probabilities and rules.keys() <= _VERSION_1_KINDS
    return {
        "format": "fewfit export notes",
        "version": 1 if is_version_1 else 2,
        "steps": steps,
        "labels": labels,
        "kinds": rules,
        "spellings": model.recipes.spellings if rules else {},
        "features": model.recipes.features,
    }


def _text(lines: Iterable[str]) -> bytes:
    return "".join(line + "\n" for line in lines).encode()
