"""The optional dependencies, and what to say when one is missing."""

from importlib.util import find_spec

from fewfit.common.messages import InputError

_MODULES = {
    "cluster": ("dask", "distributed"),
    "embed": ("sentence_transformers", "platformdirs"),
    "onnx": ("onnx",),
    "page": ("starlette", "uvicorn"),
    "plot": ("matplotlib", "jinja2"),
}


def require_extra(extra: str, purpose: str, *only: str) -> None:
    """Refuse `purpose` unless the extra's modules, or `only` these, are installed."""
    if not all(map(find_spec, only or _MODULES[extra])):
        raise InputError(
            f"{purpose} needs the '{extra}' extra; "
            f'run pip install ".[{extra}]" in your clone of fewfit.'
        )
