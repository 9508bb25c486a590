"""Which pretrained model makes the vectors, pinned so that it can be found again."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Literal

from fewfit.common.extras import require_extra
from fewfit.common.messages import InputError

Kind = Literal["text", "image"]

DEFAULT_MODELS: dict[Kind, str] = {
    "text": "sentence-transformers/all-MiniLM-L6-v2",
    "image": "facebook/dinov2-small",
}
_CONFIGS = ("config.json", "modules.json")  # of transformers, and of sentence-transformers
# Families trained with a prefix to each text, and the one that their cards give for features.
_PREFIXES = {
    r"(^|[/_-])e5-(small|base|large)(?!.*instruct)": "query: ",
    "nomic-embed-text": "classification: ",
    "embeddinggemma": "task: classification | query: ",
}


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face Hub, or in a folder."""

    kind: Kind
    name: str
    revision: str
    """The Hub's commit, or a digest of the folder's files."""
    prefix: str = ""
    """What goes before each text."""

    def __post_init__(self) -> None:
        # These may come from a model file, and they go into the name of the cache's file.
        if self.kind not in DEFAULT_MODELS or not re.fullmatch("[0-9a-f]{40}", self.revision):
            raise InputError(f"{self.name!r} has no valid kind and revision.")

    @property
    def is_folder(self) -> bool:
        return PurePosixPath(self.name).is_absolute() or PureWindowsPath(self.name).is_absolute()


def find_model(kind: Kind, name: str | Path | None = None) -> Pretrained:
    """Pin `name`, a folder or a name on the Hub, to the version that is there now."""
    require_extra("embed", "Embedding")
    name = name or DEFAULT_MODELS[kind]
    folder = Path(name).expanduser()
    if folder.is_dir():
        folder = folder.resolve()
        return Pretrained(kind, str(folder), _folder_digest(folder), _prefix(folder.name, folder))
    return Pretrained(kind, str(name), _hub_commit(str(name)), _prefix(str(name)))


def find_again(model: Pretrained, moved_to: str | None = None) -> Pretrained:
    """The model that made some vectors before, checked to be unchanged."""
    require_extra("embed", "Embedding")
    if moved_to is None and not model.is_folder:
        return model
    if moved_to is None and not Path(model.name).is_dir():
        raise InputError(
            f"The model's embedding was in {model.name}, which is not there; "
            "give its new place with --embedding."
        )
    found = find_model(model.kind, moved_to or model.name)
    # On Windows, version 0.1.0 took a folder's files in an order that ignores letter case.
    is_same = found.revision == model.revision or (
        found.is_folder and _folder_digest(Path(found.name), fold_case=True) == model.revision
    )
    if not is_same:
        raise InputError(
            f"{found.name} is not the embedding that the model was trained with "
            f"({model.name} at {model.revision[:8]}); give that one, or train anew."
        )
    return replace(model, name=found.name)


def _folder_digest(folder: Path, fold_case: bool = False) -> str:
    """A digest of the files' contents, in the order of their paths."""
    if not any((folder / name).is_file() for name in _CONFIGS):
        raise InputError(
            f"{folder} holds no config.json: name a folder that save_pretrained() wrote."
        )
    paths = [path.relative_to(folder).parts for path in folder.rglob("*") if path.is_file()]
    digest = hashlib.sha256()
    for parts in sorted(paths, key=lambda parts: [p.lower() if fold_case else p for p in parts]):
        if not any(part.startswith(".") for part in parts):
            with folder.joinpath(*parts).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _prefix(name: str, folder: Path | None = None) -> str:
    """What the model's card asks for before a text. A folder is known by its name or its card."""
    card = folder and folder / "README.md"
    text = card.read_text("utf-8", "replace") if card and card.is_file() else ""
    names = [name, *re.findall(r"^base_model:\s*(?:- )?(\S+)", text, re.MULTILINE)]
    for family, prefix in _PREFIXES.items():
        is_named = any(re.search(family, name.lower()) for name in names)
        if is_named or f'should start with "{prefix}"' in text:
            return prefix
    return ""


def _hub_commit(name: str) -> str:
    """The commit already on this computer, if any, so that a second run needs no network."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        for config in _CONFIGS:
            if isinstance(cached := try_to_load_from_cache(name, config), str):
                return Path(cached).parent.name
        for config in _CONFIGS:
            with suppress(errors.RemoteEntryNotFoundError):
                return Path(hf_hub_download(name, config)).parent.name
    except (OSError, ValueError) as error:
        raise InputError(f"{name!r} is no folder, and {_why_not_fetched(error)}.") from error
    raise InputError(
        f"{name!r} on Hugging Face has no config.json or modules.json; "
        "name a model of transformers or sentence-transformers."
    )


def _why_not_fetched(error: Exception) -> str:
    from huggingface_hub import errors

    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if isinstance(cause, errors.GatedRepoError):
        return "its owner restricts it; ask for access on Hugging Face, and run `hf auth login`"
    if isinstance(cause, errors.RepositoryNotFoundError | errors.HFValidationError):
        return "Hugging Face has no public model of that name; check it, or run `hf auth login`"
    if status is not None:
        return f"the download was refused (HTTP {status}); check your token or proxy, or try later"
    return f"could not be fetched ({type(cause or error).__name__}); check your connection"
