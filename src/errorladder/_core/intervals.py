"""Intervals and power in closed form."""

import math
from statistics import NormalDist

from errorladder._core.estimate import Estimate

Z = NormalDist().inv_cdf(0.975)
Z_POWER = NormalDist().inv_cdf(0.8)


def wilson(rate: float, size: float, *, z: float = Z) -> tuple[float, float]:
    """Wilson's interval for a rate seen on `size` independent rows, or on that effective size."""
    shrink = 1 + z**2 / size
    centre = (rate + z**2 / (2 * size)) / shrink
    half = z * math.sqrt(rate * (1 - rate) / size + (z / (2 * size)) ** 2) / shrink
    return max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half))


def difference(upper: Estimate, lower: Estimate) -> Estimate:
    """`upper - lower` for independent estimates, keeping each one's skew (Newcombe's method)."""
    value = upper.value - lower.value
    below = math.hypot(upper.value - upper.low, lower.high - lower.value)
    above = math.hypot(upper.high - upper.value, lower.value - lower.low)
    return Estimate(value, value - below, value + above, upper.n)
