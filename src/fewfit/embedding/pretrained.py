"""Which pretrained model makes the vectors, pinned so that it can be found again."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fewfit.common.extras import require_extra

Kind = Literal["text", "image"]

DEFAULT_MODELS: dict[Kind, str] = {
    "text": "sentence-transformers/all-MiniLM-L6-v2",
    "image": "facebook/dinov2-small",
}


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face Hub, or in a folder."""

    kind: Kind
    name: str
    revision: str
    """The Hub's commit, or a digest of the folder's files."""

    def __post_init__(self) -> None:
        # These may come from a model file, and they go into the name of the cache's file.
        if self.kind not in DEFAULT_MODELS or not re.fullmatch("[0-9a-f]{40}", self.revision):
            raise ValueError(f"{self.name!r} has no valid kind and revision.")

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()


def find_model(kind: Kind, name: str | Path | None = None) -> Pretrained:
    """Pin `name`, a folder or a name on the Hub, to the version that is there now."""
    require_extra("embed", "Embedding")
    name = name or DEFAULT_MODELS[kind]
    folder = Path(name).expanduser()
    if folder.is_dir():
        return Pretrained(kind, str(folder.resolve()), _folder_digest(folder))
    return Pretrained(kind, str(name), _hub_commit(str(name)))


def find_again(model: Pretrained, moved_to: str | None = None) -> Pretrained:
    """The model that made some vectors before, checked to be unchanged."""
    require_extra("embed", "Embedding")
    if moved_to is None and not model.is_folder:
        return model
    if moved_to is None and not Path(model.name).is_dir():
        raise ValueError(
            f"The model's embedding was in {model.name}, which is not there; "
            "give its new place with --embedding."
        )
    found = find_model(model.kind, moved_to or model.name)
    if found.revision != model.revision:
        raise ValueError(
            f"{found.name} is not the embedding that the model was trained with "
            f"({model.name} at {model.revision[:8]}); give that one, or train anew."
        )
    return found


def _folder_digest(folder: Path) -> str:
    if not any((folder / name).is_file() for name in ("config.json", "modules.json")):
        raise ValueError(
            f"{folder} holds no config.json: name a folder that save_pretrained() wrote."
        )
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _hub_commit(name: str) -> str:
    """The commit already on this computer, if any, so that a second run needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if not isinstance(config, str):
            config = hf_hub_download(name, "config.json")
    except (OSError, ValueError) as error:
        raise ValueError(
            f"{name!r} is no folder, and could not be fetched from Hugging Face "
            f"({type(error).__name__}): check the name and your connection."
        ) from error
    return Path(config).parent.name
