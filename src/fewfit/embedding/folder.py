"""A folder of images, of which some may turn out to be unreadable."""

import warnings
from pathlib import Path
from typing import Any

from fewfit.common.extras import require_extra
from fewfit.common.messages import InputError, listing, notify
from fewfit.common.progress import report
from fewfit.embedding.cache import content_key
from fewfit.embedding.images import open_image
from fewfit.embedding.listing import inside, list_folder

FILE = "file"
"""The column that names each image."""

_DECODED_SIZE = 512
_NAMED_SKIPS = 20


class ImageFolder:
    def __init__(self, path: Path) -> None:
        files, others, self._unopened = list_folder(path)
        if not files:
            _name_skipped(self._unopened)
            raise InputError(f"{path} holds no images: name a folder of JPEG, PNG or WebP files.")
        require_extra("embed", "A folder of images", "PIL")
        if others:
            notify(
                f"Left out {len(others):,} {'file' if len(others) == 1 else 'files'} of {path} "
                f"without the extension of an image that fewfit reads: {listing(others, 4)}."
            )
        self.path = path
        self.keys: dict[str, bytes] = {}
        """A digest of each file's content, by its path in the folder."""
        self._undecoded: dict[bytes, OSError] = {}
        for done, file in enumerate(files, 1):
            try:
                file.encode()
                self.keys[file] = content_key(inside(path, file).read_bytes())
            except UnicodeError:
                self._unopened[file] = OSError("its name is not UTF-8")
            except OSError as error:
                self._unopened[file] = error
            report("Reading images", done, len(files))
        self._files = {key: file for file, key in self.keys.items()}

    def decode(self, key: bytes) -> Any:
        """The image with this digest, or None if it is unreadable."""
        try:
            with warnings.catch_warnings(action="ignore"):  # Pillow's, about tags, name no file
                return open_image(self.path / self._files[key], _DECODED_SIZE)
        except OSError as error:
            self._undecoded[key] = error
            return None

    def check(self) -> None:
        """Find and drop the unreadable, for when the vectors come from elsewhere."""
        for done, key in enumerate(self._files, 1):
            self.decode(key)
            report("Checking images", done, len(self._files))
        self.drop_unreadable()

    def drop_unreadable(self) -> None:
        failed = {file: self._undecoded[k] for file, k in self.keys.items() if k in self._undecoded}
        _name_skipped(self._unopened | failed)
        self.keys = {file: key for file, key in self.keys.items() if file not in failed}
        if not self.keys:
            raise InputError(f"No image in {self.path} is readable; convert them to JPEG or PNG.")


def _name_skipped(errors: dict[str, OSError]) -> None:
    for file, error in sorted(errors.items())[:_NAMED_SKIPS]:
        warnings.warn(f"Skipped {file}: {error.strerror or error}.", stacklevel=5)
    if len(errors) > _NAMED_SKIPS:
        warnings.warn(f"Skipped {len(errors) - _NAMED_SKIPS:,} more images.", stacklevel=5)
