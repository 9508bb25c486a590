"""Rows together with their labels, as models and reports ask for them."""

from fewfit.datasets.arguments import dataset_of, with_guesses
from fewfit.datasets.dataset import Dataset
from fewfit.datasets.fingerprints import Fingerprints
from fewfit.datasets.folds import Folds
from fewfit.datasets.guesses import Guesses
from fewfit.datasets.protocol import LabelledData, TrainingSet
from fewfit.datasets.target import Amounts, Classes, Target, Task
from fewfit.datasets.units import Units

__all__ = [
    "Amounts",
    "Classes",
    "Dataset",
    "Fingerprints",
    "Folds",
    "Guesses",
    "LabelledData",
    "Target",
    "Task",
    "TrainingSet",
    "Units",
    "dataset_of",
    "with_guesses",
]
