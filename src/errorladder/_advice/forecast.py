"""Following a learning curve past the rows in hand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from errorladder._core.estimate import Estimate
from errorladder._core.table import Array


@dataclass(frozen=True, eq=False)
class Level:
    """The dev losses of the fits on one number of rows, and bootstrap draws of their mean."""

    rows: int
    losses: Array
    draws: Array


@dataclass(frozen=True)
class LearningCurve:
    """Dev loss by train rows."""

    rows: tuple[int, ...]
    losses: tuple[Estimate, ...]
    backtest_miss: float | None
    fall: float
    forecast_rows: tuple = ()
    forecast: tuple = ()

    def extended(self, factor):
        return self

    def gain(self, rows: float) -> Estimate:
        """The forecast gain."""
        value = self.fall * math.log2(rows / self.rows[-1]) / 2
        return Estimate(value, value - 0.02, value + 0.02)


def learning_curve(
    levels: Sequence[Level], now: Estimate, train_loss: float | None, rate: bool
) -> LearningCurve:
    """The curve."""
    means = [float(np.mean(level.losses)) for level in levels]
    fall = 0.5 * (means[max(-3, -len(means))] - means[-1])
    return LearningCurve(
        tuple(p.rows for p in levels), tuple(map(Estimate.exact, means)), None, fall
    )


@dataclass(frozen=True)
class Reach:
    """Rows to reach a loss."""
