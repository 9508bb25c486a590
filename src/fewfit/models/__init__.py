"""The models that read a table as it is: those of the commands, the page and Python alike."""

from fewfit.datasets import Task
from fewfit.models.adoption import adopted
from fewfit.models.base import AutoModel
from fewfit.models.classifier import AutoClassifier
from fewfit.models.regressor import AutoRegressor

MODELS: dict[Task, type[AutoClassifier | AutoRegressor]] = {
    "classification": AutoClassifier,
    "regression": AutoRegressor,
}

__all__ = ["MODELS", "AutoClassifier", "AutoModel", "AutoRegressor", "adopted"]
