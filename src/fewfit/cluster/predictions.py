"""Predictions for a folder, written by the workers as one CSV file for each partition."""

import shutil
from functools import partial
from pathlib import Path

from distributed import Client

from fewfit.cluster.folder import Folder
from fewfit.models import AutoModel
from fewfit.tables import draft_of
from fewfit.workflow import Wanted, write_predictions


def write_parts(
    client: Client, model: AutoModel, folder: Folder, output: Path, wanted: Wanted
) -> int:
    """Fill the new folder `output`, which appears only once it is whole, and count the lines."""
    output = output.resolve()
    draft = draft_of(output)
    draft.mkdir()
    try:
        count = sum(folder.each(client, partial(_write_part, model, draft, wanted), "Predicting"))
        for half_written in draft.glob(".*"):  # by a worker that died
            half_written.unlink()
        if output.exists():
            output.rmdir()
        draft.rename(output)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return count


def _write_part(model: AutoModel, output: Path, wanted: Wanted, folder: Folder, number: int) -> int:
    if not output.is_dir():
        raise FileNotFoundError(
            f"A worker cannot see {output.parent}; give -o a folder that all machines share."
        )
    path = output / f"part-{number:0{max(5, len(str(len(folder.pieces))))}}.csv"
    return write_predictions(model, [folder.read(number)], path, wanted)
