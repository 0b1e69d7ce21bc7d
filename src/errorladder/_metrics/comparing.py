"""Several models on the same rows: paired gains, shared draws, and the cost of picking the best."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from errorladder._core.estimate import Estimate
from errorladder._core.intervals import critical_value
from errorladder._core.table import Array, Outputs, Table
from errorladder._metrics.metric import Formula, Metric
from errorladder._metrics.resampling import SLOW_DRAWS, draw_counts, redrawn, units_of
from errorladder._metrics.spread import Reading, row_weights, spread_of
from errorladder._metrics.tally import Tally
from errorladder._metrics.undefined import explained, facts_of

_DRAWS = 1000


class Selection(NamedTuple):
    """The model with the lowest loss, and that loss once the luck of picking it is taken out."""

    best: int
    loss: Estimate


def gain_margins(formula: Formula, tally: Tally, seed: int, level: float) -> tuple[float, ...]:
    """The gain, and how far its interval extends below and above, from a tally of two models."""
    sides = tally.sides
    old, new = (_on_loss_scale(formula, formula.read(facts, tally.weights)) for facts in sides)
    gain, shares = old.value - new.value, (old.shares + new.shares) / 2
    spread = spread_of(Reading(gain, old.effects - new.effects, shares, old.strata), tally)
    variance, step = spread.variance, spread.outlier
    if not formula.smooth:
        rng = np.random.default_rng(seed)
        units = units_of(tally.groups, len(tally), rng)
        counts = draw_counts(units, SLOW_DRAWS, rng)
        first, second = (redrawn(formula.prepare(f), tally.weights, units, counts) for f in sides)
        variance = float(np.nanvar(first - second))
    if old.steps is not None and new.steps is not None:
        step = max(step, float(np.max((old.steps + new.steps) / 2 * row_weights(tally))))
    z = critical_value(level, spread.freedom)
    # One unseen row in favour of each model keeps a few discordant rows from looking decisive.
    margin = z * math.sqrt(variance + 2 * step**2)
    below, above = (formula.bias(replace(tally, facts=f), spread.design_effect) for f in sides)
    return gain, margin + below, margin + above


def _on_loss_scale(formula: Formula, reading: Reading) -> Reading:
    value = reading.value
    loss = float(formula.loss(value))
    if loss == value:
        return reading
    nudge = 1e-6 * value
    slope = (loss - float(formula.loss(value - nudge))) / nudge
    steps = None if reading.steps is None else reading.steps * slope
    return replace(reading, value=loss, effects=reading.effects * slope, steps=steps)


def loss_draws(
    metric: Metric, table: Table, outputs: Sequence[Outputs], draws: int = _DRAWS, seed: int = 0
) -> Array:
    """Each model's loss in bootstrap draws that all of them share: draws by models."""
    rng = np.random.default_rng(seed)
    units = units_of(table.groups, max(len(table), 1), rng)
    return _losses_under(metric, table, outputs, units, draw_counts(units, draws, rng))


def selection_corrected(
    metric: Metric, table: Table, outputs: Sequence[Outputs], seed: int = 0
) -> Selection:
    """Pick the best model in each draw and score it on the rows left out (Tsamardinos's BBC)."""
    rng = np.random.default_rng(seed)
    units = units_of(table.groups, max(len(table), 1), rng)
    counts = draw_counts(units, _DRAWS if metric.formula.smooth else SLOW_DRAWS, rng)
    takes = np.vstack([np.ones(counts.shape[1]), counts, counts == 0])
    losses = _losses_under(metric, table, outputs, units, takes)
    whole, (inside, outside) = losses[0], np.split(losses[1:], 2)
    best, picked = int(whole.argmin()), (np.arange(len(counts)), inside.argmin(axis=1))
    # Measured against the overall winner's own draws, so that a clear winner keeps its figure.
    value = float(whole[best] + max(np.mean(outside[picked] - outside[:, best]), 0))
    low, high = np.quantile(outside[picked], [0.025, 0.975])
    return Selection(
        best, Estimate(value, min(float(low), value), max(float(high), value), len(table))
    )


def _losses_under(
    metric: Metric, table: Table, outputs: Sequence[Outputs], units: Array, takes: Array
) -> Array:
    """Each model's loss when each unit is taken as often as a line of `takes` says.

    A smooth metric is summed per unit once. That is exact for means and rates, and true to first
    order for the others. A draw in which the metric is undefined gets the loss on all rows.
    """
    formula = metric.formula
    weights = np.ones(len(table)) if table.weights is None else table.weights.astype(float)
    values, shares = [], []
    moves: list[Array] = []
    with explained(metric, table):
        for model in outputs:
            facts = facts_of(metric, table.with_outputs(model))
            reading = formula.read(facts, weights)
            values.append(reading.value)
            if formula.smooth:
                moves.append(np.bincount(units, weights * reading.effects))
                shares.append(np.bincount(units, weights * reading.shares))
            else:
                moves.append(redrawn(formula.prepare(facts), weights, units, takes) - reading.value)
    changes = np.column_stack(moves)
    if formula.smooth:
        taken = takes @ np.column_stack(shares)
        changes = np.divide(takes @ changes, taken, out=np.zeros_like(taken), where=taken > 0)
    drawn = np.array(values) + np.nan_to_num(changes)
    return formula.loss(drawn.clip(formula.lowest, formula.highest))
