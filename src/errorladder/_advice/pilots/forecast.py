"""Following a learning curve past the rows in hand.

On log axes a learning curve is nearly straight. Its slope is modelled as a Gaussian process that
wanders more the steeper it is, and fades with each doubling. The measured points carry two kinds
of noise: the luck of each fit, and that of the dev rows, which all points share. The constants
were set on the tuning tables of `benchmarks/advice`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from errorladder._core.estimate import Estimate, format_value
from errorladder._core.table import Array
from errorladder._render.result import NOT_IN_JSON

MOST_DOUBLINGS = 10  # What takes over a thousand times the rows counts as out of reach.

_CELL = 0.25
_GRID = np.arange(-6, 20, _CELL) + _CELL / 2  # Doublings of the rows, from those in hand.
_FADE = 0.9 ** _GRID.clip(0, 2) * 0.7 ** (_GRID - 2).clip(0)
_SLOPE, _SLOPE_SPREAD = 0.06, 0.11  # The usual fall in log loss per doubling, and its spread.
_WANDER, _WANDER_PER_SLOPE, _WANDER_DOUBLINGS = 0.014, 0.4, 2.0
# A fit on nested rows shares part of its luck with the model in hand.
_OWN_LUCK, _NEW_LUCK, _LEAST_LUCK = 0.62, 0.85, 0.008
# On a dev unlike train, a fit's loss is erratic. A forecast with this error is halved there.
_TRUSTED_ERROR = 0.15
_BELOW, _ABOVE = 1.7, 3.1  # Standard errors. Curves surprise by falling faster.


@dataclass(frozen=True, eq=False)
class Level:
    """The dev losses of the fits on one number of rows, and bootstrap draws of their mean."""

    rows: int
    losses: Array
    draws: Array

    @property
    def loss(self) -> float:
        """The mean over the fits."""
        return float(np.mean(self.losses))

    @property
    def estimate(self) -> Estimate:
        """The mean with its interval."""
        low, high = np.quantile(self.draws, [0.025, 0.975]).tolist()
        return Estimate(self.loss, low, high)


class Trend:
    """The fall in loss from the `base` level to any number of rows, given the other levels.

    `reachable` is the share of the dev loss that more rows like train could lower, or None when
    dev is like train. `offset` keeps the logarithm of a loss of zero finite.
    """

    def __init__(
        self, base: Level, others: Sequence[Level], reachable: float | None, offset: float
    ) -> None:
        self._rows, self._loss, self._offset = base.rows, base.loss, offset
        self._is_shifted = reachable is not None
        size, pace = base.loss + offset, 1.0 if reachable is None else reachable**2
        doublings = np.log2([level.rows / base.rows for level in others])
        falls = np.log([size / (level.loss + offset) for level in others])
        self.luck, own_lucks = _lucks(others, doublings, falls, offset)

        steepness = abs(np.interp(-2, doublings, falls)) / min(2, abs(doublings[0]))
        wander = _WANDER + _WANDER_PER_SLOPE * steepness
        nearness = np.exp(-abs(_GRID[:, None] - _GRID) / _WANDER_DOUBLINGS)
        self._slopes = _SLOPE * pace * _FADE
        self._kernel = np.outer(_FADE, _FADE) * ((_SLOPE_SPREAD * pace) ** 2 + wander**2 * nearness)
        self._spans = np.array([_span(doubling) for doubling in doublings])
        drawn = [base.draws / size - level.draws / (level.loss + offset) for level in others]
        self._base_luck = (_OWN_LUCK * self.luck) ** 2
        noise = np.atleast_2d(np.cov(drawn)) + self._base_luck + np.diag(own_lucks)
        self._precision = np.linalg.inv(self._spans @ self._kernel @ self._spans.T + noise)
        self._pulls = self._precision @ (falls - self._spans @ self._slopes)

    def gain(self, rows: float) -> Estimate:
        """The fall in loss that one fit on this many rows would show."""
        span = _span(math.log2(rows / self._rows))
        shared = self._spans @ self._kernel @ span
        steady = max(span @ self._slopes + shared @ self._pulls, 0.0)
        fall = steady + self._base_luck * self._pulls.sum()  # An unlucky model has more to gain.
        shared = shared + self._base_luck
        before = span @ self._kernel @ span + self._base_luck + (_NEW_LUCK * self.luck) ** 2
        error = math.sqrt(before - shared @ self._precision @ shared)
        trusted = fall / (1 + self._is_shifted * (error / _TRUSTED_ERROR) ** 2)
        low, high = min(fall - _BELOW * error, trusted), max(fall + _ABOVE * error, trusted)
        falls = np.array([trusted, low, high])
        gains = (self._loss + self._offset) * -np.expm1(-falls)
        return Estimate(*(gains.clip(max=self._loss) if self._loss >= 0 else gains).tolist())


@dataclass(frozen=True, slots=True)
class Reach:
    """The train rows that would reach a dev `loss`. None means that no number of rows would."""

    loss: float
    rows: int | None
    fewest: int | None
    most: int | None

    def words(self, *, rate: bool) -> str:
        """The answer as a sentence."""
        goal = format_value(self.loss, rate=rate)
        if self.fewest is None:
            return f"More rows will not get there: the curve levels off above {goal}."
        if self.rows is None:
            return (
                f"More rows will not likely get to {goal}. "
                f"At the very best it would take {self.fewest:,}."
            )
        if self.most == self.fewest:
            return f"The model is already at {goal} or better."
        most = "and it may never get there" if self.most is None else f"at most {self.most:,}"
        about = f"Reaching {goal} takes about {self.rows:,} train rows"
        return f"{about}: at least {self.fewest:,}, {most}."


@dataclass(frozen=True)
class LearningCurve:
    """Dev loss by train rows: as measured, and as forecast.

    `backtest_miss` is by how much the same method, given a quarter of the rows, overstated the
    gain from all of them.
    """

    rows: tuple[int, ...]
    losses: tuple[Estimate, ...]
    backtest_miss: float | None
    trend: Trend = field(metadata=NOT_IN_JSON, repr=False, compare=False)
    forecast_rows: tuple[int, ...] = ()
    forecast: tuple[Estimate, ...] = ()

    def gain(self, rows: float) -> Estimate:
        """The forecast fall in dev loss from training on this many rows in all."""
        return self.trend.gain(rows)

    def loss(self, rows: float) -> Estimate:
        """The forecast dev loss from training on this many rows in all."""
        now, gain = self.losses[-1], self.gain(rows)
        if rows == self.rows[-1]:
            return now
        return Estimate(now.value - gain.value, now.value - gain.high, now.value - gain.low)

    def rows_to_reach(self, loss: float) -> Reach:
        """How many train rows in all would bring the dev loss down to this."""
        if self.losses[-1].value <= loss:
            return Reach(loss, *[self.rows[-1]] * 3)
        sizes = self.rows[-1] * 2 ** np.arange(0.125, MOST_DOUBLINGS, 0.125)
        losses = [self.loss(rows) for rows in sizes]

        def first(end: str) -> int | None:
            pairs = zip(sizes, losses, strict=True)
            return next((int(float(f"{n:.2g}")) for n, e in pairs if getattr(e, end) <= loss), None)

        return Reach(loss, first("value"), first("low"), first("high"))

    def extended(self, factor: float) -> "LearningCurve":
        """The curve with its forecast, up to `factor` times the rows."""
        sizes = tuple(round(self.rows[-1] * factor ** (step / 4)) for step in range(5))
        return replace(self, forecast_rows=sizes, forecast=tuple(map(self.loss, sizes)))


def learning_curve(
    smaller: Sequence[Level],
    base: Level,
    larger: Sequence[Level],
    now: Estimate,
    reachable: float | None,
) -> LearningCurve:
    """The curve through levels in order of size. `now` is the loss at the `base` level."""
    lowest = min(level.loss for level in (*smaller, base, *larger))
    offset = max((now.high - now.low) / 8, 1e-12) - 2 * min(lowest, 0)
    miss = None
    quarter = min(smaller, key=lambda level: abs(math.log2(4 * level.rows / base.rows)))
    if below := [level for level in smaller if level.rows < 0.8 * quarter.rows]:
        forecast = Trend(quarter, below, reachable, offset).gain(base.rows)
        miss = forecast.value - (quarter.loss - base.loss)
    losses = [p.estimate for p in smaller]
    rows = tuple(level.rows for level in (*smaller, base))
    return LearningCurve(
        rows, (*losses, now), miss, Trend(base, [*smaller, *larger], reachable, offset)
    )


def _span(doublings: float) -> Array:
    """How much of each cell of the grid lies between the rows in hand and these, with its sign."""
    starts, ends = _GRID - _CELL / 2, _GRID + _CELL / 2
    return np.clip(doublings, starts, ends) - np.clip(0, starts, ends)


def _lucks(
    levels: Sequence[Level], doublings: Array, falls: Array, offset: float
) -> tuple[float, Array]:
    """The spread of log loss between fits of one size, and the variance of each level's mean."""
    counts = np.array([len(level.losses) for level in levels])
    repeated = (counts > 1) & (doublings < 0)
    spreads = np.array([np.log(level.losses + offset).var() for level in levels])
    spreads *= counts / np.maximum(counts - 1, 1)
    if len(near := np.flatnonzero(repeated)[-2:]):
        usual = np.average(spreads[near], weights=counts[near] - 1)
    else:  # With one fit a size, all that strays from a straight line is taken for luck.
        strays = falls - doublings * (doublings @ falls) / (doublings @ doublings)
        usual = max(strays @ strays / max(len(levels) - 1, 1), 0.03**2)
    usual += _LEAST_LUCK**2
    each = np.where(repeated, (usual + spreads) / 2, usual) / counts
    # A level past the rows in hand is stitched from two or more fits that contain them.
    return math.sqrt(usual), np.where(doublings > 0, each * _OWN_LUCK**2 / 2, each)
