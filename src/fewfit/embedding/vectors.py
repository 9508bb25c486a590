"""Texts and images to vectors: what the cache lacks is embedded in batches."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewfit.common.messages import InputError
from fewfit.common.progress import report
from fewfit.embedding.cache import Vectors, content_key, open_cache
from fewfit.embedding.folder import FILE, ImageFolder
from fewfit.embedding.pretrained import Pretrained, find_model

_BATCH_SIZE = {"text": 128, "image": 16}


def embed(
    source: Iterable[str] | str | os.PathLike[str], model: str | Path | None = None
) -> NDArray[np.float32] | pd.DataFrame:
    """Turn texts, or a folder of images, into vectors of unit length.

    Parameters
    ----------
    source : iterable of str, or path
        Texts (a missing one counts as empty), or a folder that is searched for images.
    model : str or path, optional
        A model's name on Hugging Face, or its folder. The defaults are all-MiniLM-L6-v2 for
        texts and dinov2-small for images.

    Returns
    -------
    ndarray or DataFrame
        For texts, a float32 array with a row for each. For images, a DataFrame indexed by file:
        an unreadable image is left out, with a warning.
    """
    if isinstance(source, pd.DataFrame):
        raise InputError("embed() takes one column of texts, such as frame['text'].")
    if not isinstance(source, str | os.PathLike):
        return embed_texts(source, find_model("text", model))
    if not os.path.isdir(source):  # noqa: PTH112 (Path.is_dir raises on a long text)
        raise InputError(f"{str(source)[:80]!r} is not a folder; to embed one text, pass a list.")
    pretrained = find_model("image", model)
    vectors = embed_images(images := ImageFolder(Path(source)), pretrained)
    return pd.DataFrame(vectors, index=pd.Index(list(images.keys), name=FILE))


def embed_texts(texts: Iterable[Any], model: Pretrained) -> NDArray[np.float32]:
    cleaned = [model.prefix + ("" if pd.isna(text) else str(text).strip()) for text in texts]
    if not cleaned:
        raise InputError("There are no texts to embed.")
    keys = [content_key(text.encode()) for text in cleaned]
    text_of = dict(zip(keys, cleaned, strict=True))
    # Texts of like length share a batch, so that little of it is padding.
    by_length = sorted(text_of, key=lambda key: len(text_of[key]), reverse=True)
    vectors = _vectors(model, by_length, text_of.get)
    return np.stack([vectors[key] for key in keys])


def embed_images(images: ImageFolder, model: Pretrained) -> NDArray[np.float32]:
    """A vector for each of `images.keys`, from which this drops the unreadable."""
    vectors = _vectors(model, list(dict.fromkeys(images.keys.values())), images.decode)
    images.drop_unreadable()
    return np.stack([vectors[key] for key in images.keys.values()])


def _vectors(model: Pretrained, keys: Sequence[bytes], read: Callable[[bytes], Any]) -> Vectors:
    """The vector of each key that `read` can supply. Each batch is cached as soon as it is done."""
    stage, step = f"Embedding {model.kind}s", _BATCH_SIZE[model.kind]
    with open_cache(model) as cache:
        vectors = cache.get(keys)
        missing = [key for key in keys if key not in vectors]
        for start in range(0, len(missing), step):
            report(stage, start, len(missing))
            batch = {
                k: item for k in missing[start : start + step] if (item := read(k)) is not None
            }
            if batch:
                from fewfit.embedding.encoders import load_encoder

                made = dict(zip(batch, load_encoder(model)(list(batch.values())), strict=True))
                cache.put(made)
                vectors |= made
        if missing:
            report(stage, len(missing), len(missing))
    return vectors
