"""What a model file holds of `fewfit.neighbors`. An index is built again from rows and settings."""

import math
from typing import Any

from fewfit.storage.kinds import (
    FLAG,
    INTEGER,
    NUMBER,
    between,
    integers,
    matrix,
    one_of,
    optional,
    part,
    record,
)
from fewfit.storage.schema import CLASSES, INPUT, N_JOBS, RANDOM_STATE, Field, Schema

_HASHING = Field(
    "hashing",
    "hashing_",
    record(
        width=NUMBER,
        # Far above what tuning chooses, and far below what would fill the memory.
        key_length=between(1, 256),
        n_tables=between(1, 4_096),
        n_candidates=between(0, 2**32 - 1),
        sketch_length=between(0, 4_096),
        n_tuned=between(1, 2**32 - 1),
        seed=between(0, 2**32 - 1),
        merges_copies=optional(FLAG),
    ),
)


def _can_hash_its_rows(index: Any) -> bool:
    hashing = index.hashing_
    return not hashing or bool(
        0 < hashing["width"] < math.inf
        and hashing["n_tuned"] <= index.rows_.shape[0]
        and hashing["sketch_length"] <= hashing["key_length"] * hashing["n_tables"]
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
        consistent=lambda knn: _has_a_class_for_each_row(knn) and _can_hash_its_rows(knn),
    ),
    Schema(
        "lsh_index",
        "fewfit.neighbors:LSHIndex",
        parameters=(Field("recall", "recall", NUMBER), N_JOBS, RANDOM_STATE),
        fitted=(*INPUT, Field("rows", "rows_", matrix("rows", "features")), _HASHING),
        consistent=_can_hash_its_rows,
    ),
)
