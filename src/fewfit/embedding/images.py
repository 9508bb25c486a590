"""Finding the images in a folder, and opening one as a person would see it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow reads no HEIC. It is listed so that such photos are reported, not passed over in silence.
_SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


def list_images(folder: Path) -> list[str]:
    """Paths relative to `folder`, with forward slashes, sorted. Hidden files are left out."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if _is_file(path))
    return sorted(
        path.as_posix()
        for path in paths
        if path.suffix.lower() in _SUFFIXES and not any(p.startswith(".") for p in path.parts)
    )


def _is_file(path: Path) -> bool:
    """A broken link counts, so that it is reported."""
    return path.is_file() or not path.exists()


def inside(folder: Path, file: str) -> Path:
    """The file's real path, which a link must not take out of the folder."""
    path = Path(os.path.realpath(folder / file))  # resolve() would raise on a loop of links
    if not path.is_relative_to(folder.resolve()):
        raise OSError("it links to a file outside the folder")
    return path


def open_image(path: Path, size: int) -> "Image":
    """The image upright and in RGB, decoded no larger than is needed for `size` pixels."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(path) as stored:
            stored.draft(None, (size, size))
            return _as_rgb(ImageOps.exif_transpose(stored))
    except UnidentifiedImageError:
        raise OSError("it is not an image in a known format") from None
    except (Image.DecompressionBombError, SyntaxError, ValueError, EOFError) as error:
        raise OSError(str(error)) from error


def _as_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith(("I", "F")):  # convert() would clip these deep greys to white.
        levels = np.asarray(image, np.float64)
        image = Image.fromarray(np.uint8(255 * (levels - levels.min()) / (np.ptp(levels) or 1)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
