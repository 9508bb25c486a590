"""How a class declares what a model file holds of it.

A schema pairs each stored name with today's name in the code. Stored names never change: a rename
in the code changes only the other half of the pair. To add a field, declare it with the `default`
that gives an older file its old answers. Any other change needs a step in `migrations.py`.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from fewfit.common.messages import InputError
from fewfit.storage.kinds import ANYTHING, INTEGER, Context, ValueKind, labels, optional, size
from fewfit.storage.values import NewerFileError

REQUIRED: Any = object()
UNSET: Any = object()


@dataclass(frozen=True)
class Field:
    """The attribute `attribute`, which a file calls `name`.

    `default` stands in where a file lacks the field. It is a value; or `UNSET`, for an attribute
    that need not exist; or, in a fitted field, a function of the object with the fields above it.
    A parameter that is `fit_only` is saved as None if it is an object that no file can hold.
    """

    name: str
    attribute: str
    kind: ValueKind = ANYTHING
    _: KW_ONLY
    default: Any = REQUIRED
    fit_only: bool = False


@dataclass(frozen=True)
class Schema:
    """The class at `home`, as in "fewfit.svm:SVC", which a file calls `name`.

    `parameters` go to the constructor, and `fitted` attributes are set afterwards. `consistent`
    tests whatever else must hold among the fields of a fitted object.
    """

    name: str
    home: str
    _: KW_ONLY
    parameters: tuple[Field, ...] = ()
    fitted: tuple[Field, ...] = ()
    consistent: Callable[[Any], Any] = lambda value: True

    @property
    def class_name(self) -> str:
        return self.home.partition(":")[2]

    @cached_property
    def imported(self) -> Any:
        """The class. It is imported only when met, so that loading a model stays quick."""
        return getattr(import_module(self.home.partition(":")[0]), self.class_name)

    def is_fitted(self, value: Any) -> bool:
        return not self.fitted or any(field.attribute in vars(value) for field in self.fitted)

    def check(self, value: Any, name_of: Callable[[Any], str | None]) -> None:
        """Raise unless a fitted `value` has every field, and they fit together."""
        if not self.is_fitted(value):
            return
        context = Context({}, name_of)
        for field in self.parameters + self.fitted:
            held = getattr(value, field.attribute, UNSET)
            try:
                is_sound = field.default is UNSET if held is UNSET else field.kind(held, context)
            except NewerFileError as unknown:
                raise NewerFileError(f"{unknown} as {field.name!r} of {self.name!r}") from None
            if not is_sound:
                raise InputError(f"{field.name!r} of {self.name!r} is missing or malformed")
        if not self.consistent(value):
            raise InputError(f"the fields of {self.name!r} do not fit together")


# Fields that many scikit-learn estimators have.
N_JOBS = Field("n_jobs", "n_jobs", optional(INTEGER))
RANDOM_STATE = Field("random_state", "random_state", fit_only=True)
CLASSES = Field("classes", "classes_", labels("classes"))
INPUT = (
    Field("n_features_in", "n_features_in_", size("features")),
    Field("feature_names_in", "feature_names_in_", labels("features"), default=UNSET),
)
