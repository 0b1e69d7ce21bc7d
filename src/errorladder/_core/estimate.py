"""A figure with its interval, and how figures read on screen."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value, its 95% interval and the rows behind it (None for a figure that was given)."""

    value: float
    low: float
    high: float
    n: int | None = None

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        """A figure taken at its word."""
        return cls(value, value, value)


def format_value(value: float, *, rate: bool) -> str:
    """A rate as `12.3%` or `0.45%`, anything else to three significant digits."""
    if rate:
        return f"{_digits(100 * value, decimals=1)}%"
    return _digits(value, decimals=0, significant=3)


def format_change(change: float, *, rate: bool) -> str:
    """A gap or gain: `1.5 points` for rates."""
    return (
        f"{_digits(100 * change, decimals=1)} points" if rate else format_value(change, rate=False)
    )


def format_range(low: float, high: float, *, rate: bool) -> str:
    """An interval without its unit: `1.2 to 3.4`."""
    return " to ".join(format_value(end, rate=rate).removesuffix("%") for end in (low, high))


def format_estimate(estimate: Estimate, *, rate: bool, change: bool = False) -> str:
    """`12.3% (11.0 to 13.7)`, or in points for a change. An exact figure stands alone."""
    value = (format_change if change else format_value)(estimate.value, rate=rate)
    if estimate.low == estimate.high:
        return value
    return f"{value} ({format_range(estimate.low, estimate.high, rate=rate)})"


def _digits(value: float, *, decimals: int, significant: int = 2) -> str:
    if not math.isfinite(value):
        return str(value)
    if abs(value) < 1e-12:
        return "0"
    needed = significant - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, needed)}f}" if needed <= 6 else f"{value:.1e}"
