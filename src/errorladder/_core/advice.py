"""What every part of the product may tell the user: a step to take, or a fault found."""

from dataclasses import dataclass, field
from typing import Any, Literal

from errorladder._core.estimate import Estimate

Remedy = Literal[
    "capacity",
    "regularize",
    "more_data",
    "target_data",
    "synthesize",
    "fix_labels",
    "fix_input",
    "threshold",
    "transfer",
    "fix_split",
    "bigger_dev",
    "change_goal",
]


@dataclass(frozen=True, slots=True)
class Step:
    """One thing to do next.

    `action` is a short imperative sentence, and `why` the evidence for it. `gain` is the fall in
    loss, or None when it was not measured. `model` is the unfitted model that carries it out.
    """

    remedy: Remedy
    action: str
    why: str = ""
    gain: Estimate | None = None
    model: Any = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Finding:
    """A fault in the data: a stable code, the evidence in words, and the cure.

    A `leak` flatters the held-out figures, so it is mended before anything else.
    """

    code: str
    message: str
    cure: str
    leak: bool = False
    columns: tuple[str, ...] = ()
