"""Label a few rows, fit in seconds.

The names below are the whole public interface. Each is imported on first use, so that the
command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewfit.active import ActiveLearner
    from fewfit.embedding import embed
    from fewfit.models import AutoClassifier, AutoRegressor
    from fewfit.multilevel import MultilevelSVC
    from fewfit.neighbors import KNNClassifier, LSHIndex
    from fewfit.storage import load, save
    from fewfit.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
    from fewfit.tables import TableEncoder, read_table
    from fewfit.workflow import audit, cross_validate, evaluate
    from fewfit.workflow.simulation import simulate

__version__ = "0.3.0"

__all__ = [
    "SVC",
    "SVR",
    "ActiveLearner",
    "AutoClassifier",
    "AutoRegressor",
    "KNNClassifier",
    "LSHIndex",
    "MultilevelSVC",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "TableEncoder",
    "audit",
    "cross_validate",
    "embed",
    "evaluate",
    "load",
    "read_table",
    "save",
    "simulate",
]

_HOMES = {
    "SVC": "svm",
    "SVR": "svm",
    "ActiveLearner": "active",
    "AutoClassifier": "models",
    "AutoRegressor": "models",
    "KNNClassifier": "neighbors",
    "LSHIndex": "neighbors",
    "MultilevelSVC": "multilevel",
    "NuSVC": "svm",
    "NuSVR": "svm",
    "OneClassSVM": "svm",
    "TableEncoder": "tables",
    "audit": "workflow",
    "cross_validate": "workflow",
    "embed": "embedding",
    "evaluate": "workflow",
    "load": "storage",
    "read_table": "tables",
    "save": "storage",
    "simulate": "workflow.simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewfit' has no attribute {name!r}")
    return getattr(import_module(f"fewfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
