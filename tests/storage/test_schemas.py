"""Every class that can be saved has a schema, and the schema covers all that the class holds."""

import dataclasses
import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, is_regressor

import fewfit
from fewfit import load, save
from fewfit.cli import main
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.storage import parts
from fewfit.storage.schemas import SCHEMAS

FIXTURES = Path(__file__).parents[1] / "fixtures"
ESTIMATORS = [
    value
    for value in (getattr(fewfit, name) for name in fewfit.__all__)
    if isinstance(value, type) and issubclass(value, BaseEstimator)
]
RANDOM = np.random.default_rng(0)
CODES = np.arange(60) % 3
FRAME = pd.DataFrame(RANDOM.normal(size=(60, 3)) + CODES[:, None], columns=list("abc"))


def state(value):
    """All that an object would pickle, down to plain values. Caches are not pickled."""
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray):
        return value.dtype.str, value
    if isinstance(value, list | tuple):
        return type(value), [state(item) for item in value]
    if isinstance(value, dict):
        return {key: state(item) for key, item in value.items()}
    return (type(value), state(value.__getstate__())) if hasattr(value, "__dict__") else value


def assert_comes_back_whole(model, path):
    save(model, path)
    np.testing.assert_equal(state(load(path)), state(model))


@pytest.mark.parametrize("schema", SCHEMAS, ids=lambda schema: schema.name)
def test_a_schema_has_every_parameter_and_no_name_twice(schema):
    declared = sorted(field.attribute for field in schema.parameters)
    assert declared == sorted(inspect.signature(schema.imported).parameters)
    for fields in (schema.parameters, schema.fitted):
        assert len({field.name for field in fields}) == len(fields)
    assert [other.name for other in SCHEMAS].count(schema.name) == 1


@pytest.mark.parametrize("estimator", [*ESTIMATORS, GPClassifier, GPRegressor])
def test_every_estimator_comes_back_whole(estimator, tmp_path):
    model = estimator()
    assert_comes_back_whole(model, tmp_path / "model")
    y = FRAME["a"] + CODES if is_regressor(model) else CODES
    assert_comes_back_whole(model.fit(FRAME, y), tmp_path / "model")


@pytest.mark.parametrize("data", ["messy-train.csv", "typed-train.parquet", "sparse-train.svm"])
def test_a_commands_model_comes_back_whole(data, tmp_path, capsys):
    path = tmp_path / "model"
    assert main(["train", str(FIXTURES / "v1" / data), "-o", str(path)]) == 0
    assert "does not hold" not in capsys.readouterr().err
    assert_comes_back_whole(load(path), path)


def test_state_outside_the_schema_is_reported(tmp_path):
    model = fewfit.SVC().fit(FRAME, CODES)
    model.history_ = [1]
    with pytest.warns(UserWarning, match="does not hold 'history_'"):
        save(model, tmp_path / "model")


class Renamed:
    def __init__(self, mode):
        self.mode = mode

    def apply(self, X):
        return (X - self.centre_) / self.scale_


@pytest.mark.parametrize("version", [1, 2])
def test_a_rename_in_the_code_changes_only_the_schema(version, monkeypatch, tmp_path):
    path = FIXTURES / "v1" / "multilevel.fewfit"
    before = load(path)
    if version == 2:
        save(before, path := tmp_path / "model")
    scaler = parts.schema_of(before.scaler_)
    names = {"offset_": "centre_"}
    renamed = dataclasses.replace(
        scaler,
        home="fewfit.compute.scaling:Renamed",
        parameters=(dataclasses.replace(scaler.parameters[0], attribute="mode"),),
        fitted=tuple(
            dataclasses.replace(field, attribute=names.get(field.attribute, field.attribute))
            for field in scaler.fitted
        ),
    )
    monkeypatch.setattr("fewfit.compute.scaling.Renamed", Renamed, raising=False)
    monkeypatch.setitem(parts._BY_NAME, scaler.name, renamed)
    monkeypatch.setitem(parts._BY_CLASS_NAME, "Renamed", renamed)
    after = load(path).scaler_
    assert (type(after), after.mode) == (Renamed, "auto")
    np.testing.assert_array_equal(after.centre_, before.scaler_.offset_)
