"""Loading and running the networks. Only this module needs PyTorch, which is slow to import."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from fewfit.common.messages import InputError
from fewfit.embedding.pretrained import Pretrained

Encoder = Callable[[Sequence[Any]], NDArray[np.float32]]
# Weights that are not used, or that start from a fixed value.
_HARMLESS_GAP = re.compile(r"pooler|mask_token|num_batches_tracked|norm")


@lru_cache(maxsize=1)
def load_encoder(model: Pretrained) -> Encoder:
    """A function from a batch of texts, or of RGB images, to vectors of unit length."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    load = _text_encoder if model.kind == "text" else _image_encoder
    revision = None if model.is_folder else model.revision
    try:
        return load(model.name, revision)
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load {model.name!r} as a model for {model.kind}s; name another. {cause}"
        ) from error


def _text_encoder(name: str, revision: str | None) -> Encoder:
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(name, revision=revision)
    if not network.supports("text"):
        raise InputError("It does not read text.")

    def encode(texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = network.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)

    return encode


def _image_encoder(name: str, revision: str | None) -> Encoder:
    prepare = transformers.AutoImageProcessor.from_pretrained(name, revision=revision)
    network, loading = transformers.AutoModel.from_pretrained(
        name, revision=revision, dtype=torch.float32, output_loading_info=True
    )
    # Weights that a checkpoint lacks would be drawn at random.
    if absent := [key for key in loading["missing_keys"] if not _HARMLESS_GAP.search(key)]:
        raise InputError(f"Its files lack weights that it needs, such as {min(absent)}.")
    if hasattr(network.config, "mask_ratio"):  # ViT-MAE would hide patches at random
        network.config.mask_ratio = 0.0
    network = getattr(network, "vision_model", network)  # CLIP and its kin have two towers.
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    network.to(device).eval()

    @torch.inference_mode()
    def encode(images: Sequence[Any]) -> NDArray[np.float32]:
        pixels = prepare(images=list(images), return_tensors="pt").pixel_values
        states = network(pixel_values=pixels.to(device)).last_hidden_state
        return torch.nn.functional.normalize(_pooled(states, network)).cpu().numpy()

    return encode


def _pooled(states: torch.Tensor, network: Any) -> torch.Tensor:
    """One vector an image. A model's own pooler is avoided: many checkpoints leave it untrained."""
    if states.ndim == 4:
        return states.mean(dim=(2, 3))
    names = (name for name, _ in network.named_parameters())
    has_class_token = any(name.endswith(("cls_token", "class_embedding")) for name in names)
    return states[:, 0] if has_class_token else states.mean(dim=1)
