"""What every result can do: print, render in a notebook, save, and turn into JSON."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from errorladder._render.blocks import Block

SCHEMA_VERSION = 1

# Field metadata for working data, such as a frame or an array, that stays out of `to_dict`.
NOT_IN_JSON = {"json": False}


class Result(ABC):
    """Subclasses are `@dataclass(frozen=True, repr=False)` and describe themselves as blocks."""

    title: ClassVar[str]

    @abstractmethod
    def blocks(self) -> Sequence[Block]:
        """The result as blocks, the answer first."""

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data, keyed like its attributes."""
        return {"schema_version": SCHEMA_VERSION, **jsonable(self)}


def jsonable(value: Any) -> Any:
    """Strict JSON data. NaN and infinity become None, and a model its description."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if dataclasses.is_dataclass(value):
        shown = (field.name for field in dataclasses.fields(value) if field.metadata != NOT_IN_JSON)
        return {name: jsonable(getattr(value, name)) for name in shown}
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return str(value)
