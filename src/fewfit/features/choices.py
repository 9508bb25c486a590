"""What a user can say about a table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from fewfit.common.messages import InputError, parameter
from fewfit.features.transform import Transform
from fewfit.tables import Table


@dataclass(frozen=True)
class ColumnChoices:
    """The parameters of `AutoClassifier` that have these names. One name may stand alone."""

    text: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    types: Mapping[str, str] | None = None
    embedding: str | Path | None = None

    def __post_init__(self) -> None:
        for option in ("text", "ignore", "keep"):
            given = getattr(self, option)
            names = () if given is None else [given] if isinstance(given, str | int) else given
            object.__setattr__(self, option, tuple(map(str, names)))

    @classmethod
    def of(cls, estimator: Any) -> Self:
        return cls(*(getattr(estimator, field.name) for field in fields(cls)))

    def parameters(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def name_columns(self) -> bool:
        return bool(self.text or self.ignore or self.keep or self.types)

    def columns(self, option: str, table: Table) -> list[str]:
        """The table's own names for the columns that were given to `option`."""
        given = getattr(self, option)
        names = given if isinstance(given, tuple | Mapping) else ()
        return list(dict.fromkeys(table.require(name, parameter(option)) for name in names))

    def refuse_contradictions(self, table: Table) -> None:
        chosen: dict[str, str] = {}
        for option in ("text", "ignore", "keep", "types"):
            for name in self.columns(option, table):
                if (other := chosen.setdefault(name, option)) not in (option, "keep"):
                    raise InputError(
                        f"Column {name!r} is given to both {parameter(other)} and "
                        f"{parameter(option)}; choose one."
                    )

    def without(self, names: Sequence[str]) -> Self:
        """With these columns ignored, whatever else was said of them."""
        typed = {name: kind for name, kind in (self.types or {}).items() if name not in names}
        kept = [name for name in self.keep if name not in names]
        return replace(self, ignore=[*self.ignore, *names], keep=kept, types=typed)

    def settled_by(self, transform: Transform) -> Self:
        """The choices under which other rows get the columns that the transform's rows got."""
        cells = [use for use in transform.columns_ if use.kind not in ("text", "short text")]
        names = set(transform.names_)
        uses = [use for use in cells if use in names]
        unused = [use.name for use in uses if not use.n_features]
        typed = {name: kind for name, kind in (self.types or {}).items() if name not in unused}
        used = [use.name for use in uses if use.n_features]
        return replace(self, ignore=unused, keep=used, types=typed)
