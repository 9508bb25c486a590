"""Rows together with their labels, as models and reports ask for them."""

from fewfit.datasets.arguments import dataset_of
from fewfit.datasets.dataset import Dataset
from fewfit.datasets.fingerprints import Fingerprints
from fewfit.datasets.folds import Folds
from fewfit.datasets.protocol import LabelledData, Task, TrainingSet

__all__ = [
    "Dataset",
    "Fingerprints",
    "Folds",
    "LabelledData",
    "Task",
    "TrainingSet",
    "dataset_of",
]
