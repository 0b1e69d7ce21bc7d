"""Where one model loses to another: the slices, and the rows themselves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from errorladder._core.classes import factorize
from errorladder._core.conditions import sql_name, sql_value
from errorladder._core.estimate import Estimate, format_estimate
from errorladder._core.intervals import critical_value
from errorladder._core.table import MISSING, Array, Outputs, Table
from errorladder._diagnosis.compare_rows import row_ids
from errorladder._metrics import Metric, row_losses
from errorladder._render.blocks import Block, Code, Grid, Text

_MOST_LEVELS = 100
_MOST_SLICES = 5
_MOST_EXAMPLES = 10
_FEWEST_UNITS = 10
_LEVEL = 0.95


@dataclass(frozen=True, slots=True)
class LostSlice:
    """Rows on which the leader's loss per row is higher by `excess`.

    At `weight` times their present weight, the other model would draw level overall.
    """

    where: str
    rows: int
    excess: Estimate
    weight: float


@dataclass(frozen=True, slots=True)
class Example:
    """A row that the other model does better on."""

    row: str
    label: str
    leader: str
    other: str


@dataclass(frozen=True, slots=True)
class Disagreement:
    """How many rows the leader `won` and `lost` against another model, and where it lost."""

    leader: str
    other: str
    won: int
    lost: int
    slices: tuple[LostSlice, ...]
    examples: tuple[Example, ...]

    def blocks(self, *, rate: bool) -> list[Block]:
        """The counts, the slices and the examples."""
        counts = f"{self.leader} does better than {self.other} on {self.won:,} rows"
        if not self.lost:
            return [Text(f"{counts}, and worse on none.")]
        none = "" if self.slices else " No one slice stands out."
        slices = [
            (Code(s.where), f"{s.rows:,}", format_estimate(s.excess, rate=rate, change=True))
            for s in self.slices
        ]
        examples = [(e.row, e.label, e.leader, e.other) for e in self.examples]
        return [
            Text(f"{counts}, and worse on {self.lost:,}.{none}"),
            *([Grid(("Slice", "Rows", f"{self.leader} is worse by"), slices)] if slices else []),
            Grid(("Row", "Label", self.leader, self.other), examples),
        ]


def disagreement(
    metric: Metric, table: Table, leader: str, other: str, theirs: Outputs
) -> Disagreement:
    """Where the model in `table` loses to the one whose outputs are `theirs`."""
    (ours, our_sizes), (rivals, their_sizes) = (
        row_losses(metric, table.with_outputs(outputs)) for outputs in (table.outputs, theirs)
    )
    if our_sizes is None or their_sizes is None:
        sizes, excess = np.ones(len(table)), ours.astype(float) - rivals
    else:
        sizes = np.maximum(our_sizes, their_sizes).astype(float)
        excess = ours * our_sizes.astype(float) - rivals * their_sizes.astype(float)
    lost = np.flatnonzero(excess > 0)
    worst = lost[np.argsort(-excess[lost], kind="stable")[:_MOST_EXAMPLES]]
    names = row_ids(table).gather(worst) if table.roles.id else worst + 1
    examples = (
        Example(
            str(name),
            _shown(table, table.truth, row),
            *(_shown(table, _answers(outputs), row) for outputs in (table.outputs, theirs)),
        )
        for name, row in zip(names, worst, strict=True)
    )
    slices = _lost_slices(table, excess, sizes) if len(lost) else []
    won = int(np.count_nonzero(excess < 0))
    return Disagreement(leader, other, won, len(lost), tuple(slices), tuple(examples))


def _answers(outputs: Outputs) -> Array | None:
    return next(
        (a for a in (outputs.loss, outputs.predicted, outputs.score) if a is not None), None
    )


def _shown(table: Table, values: Array | None, row: int) -> str:
    if values is None:
        return ""
    value = values[row]
    if values.ndim > 1:
        return ", ".join(table.classes[code] for code in np.flatnonzero(value == 1)) or "none"
    if values.dtype.kind == "f":
        return "no answer" if np.isnan(value) else f"{value:.4g}"
    if value is None or value == MISSING:
        return "no answer"
    return table.classes[value] if table.is_classification else str(value)[:120]


def _lost_slices(table: Table, excess: Array, sizes: Array) -> list[LostSlice]:
    """One condition each, corrected for how many were tried, with groups taken whole."""
    partitions = list(_partitions(table))
    level = 1 - (1 - _LEVEL) / max(sum(len(conditions) for _, conditions in partitions), 1)
    found, lead = [], max(-float(excess.sum()), 0)
    usual = max(float(excess.sum() / sizes.sum()), 0)  # A model worse all over is worse anywhere.
    for codes, conditions in partitions:
        count = len(conditions) + 1  # The last takes rows with no value.
        codes = codes % count
        cells, totals, masses = codes, excess, sizes
        if table.groups is not None:
            pairs, inverse = np.unique(table.groups * count + codes, return_inverse=True)
            cells, totals, masses = (
                pairs % count,
                *(np.bincount(inverse, v) for v in (excess, sizes)),
            )
        total, mass = np.bincount(cells, totals, count), np.bincount(cells, masses, count)
        if not (total[:-1] > 0).any():
            continue
        mean = total / np.maximum(mass, 1e-300)
        squares = np.bincount(cells, (totals - mean[cells] * masses) ** 2, count)
        units, rows = np.bincount(cells, masses > 0, count), np.bincount(codes, minlength=count)
        for code in np.flatnonzero((total[:-1] > 0) & (units[:-1] >= _FEWEST_UNITS)):
            n, value = units[code], float(mean[code])
            # As if one more unit had gone each way, so that a few alike do not look certain.
            spread = squares[code] * n / (n - 1) + 2 * (total[code] / n) ** 2
            margin = critical_value(level, n - 1) * float(np.sqrt(spread) / mass[code])
            if value - margin > usual:
                size = Estimate(value, value - margin, value + margin, int(rows[code]))
                weight = 1 + lead / float(total[code])
                found.append(LostSlice(conditions[code], int(rows[code]), size, weight))
    return sorted(found, key=lambda lost: lost.weight - 1 or -lost.excess.low)[:_MOST_SLICES]


def _partitions(table: Table) -> Iterator[tuple[Array, list[str]]]:
    """For the label and each input: every row's part, and the condition that each part meets."""
    kinds = {name: kind for name, kind in table.inputs.items() if kind in ("number", "category")}
    if table.is_classification:
        kinds[table.roles.labels[0]] = "category"
    for name, kind in kinds.items():
        column, spelt = table.frame[name], sql_name(name)
        if kind == "category":
            codes, levels = factorize(column)
            is_text = not (column.dtype.is_numeric() or column.dtype == pl.Boolean)
            if 1 < len(levels) <= _MOST_LEVELS:
                yield codes, [f"{spelt} = {sql_value(v) if is_text else v}" for v in levels]
        elif column.dtype.is_numeric():
            values = column.cast(pl.Float64).to_numpy()
            sample = values[:: len(values) // 10_000 + 1]
            if len(sample := sample[np.isfinite(sample)]):
                low, high = (float(f"{cut:.3g}") for cut in np.quantile(sample, [0.25, 0.75]))
                codes = np.where(values <= low, 0, np.where(values > high, 1, MISSING))
                yield codes, [f"{spelt} <= {low:g}", f"{spelt} > {high:g}"]
