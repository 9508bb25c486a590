"""Gaussian processes on ramps whose weights are learned from the evidence."""

from fewfit.gp.estimators import GPClassifier, GPRegressor

__all__ = ["GPClassifier", "GPRegressor"]
