"""Models for other runtimes: LIBSVM and ONNX."""

from fewfit.export.files import export_model, side_files

__all__ = ["export_model", "side_files"]
