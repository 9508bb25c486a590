"""Dataclasses that cache what they work out."""

from dataclasses import fields
from typing import Any


class OnlyFieldsPickled:
    """Leaves cached properties out of a dataclass's pickles and copies."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
