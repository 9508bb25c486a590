"""The model file: a zip archive of one JSON document and NumPy arrays."""

import hashlib
import json
import os
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fewfit import __version__
from fewfit.common.messages import InputError
from fewfit.storage.migrations import VERSION, migrated
from fewfit.storage.parts import build, store
from fewfit.storage.trial import tried
from fewfit.storage.values import JsonWriter, NewerFileError, read_value, with_parts_mapped
from fewfit.tables import atomic

FORMAT = "fewfit model"
_DOCUMENT = "fewfit.json"
_PROBED_VALUES = 4_096


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fewfit estimator, a Pipeline of them, or a model from `load`, to `path`.

    An existing file is replaced only once the new one is whole.
    """
    if isinstance(model, str | os.PathLike):
        raise InputError("The model comes first and the path second: save(model, path).")
    writer = JsonWriter(store)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"fewfit {__version__}",
        "model": writer.describe(model),
    }
    with atomic(Path(path)) as file, zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        text = json.dumps(document, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for position, array in enumerate(writer.arrays):
            # Flags and small counts pack well. Most other arrays would only cost time.
            probe = array.flat[:_PROBED_VALUES].tobytes()
            packs_well = 2 * len(zlib.compress(probe, 1)) < len(probe)
            archive.compression = zipfile.ZIP_DEFLATED if packs_well else zipfile.ZIP_STORED
            with archive.open(_member(position), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        archive.getinfo(_DOCUMENT).comment = _seal(archive)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file written by `save`, a command or LIBSVM's `svm-train`. Nothing in it is run."""
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file {path}; check the name.")
    with path.open("rb") as file:
        head = file.read(100)
    if head.lstrip().startswith(b"svm_type"):
        from fewfit.storage.libsvm_file import read_libsvm_model

        return read_libsvm_model(path)
    if _DOCUMENT.encode() not in head and not _lists_document(path):
        raise InputError(
            f"{path.name} is not a fewfit model; give a file from `fewfit fit`, `fewfit train` or "
            "svm-train."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_model(archive)
    except NewerFileError as unknown:
        raise InputError(
            f"{path.name} is from a newer fewfit: it has {unknown}, which version {__version__} "
            "does not write or read; upgrade fewfit."
        ) from None
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # zipfile and NumPy raise a dozen kinds for bytes that are amiss
        raise InputError(
            f"{path.name} is truncated or damaged ({error}); copy it again, or train anew."
        ) from None


def _read_model(archive: zipfile.ZipFile) -> Any:
    document = json.loads(archive.read(_DOCUMENT))
    version = document["version"]
    if type(version) is not int or version < 1:
        raise InputError(f"its version is {version!r}")
    if version > VERSION:
        raise NewerFileError(f"model format {version}")
    stored = read_value(document["model"], cache(lambda at: _read_array(archive, at)))
    stored = migrated(stored, version)
    if archive.getinfo(_DOCUMENT).comment == _seal(archive):
        return with_parts_mapped(stored, build)
    return with_parts_mapped(stored, lambda part: tried(build(part)))


def _seal(archive: zipfile.ZipFile) -> bytes:
    """Marks a file as `save` left it, which needs no trial and so loads no compiled code."""
    checksums = [(entry.filename, entry.CRC) for entry in archive.infolist()]
    return hashlib.sha256(repr(checksums).encode()).hexdigest().encode()


def _member(position: int) -> str:
    return f"arrays/{position}.npy"


def _lists_document(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _DOCUMENT in archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


def _read_array(archive: zipfile.ZipFile, position: int) -> Any:
    with archive.open(_member(position)) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # reading to the end also makes zipfile verify the checksum
            raise InputError(f"array {position} is longer than its header says")
        return array.astype(array.dtype.newbyteorder("="), copy=False)
