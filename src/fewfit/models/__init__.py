"""The models that read a table as it is: those of the commands, the page and Python alike."""

from fewfit.models.adoption import adopted
from fewfit.models.base import AutoModel
from fewfit.models.classifier import AutoClassifier
from fewfit.models.regressor import AutoRegressor

__all__ = ["AutoClassifier", "AutoModel", "AutoRegressor", "adopted"]
