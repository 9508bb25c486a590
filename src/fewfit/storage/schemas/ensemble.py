"""What a model file holds of `fewfit.ensemble`."""

from dataclasses import replace
from typing import Any

import numpy as np

from fewfit.storage.kinds import (
    NUMBER,
    TEXT,
    floats,
    integers,
    list_of,
    one_of,
    optional,
    part,
)
from fewfit.storage.schema import Field, Schema
from fewfit.storage.schemas import gp


def _with_members(process: Schema, name: str, home: str) -> Schema:
    def is_consistent(model: Any) -> bool:
        n_outputs = len(model.posterior_.intercepts)
        contrasts = model.posterior_.prior.contrasts
        width = model.n_features_in_ + (len(contrasts.slopes) if contrasts else 0)
        return (
            process.consistent(model)
            and len(model.weights_) == 1 + len(model.members_)
            and all(own.fits(width, n_outputs) for own in model.members_)
        )

    return replace(
        process,
        name=name,
        home=home,
        parameters=(*process.parameters, Field("effort", "effort", one_of("auto", "full"))),
        fitted=(
            *process.fitted,
            Field("members", "members_", list_of(part("trees", "cells", "networks"))),
            Field("reason", "reason_", TEXT),
            Field("weights", "weights_", floats("members")),
        ),
        consistent=is_consistent,
    )


def _ends_in_leaves(trees: Any) -> bool:
    """Whether every walk from a root goes forward through its own tree, until it meets a leaf."""
    ends, splits = (
        np.append(trees.roots[1:], len(trees.features)),
        np.flatnonzero(trees.features != -1),
    )
    if not (len(trees.roots) and trees.roots[0] == 0 and np.all(ends > trees.roots)):
        return False
    lefts = trees.lefts[splits]
    return bool(np.all((splits < lefts) & (lefts < ends[ends.searchsorted(splits, "right")] - 1)))


SCHEMAS = (
    _with_members(gp.CLASSIFIER, "ensemble_classifier", "fewfit.ensemble:EnsembleClassifier"),
    _with_members(gp.REGRESSOR, "ensemble_regressor", "fewfit.ensemble:EnsembleRegressor"),
    Schema(
        "trees",
        "fewfit.ensemble.trees:Trees",
        parameters=(
            Field("roots", "roots", integers("trees")),
            Field("outputs", "outputs", integers("trees")),
            Field("features", "features", integers("nodes")),
            Field("numbers", "numbers", floats("nodes")),
            Field("lefts", "lefts", integers("nodes")),
            Field("categories", "categories", optional(part("categories"))),
            Field("means", "means", floats("categories", "outputs")),
        ),
        consistent=_ends_in_leaves,
    ),
    Schema(
        "networks",
        "fewfit.ensemble.networks:Networks",
        parameters=(
            Field("ramps", "ramps", part("ramps")),
            Field("matrices", "matrices", list_of(gp.any_floats)),
            Field("biases", "biases", list_of(gp.any_floats)),
        ),
    ),
    Schema(
        "centres",
        "fewfit.ensemble.centres:Centres",
        parameters=(
            Field("axes", "axes", floats("coordinates", "axes")),
            Field("points", "points", floats("cells", "axes")),
        ),
    ),
    Schema(
        "cells",
        "fewfit.ensemble.cells:Cells",
        parameters=(
            Field("ramps", "ramps", part("ramps")),
            Field("rows", "rows", floats("rows", "features")),
            Field("centres", "centres", part("centres")),
            Field("members", "members", integers("members")),
            Field("ends", "ends", integers("cells")),
            Field("coefficients", "coefficients", floats("members", "outputs")),
            Field("means", "means", floats("cells", "outputs")),
            Field("least_probability", "least_probability", NUMBER),
        ),
        consistent=lambda cells: (
            gp.are_ends(cells.ends, len(cells.members), least=1)
            and len(cells.centres.points) == len(cells.ends)
            and 0 <= cells.members.min() <= cells.members.max() < cells.rows.shape[0]
        ),
    ),
)
