"""Gaussian processes on ramps whose weights are learned from the evidence."""

from fewfit.gp.classifier import GPClassifier
from fewfit.gp.regressor import GPRegressor

__all__ = ["GPClassifier", "GPRegressor"]
