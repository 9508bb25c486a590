"""Finding the images in a folder, and keeping account of all else that it holds."""

import os
from collections import deque
from pathlib import Path
from typing import NamedTuple

_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".mpo", ".jp2", ".j2k"),
    *(".png", ".apng", ".webp", ".avif", ".gif", ".bmp", ".dib", ".tif", ".tiff"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".tga"),
    *(".heic", ".heif", ".hif", ".jxl"),  # Pillow needs a plug-in for these; else they are named
}


class Listing(NamedTuple):
    """Paths relative to the folder, with forward slashes, sorted. Hidden ones are left out."""

    images: list[str]
    others: list[str]
    unopened: dict[str, OSError]  # subfolders


def list_folder(folder: Path) -> Listing:
    """Links to folders are followed last, so each is read once, under its own name if it can be."""
    found, seen, waiting = Listing([], [], {}), set[Path](), deque([""])
    while waiting:
        prefix = waiting.popleft()
        try:
            if (real := inside(folder, prefix)) in seen:
                continue
            seen.add(real)
            paths = sorted(path for path in real.iterdir() if not path.name.startswith("."))
            for path in paths:
                name = prefix + path.name
                if path.is_dir():
                    (waiting.append if path.is_symlink() else waiting.appendleft)(f"{name}/")
                elif path.is_file() or not path.exists():  # a broken link is to be reported
                    is_image = path.suffix.lower() in _SUFFIXES
                    (found.images if is_image else found.others).append(name)
        except OSError as error:
            if not prefix:
                raise
            found.unopened[prefix] = error
    return Listing(sorted(found.images), sorted(found.others), found.unopened)


def inside(folder: Path, file: str) -> Path:
    """The file's real path, which a link must not take out of the folder."""
    path = Path(os.path.realpath(folder / file))  # resolve() would raise on a loop of links
    if not path.is_relative_to(folder.resolve()):
        raise OSError("it links to a place outside the folder; put a copy there instead")
    return path
