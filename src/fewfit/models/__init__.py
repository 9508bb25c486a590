"""The commands' model: training, scoring, model files and exports."""

from fewfit.models.embedded import EmbeddingEncoder
from fewfit.models.fingerprints import Fingerprints, smallest_hashes
from fewfit.models.model import TableModel
from fewfit.models.picking import new_learner
from fewfit.models.predictions import write_predictions
from fewfit.models.scoring import (
    Confusion,
    Fold,
    check_folds,
    cross_validate,
    evaluate_model,
    with_columns_settled,
)
from fewfit.models.training import Recipe, train_model

__all__ = [
    "Confusion",
    "EmbeddingEncoder",
    "Fingerprints",
    "Fold",
    "Recipe",
    "TableModel",
    "check_folds",
    "cross_validate",
    "evaluate_model",
    "new_learner",
    "smallest_hashes",
    "train_model",
    "with_columns_settled",
    "write_predictions",
]
