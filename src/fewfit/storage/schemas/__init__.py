"""The schema of every class that a model file can hold, in a module for each package."""

from fewfit.storage.schemas import (
    compute,
    ensemble,
    features,
    gp,
    models,
    multilevel,
    neighbors,
    sklearn,
    svm,
    tables,
)

SCHEMAS = (
    *compute.SCHEMAS,
    *ensemble.SCHEMAS,
    *features.SCHEMAS,
    *gp.SCHEMAS,
    *models.SCHEMAS,
    *multilevel.SCHEMAS,
    *neighbors.SCHEMAS,
    *sklearn.SCHEMAS,
    *svm.SCHEMAS,
    *tables.SCHEMAS,
)
