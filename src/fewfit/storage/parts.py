"""Objects to stored parts and back, by their schemas. No other class is ever built."""

import copy
import os
import warnings
from collections.abc import Mapping, Set
from typing import Any

import pandas as pd

from fewfit.common.messages import InputError, listing
from fewfit.storage.schema import REQUIRED, UNSET, Field, Schema
from fewfit.storage.schemas import SCHEMAS
from fewfit.storage.values import JsonWriter, NewerFileError, Stored

_BY_NAME = {schema.name: schema for schema in SCHEMAS}
_SCALARS = {type(None), bool, int, float, str}
_BY_CLASS_NAME = {schema.class_name: schema for schema in SCHEMAS}


def schema_of(value: Any) -> Schema | None:
    """The schema of exactly this value's class, if it has one."""
    schema = _BY_CLASS_NAME.get(type(value).__name__)
    return schema if schema and type(value) is schema.imported else None


def store(value: Any) -> Stored:
    """The fields of `value` under their stored names. The parts within it stay objects."""
    class_name, schema = type(value).__name__, schema_of(value)
    if schema is None:
        raise InputError(
            f"Cannot save a {class_name}: a model file holds fewfit's estimators and Pipelines "
            "of them. Use joblib for anything else."
        )
    try:
        schema.check(value, _fitted_name)
    except (ValueError, NewerFileError) as error:
        raise InputError(f"Cannot save this {class_name} ({error}); fit it again.") from None
    attributes = getattr(value, "__dict__", {})
    _warn_of_unsaved(schema, attributes)
    return Stored(
        schema.name,
        {field.name: _parameter(field, value) for field in schema.parameters},
        {f.name: attributes[f.attribute] for f in schema.fitted if f.attribute in attributes},
    )


def build(stored: Stored) -> Any:
    """The object that a stored part describes. The parts within it have been built."""
    schema = _BY_NAME.get(stored.name)
    if schema is None:
        raise NewerFileError(f"a part {stored.name!r}")
    for fields, held in ((schema.parameters, stored.parameters), (schema.fitted, stored.fitted)):
        if unknown := held.keys() - {field.name for field in fields}:
            raise NewerFileError(f"a field {min(unknown)!r} of {stored.name!r}")
    arguments = {f.attribute: _held(f, stored.parameters, schema) for f in schema.parameters}
    value = schema.imported(**arguments)
    for field in schema.fitted if stored.fitted else ():
        if field.name not in stored.fitted and callable(field.default):
            vars(value)[field.attribute] = field.default(value)
        elif (state := _held(field, stored.fitted, schema)) is not UNSET:
            vars(value)[field.attribute] = state
    schema.check(value, _fitted_name)
    return value


def _fitted_name(value: Any) -> str | None:
    schema = schema_of(value)
    return schema.name if schema and schema.is_fitted(value) else None


def _held(field: Field, held: dict[str, Any], schema: Schema) -> Any:
    if field.name in held:
        return held[field.name]
    if field.default is REQUIRED:
        raise InputError(f"{field.name!r} of {schema.name!r} is missing")
    return UNSET if field.default is UNSET else copy.copy(field.default)


def _parameter(field: Field, value: Any) -> Any:
    if type(parameter := getattr(value, field.attribute)) in _SCALARS:
        return parameter  # as most are, of the thousands that a wide table has
    parameter = _plain(parameter)
    if field.fit_only and hasattr(parameter, "__len__") and not isinstance(parameter, str):
        return None  # a value for each row is data, which a model file does not keep
    if field.fit_only:
        try:
            JsonWriter(store).describe(parameter)
        except ValueError:
            message = f"{field.attribute} is saved as None; predictions do not depend on it."
            warnings.warn(message, stacklevel=2)
            return None
    return parameter


def _plain(parameter: Any) -> Any:
    """A path as text, and names such as `frame.columns[:2]` in a list."""
    if isinstance(parameter, os.PathLike):
        return os.fspath(parameter)
    if isinstance(parameter, Mapping):
        return dict(parameter)
    if isinstance(parameter, Set):
        return sorted(parameter, key=str)
    return list(parameter) if isinstance(parameter, pd.Index | pd.Series | range) else parameter


def _warn_of_unsaved(schema: Schema, attributes: dict[str, Any]) -> None:
    fitted = {name for name in attributes if name.endswith("_") and not name.startswith("_")}
    if unsaved := fitted - {field.attribute for field in schema.parameters + schema.fitted}:
        message = f"A model file does not hold {listing(sorted(unsaved))} of a {schema.class_name}."
        warnings.warn(message, stacklevel=2)
