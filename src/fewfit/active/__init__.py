"""Strategies that pick rows to label, and the learner that runs them."""

from fewfit.active.learner import ActiveLearner
from fewfit.active.strategies import NEED_CLASSES, STRATEGIES

__all__ = ["NEED_CLASSES", "STRATEGIES", "ActiveLearner"]
