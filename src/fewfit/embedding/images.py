"""Opening an image as a person would see it."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import minimum_filter

if TYPE_CHECKING:
    from PIL.Image import Image

_ORIENTATION = 0x0112  # the EXIF tag
_WHITISH = 200  # of 255, in every channel
_GLANCE = (256, 256)  # pixels enough to choose a background


def open_image(path: Path, size: int) -> "Image":
    """The image upright and in RGB, decoded no larger than is needed for `size` pixels.

    Whatever is wrong with the file, the error is an `OSError`.
    """
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(path) as stored:
            stored.draft(None, (size, size))
            stored.load()
            return _upright(_as_rgb(stored), stored)
    except UnidentifiedImageError:
        raise OSError("it is damaged, or not in a known format; save it as JPEG or PNG") from None
    except OSError:
        raise
    except Exception as error:  # each decoder has its own errors for damaged bytes
        raise OSError(f"it cannot be decoded ({error})") from error


def _upright(image: "Image", stored: "Image") -> "Image":
    """Only the orientation is read, so that faults in other tags cost nothing."""
    from PIL import Image, ImageOps

    image.info = {}
    with suppress(Exception):
        exif = Image.Exif()
        exif[_ORIENTATION] = int(stored.getexif()[_ORIENTATION])
        image.info = {"exif": exif.tobytes()}
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _as_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith(("I", "F")):  # convert() would clip these deep greys to white.
        levels = np.asarray(image, np.float64)
        image = Image.fromarray(np.uint8(255 * (levels - levels.min()) / (np.ptp(levels) or 1)))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, _background(image)), image)
    return image.convert("RGB")


def _background(image: "Image") -> str:
    """White, unless that would hide most of what is drawn, and most of its outline too."""
    from PIL import Image

    pixels = np.asarray(image.resize(_GLANCE, Image.Resampling.NEAREST))
    alpha, is_white = pixels[..., 3], pixels[..., :3].min(axis=2) >= _WHITISH
    outline = alpha - minimum_filter(alpha, 3)
    is_hidden = all(part[is_white].sum() > part[~is_white].sum() for part in (alpha, outline))
    return "black" if is_hidden else "white"
