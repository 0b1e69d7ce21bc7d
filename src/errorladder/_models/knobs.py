"""A model's settings as ladders of values, and the changes that a step along one makes."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Knob:
    """One setting, with its values from the simplest model to the most flexible.

    A number that is not among `values` is placed between them. `unset` is what the library uses
    when the setting is None or absent. Values that are not `ordered`, such as optimizers, are
    alternatives. `only_if` names another setting and the values under which this one applies.
    """

    name: str
    values: tuple[Any, ...]
    unset: Any = None
    ordered: bool = True
    only_if: tuple[str, tuple[Any, ...]] | None = None
