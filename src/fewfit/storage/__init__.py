"""The model file."""

from fewfit.storage.file import load, save

__all__ = ["load", "save"]
