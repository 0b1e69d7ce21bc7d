"""A figure with its interval, and how figures read on screen."""

import math
from dataclasses import dataclass

_NEGLIGIBLE = 1e-12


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
    return format_estimate(Estimate.exact(value), rate=rate)


def format_change(change: float, *, rate: bool) -> str:
    """A gap or gain: `1.5 points` for rates."""
    return format_estimate(Estimate.exact(change), rate=rate, change=True)


def format_range(low: float, high: float, *, rate: bool) -> str:
    """An interval without its unit: `1.2 to 3.4`."""
    return format_parts(Estimate(low, low, high), rate=rate)[1]


def format_estimate(estimate: Estimate, *, rate: bool, change: bool = False) -> str:
    """`12.3% (11.0 to 13.7)`, or in points for a change. An exact figure stands alone."""
    value, interval = format_parts(estimate, rate=rate, change=change)
    return value if estimate.low == estimate.high else f"{value} ({interval})"


def format_parts(estimate: Estimate, *, rate: bool, change: bool = False) -> tuple[str, str]:
    """The value with its unit, and the interval, to decimals that tell the two ends apart."""
    scale, unit = (100, " points" if change else "%") if rate else (1, "")
    value, low, high = (scale * each for each in (estimate.value, estimate.low, estimate.high))
    largest = max((abs(each) for each in (value, low, high) if math.isfinite(each)), default=0)
    decimals = max(
        int(rate), _decimals(largest, 2 if rate else 3), min(_decimals(high - low, 1), 4)
    )

    def written(number: float) -> str:
        if abs(number) < _NEGLIGIBLE:
            return "0"
        return f"{number:z,.{decimals}f}" if decimals <= 6 else f"{number:.1e}"

    return written(value) + unit, f"{written(low)} to {written(high)}"


def _decimals(number: float, significant: int) -> int:
    if not _NEGLIGIBLE <= number < math.inf:
        return 0
    return significant - 1 - math.floor(math.log10(number * (1 + 1e-9)))
