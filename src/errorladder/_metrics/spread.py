"""How much a figure would vary between samples, from each row's influence on it."""

import math
from dataclasses import dataclass

import numpy as np

from errorladder._core.intervals import critical_value, reach, wilson
from errorladder._core.table import Array
from errorladder._metrics.tally import Tally, dense_codes

_MOST_LEVERAGE = 0.75  # A group that holds all of a class cannot be left out of it.


@dataclass(frozen=True, eq=False)
class Reading:
    """A metric's value, and for each record what one more unit of weight would do.

    `effects` is the change in the value, and `shares` the part of the evidence that it would be;
    the weighted shares sum to 1. Where each class is averaged apart, `strata` holds the classes.
    `steps` is the change if the record's outcome flipped, for metrics that count mistakes.
    """

    value: float
    effects: Array
    shares: Array
    strata: Array | None = None
    steps: Array | None = None


@dataclass(frozen=True)
class Spread:
    """A value's sampling variation, with the rows of a group taken together."""

    value: float
    variance: float
    row_variance: float  # As if there were no groups.
    growth: float  # The third moment over the second: the typical outlier, with its sign.
    outlier: float  # The typical size of the rows that make up the variance.
    size: float  # The number of equally weighted rows that would be as informative.
    freedom: float  # From the number of groups, and infinite without any.

    @property
    def design_effect(self) -> float:
        """How many times the groups inflate the variance."""
        return self.variance / self.row_variance if self.row_variance else 1.0

    @property
    def z(self) -> float:
        """The multiplier of a 95% interval."""
        return critical_value(freedom=self.freedom)

    def rate_bounds(self) -> tuple[float, float]:
        """Wilson's interval on the effective size."""
        rate, size = min(max(self.value, 0.0), 1.0), self.size / self.design_effect
        if self.variance and 0 < rate < 1:
            size = min(self.size, rate * (1 - rate) / self.variance)
        return wilson(rate, size, z=self.z)

    def mean_bounds(self, rise: float = 0.0, fall: float = 0.0) -> tuple[float, float]:
        """A t interval that leans with the skew, or with the `rise` or `fall` of an unseen row."""
        z = critical_value(freedom=min(self.freedom, max(self.size - 1, 1)))
        below = reach(self.variance, max(-self.growth, fall), z=z)
        above = reach(self.variance, max(self.growth, rise), z=z)
        return self.value - below, self.value + above


def spread_of(reading: Reading, tally: Tally) -> Spread:
    """Sum the rows' effects into a variance, by a jackknife where there are groups."""
    effects = reading.effects
    terms = tally.squares * effects**2
    variance = row_variance = float(terms.sum())
    size = 1 / (float(tally.squares @ reading.shares**2) or 1.0)
    growth = outlier = 0.0
    if row_variance:
        one_row = effects * row_weights(tally)
        growth = float(terms @ one_row) / row_variance
        outlier = math.sqrt(float(terms @ one_row**2) / row_variance)
    if tally.groups is None:
        return Spread(reading.value, variance, row_variance, growth, outlier, size, math.inf)

    groups = dense_codes(tally.groups)
    shares = tally.weights * reading.shares
    group_shares = np.bincount(groups, shares)
    count = int(np.count_nonzero(group_shares))
    leverage: Array = group_shares[groups]
    if reading.strata is not None:
        strata = reading.strata
        cells = dense_codes(groups * (int(strata.max()) + 1) + strata)
        whole = np.maximum(np.bincount(strata, shares), 1e-300)
        leverage = np.bincount(cells, shares)[cells] / whole[strata]
    left_out = tally.weights * effects / (1 - np.minimum(leverage, _MOST_LEVERAGE))
    sums = np.bincount(groups, left_out)
    between = float(sums @ sums) * (count - 1) / max(count, 1)
    if between > row_variance:
        variance, growth = between, float(sums**2 @ sums / (sums @ sums))
    effective = 1 / (float(group_shares @ group_shares) or 1.0)
    freedom = max((effective + count) / 2 - 1, 1.0) if count < 2 * effective else effective
    return Spread(reading.value, variance, row_variance, growth, outlier, size, freedom)


def row_weights(tally: Tally) -> Array | float:
    """The weight of one row of each record."""
    if tally.squares is tally.weights:
        return 1.0
    return tally.squares / np.maximum(tally.weights, 1e-300)
