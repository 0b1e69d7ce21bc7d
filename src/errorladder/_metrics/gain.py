"""The interval of a paired gain, from the difference in each row's influence on two models."""

import math
from dataclasses import replace

import numpy as np

from errorladder._core.intervals import critical_value
from errorladder._metrics.metric import Formula
from errorladder._metrics.resampling import SLOW_DRAWS, draw_counts, units_of
from errorladder._metrics.spread import ASSUMED_ALIKE, Reading, spread_of, typical
from errorladder._metrics.tally import Tally


def gain_margins(formula: Formula, tally: Tally, seed: int, level: float) -> tuple[float, ...]:
    """The gain, and how far its interval extends below and above, from a tally of two models."""
    old, new = (formula.read(facts, tally.weights) for facts in tally.sides)
    gain = float(formula.loss(old.value) - formula.loss(new.value))
    old_slope, new_slope = _slope(formula, old.value), _slope(formula, new.value)
    effects, shares = (
        old_slope * old.effects - new_slope * new.effects,
        (old.shares + new.shares) / 2,
    )
    spread = spread_of(Reading(gain, effects, shares, old.strata), tally)
    variance, alike = spread.variance, spread.design_effect
    if not formula.smooth:
        rng = np.random.default_rng(seed)
        units = units_of(tally.groups, len(tally), rng)
        counts = draw_counts(units, SLOW_DRAWS, rng)
        first, second = (formula.redraw(f, tally.weights, units, counts) for f in tally.sides)
        variance = float(np.nanvar(first - second)) * (1 + 1 / spread.freedom)
        alike = 1.0

    # One unseen row in favour of each model keeps a few discordant rows from looking decisive.
    # For plain error this is Bonett and Price's variance.
    unseen = formula.stake(tally) * typical(shares, tally) * (old_slope + new_slope) / 2
    step = max(unseen, typical(effects, tally))
    if tally.groups is not None and formula.smooth:  # It may come in clusters, as mistakes do.
        clustered = min(spread_of(side, tally).design_effect for side in (old, new))
        step *= max(alike, min(clustered, ASSUMED_ALIKE))
    margin = critical_value(level, spread.freedom) * math.sqrt(variance + 2 * step**2)
    below, above = (margin + formula.bias(replace(tally, facts=f), alike) for f in tally.sides)
    # Those two rows also pull the gain toward zero, or three wins in three rows would decide.
    pull = 2 * gain / (tally.weights.sum() ** 2 / tally.squares.sum() + 2)
    below, above = below + max(float(pull), 0), above - min(float(pull), 0)
    widest = formula.highest - formula.lowest
    return gain, min(below, widest + gain), min(above, widest - gain)


def _slope(formula: Formula, value: float) -> float:
    """How fast the loss moves with the value."""
    if formula.loss(0.5) == 0.5:
        return 1.0
    nudge = 1e-6 * (value or 1.0)
    return float(formula.loss(value + nudge) - formula.loss(value)) / nudge
