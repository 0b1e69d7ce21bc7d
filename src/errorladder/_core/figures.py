"""Figures as people write them: `0.05`, `5%` or `"5 %"`."""

import math

from errorladder._core.errors import InputError

Figure = float | str


def parse_figure(figure: Figure, *, name: str, rate: bool = True) -> float:
    """The figure as a number, and a rate as a fraction. A bare `1` could be 1% or 100%."""
    text = str(figure).strip()
    percent = text.endswith("%")
    try:
        value = float(text.removesuffix("%")) / (100 if percent else 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or value < 0:
        raise InputError(f"{name} must be a figure of 0 or more, such as 0.05 or 5%, got {text!r}.")
    if rate and text == "1":
        raise InputError(f"{name} is a bare 1, which is ambiguous. Write 1% (or 0.01), or 100%.")
    if rate and value > 1:
        cure = "" if percent or value > 100 else f" If it is a percentage, write {text}%."
        raise InputError(f"{name} is a rate, so it cannot pass 100%, got {text}.{cure}")
    return value
