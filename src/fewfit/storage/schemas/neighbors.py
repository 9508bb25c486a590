"""What a model file holds of `fewfit.neighbors`. An index is built again from rows and settings."""

from typing import Any

from fewfit.storage.kinds import (
    FLAG,
    INTEGER,
    NUMBER,
    integers,
    matrix,
    one_of,
    optional,
    part,
    record,
    size,
)
from fewfit.storage.schema import CLASSES, INPUT, N_JOBS, RANDOM_STATE, Field, Schema

_HASHING = Field(
    "hashing",
    "hashing_",
    record(
        width=NUMBER,
        key_length=size("key"),
        n_tables=size("tables"),
        n_candidates=size("candidates"),
        sketch_length=size("sketch"),
        n_tuned=size("tuned rows"),
        seed=INTEGER,
        merges_copies=optional(FLAG),
    ),
)


def _has_a_class_for_each_row(knn: Any) -> bool:
    # The cosine metric adds an axis for rows of zeros.
    return bool(
        knn.rows_.shape[1] - (knn.metric == "cosine") == knn.n_features_in_
        and knn.scaler_.n_features_in_ == knn.n_features_in_
        and 0 <= knn.codes_.min() <= knn.codes_.max() < len(knn.classes_)
        and knn.n_neighbors > 0
    )


SCHEMAS = (
    Schema(
        "knn_classifier",
        "fewfit.neighbors:KNNClassifier",
        parameters=(
            Field("n_neighbors", "n_neighbors", INTEGER),
            Field("weights", "weights", optional(one_of("uniform", "distance")), default="uniform"),
            Field("index", "index"),
            Field("metric", "metric", one_of("euclidean", "cosine")),
            Field("scale", "scale"),
            N_JOBS,
            RANDOM_STATE,
        ),
        fitted=(
            *INPUT,
            CLASSES,
            Field("codes", "codes_", integers("rows")),
            Field("scaler", "scaler_", part("scaler")),
            Field("rows", "rows_", matrix("rows", "axes")),
            _HASHING,
            Field("index", "index_", one_of("exact", "lsh")),
        ),
        consistent=_has_a_class_for_each_row,
    ),
    Schema(
        "lsh_index",
        "fewfit.neighbors:LSHIndex",
        parameters=(Field("recall", "recall", NUMBER), N_JOBS, RANDOM_STATE),
        fitted=(*INPUT, Field("rows", "rows_", matrix("rows", "features")), _HASHING),
    ),
)
