"""The Gaussian process beside other members, weighed by how well each predicts held-out rows."""

from fewfit.ensemble.estimators import EnsembleClassifier, EnsembleRegressor

__all__ = ["EnsembleClassifier", "EnsembleRegressor"]
