"""Limits that a model must satisfy, such as `p95(latency_ms) <= 100`, and the verdicts on them."""

import bisect
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from errorladder._core.errors import InputError
from errorladder._core.estimate import Estimate, format_estimate, format_value
from errorladder._core.figures import parse_figure
from errorladder._core.intervals import Z, wilson
from errorladder._core.table import Array, Outputs, Table
from errorladder._io.roles import as_numbers, require_column
from errorladder._metrics import (
    UndefinedMetric,
    choose_metric,
    estimate_loss,
    metric_named,
    row_losses,
)
from errorladder._metrics.means import Given
from errorladder._render.blocks import Badge, Cell, Code, Grid, Tone

LimitVerdict = Literal["met", "broken", "unclear"]

_MOST_CHARACTERS = 2_000
_EXAMPLES = (
    "Write it like: recall >= 0.9, p95(latency_ms) <= 100, size_mb <= 50, "
    "false alarms per hour <= 1, or error <= 5% where accent = 'irish'"
)
_LIMIT = re.compile(r"([^<>]+)(<=|>=|<|>)\s*(\S+?(?:\s*%)?)(?:\s+where\s+(.+))?", re.I | re.S)
_STATISTIC = re.compile(r"(mean|avg|median|min|max|p[0-9]+(?:\.[0-9]+)?)\s*\((.+)\)", re.I | re.S)
_PER = re.compile(r"(\w+(?:[ -]\w+)?)\s+per\s+(.+)", re.I | re.S)
_HOLDS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
# The metric whose mistakes are the events.
_EVENTS = {
    "errors": "error",
    "false_positives": "false_positive_rate",
    "false_alarms": "false_positive_rate",
    "false_negatives": "false_negative_rate",
    "misses": "false_negative_rate",
}
_TIME_UNITS = ("second", "minute", "hour", "day")
_TONES: dict[str, Tone] = {"met": "good", "broken": "bad", "unclear": "warning"}


@dataclass(frozen=True, slots=True)
class Limit:
    """A bound on a metric, on a statistic of a column, or on events per unit of a column.

    `metric` alone is a metric's limit. With `column` too, its mistakes are counted per unit.
    """

    quantity: str
    relation: str
    figure: str
    bound: float
    where: str | None = None
    metric: str | None = None
    column: str | None = None
    statistic: str | None = None

    def __str__(self) -> str:
        return f"{self.rule} where {self.where}" if self.where else self.rule

    @property
    def rule(self) -> str:
        """The limit without its slice."""
        return f"{self.quantity} {self.relation} {self.figure}"


@dataclass(frozen=True, slots=True)
class LimitCheck:
    """A limit is `met` or `broken` only when the whole interval of `measured` says so."""

    limit: str
    where: str | None
    verdict: LimitVerdict
    measured: Estimate | None = None
    rate: bool = False
    note: str = ""


def parse_limit(text: object) -> Limit:
    """Read one limit as the user wrote it."""
    is_text = isinstance(text, str) and len(text) <= _MOST_CHARACTERS
    written = str(text).strip().replace("≤", "<=").replace("≥", ">=")
    if not (is_text and (found := _LIMIT.fullmatch(written))):
        raise InputError(f"Cannot read the limit {written[:100]!r}. {_EXAMPLES}")
    quantity, relation, figure, where = found[1].strip(), found[2], found[3], found[4]
    metric, column, statistic = _quantity(quantity, relation)
    if column is None and metric_named(str(metric)).is_rate:
        bound = parse_figure(figure, name=f"The bound of {written!r}")
    else:
        size = parse_figure(figure.removeprefix("-"), name=f"The bound of {written!r}", rate=False)
        bound = -size if figure.startswith("-") else size
    return Limit(quantity, relation, figure, bound, where, metric, column, statistic)


def _quantity(quantity: str, relation: str) -> tuple[str | None, str | None, str | None]:
    """The metric, column and statistic that the left side names."""
    if found := _STATISTIC.fullmatch(quantity):
        statistic = found[1].lower().replace("median", "p50").replace("avg", "mean")
        if statistic[0] == "p" and not 0 < float(statistic[1:]) < 100:
            raise InputError(f"A percentile lies between 0 and 100, as in p99.9, got {quantity!r}.")
        return None, _unquoted(found[2]), statistic
    if found := _PER.fullmatch(quantity):
        events, unit = re.sub("[ -]", "_", found[1].lower()), found[2].strip()
        if events not in _EVENTS:
            raise InputError(f"Before 'per' goes one of {', '.join(_EVENTS)}, got {found[1]!r}.")
        # A column named `hours` holds durations, where one named `hour` holds the time of day.
        return _EVENTS[events], f"{unit}s" if unit in _TIME_UNITS else _unquoted(unit), None
    try:
        return metric_named(quantity).name, None, None
    except InputError:
        if "(" in quantity and not quantity.startswith('"'):
            raise
    return None, _unquoted(quantity), "max" if relation[0] == "<" else "min"  # Every row.


def _unquoted(name: str) -> str:
    return name.strip().strip("\"'")


def check_limit(limit: Limit, table: Table, seed: int = 0) -> LimitCheck:
    """The verdict on these rows."""
    unclear = LimitCheck(limit.rule, limit.where, "unclear")
    rows = table.where(limit.where) if limit.where else table
    if limit.column is None:
        metric = choose_metric(str(limit.metric), table)
        values = rows.outputs.loss if isinstance(metric.formula, Given) else None
    else:
        cure = f"The limit {str(limit)!r} needs it, with each row's amount. {_EXAMPLES}"
        column = require_column(limit.column, table.frame.columns, cure)
        values = as_numbers(rows.frame[column], "limit")
    if not len(rows):
        return replace(unclear, note="No row is in this slice.")
    values = np.zeros(len(rows)) if values is None else values
    if not len(places := np.flatnonzero(~np.isnan(values))):
        return replace(unclear, note="No row has a value.")
    known = rows if len(places) == len(rows) else rows.without_columns().take(places)
    try:
        if limit.column is None:
            measured = metric.own_scale(estimate_loss(metric, known, seed))
        else:
            measured = _of_column(limit, known, values[places], seed)
    except UndefinedMetric as error:
        return replace(unclear, note=str(error).partition(". ")[0].rstrip(".") + ".")
    checked = judge_limit(limit, measured, rate=limit.column is None and metric.is_rate)
    if (lacking := len(rows) - len(known)) and checked.verdict == "met":
        # The rows with no timing or grade may be the very ones that timed out.
        note = f"{lacking:,} rows have no value. Fill them in, or leave them out with `where`."
        return replace(checked, verdict="unclear", note=note)
    return checked


def judge_limit(limit: Limit, measured: Estimate, *, rate: bool) -> LimitCheck:
    """The verdict on a quantity that has been measured."""
    holds = [
        _HOLDS[limit.relation](limit.bound if math.isclose(end, limit.bound) else end, limit.bound)
        for end in (measured.low, measured.high)
    ]
    verdict: LimitVerdict = "met" if all(holds) else "unclear" if any(holds) else "broken"
    note = "The interval spans the bound; more rows would tell." if verdict == "unclear" else ""
    return LimitCheck(limit.rule, limit.where, verdict, measured, rate, note)


def _of_column(limit: Limit, rows: Table, values: Array, seed: int) -> Estimate:
    if limit.metric:
        return _events_per(limit.metric, rows, values)
    if limit.statistic in ("min", "max"):
        extreme = float(values.min() if limit.statistic == "min" else values.max())
        return Estimate(extreme, extreme, extreme, len(rows))
    if limit.statistic == "mean":
        return estimate_loss(metric_named("loss"), rows.with_outputs(Outputs(loss=values)), seed)
    return _quantile(rows, values, float(str(limit.statistic)[1:]) / 100)


def _share(rows: Table, flags: Array) -> Estimate:
    """The share of rows that are flagged, with the table's weights and groups."""
    if rows.weights is None and rows.groups is None:
        share = np.count_nonzero(flags) / len(flags)
        return Estimate(share, *wilson(share, len(flags)), len(flags))
    return estimate_loss(metric_named("score"), rows.with_outputs(Outputs(loss=1.0 - flags)))


def _events_per(metric: str, rows: Table, amounts: Array) -> Estimate:
    if (amounts < 0).any() or not (mean := np.average(amounts, weights=rows.weights)) > 0:
        raise UndefinedMetric("The column after 'per' must hold amounts that add up above zero.")
    mistakes, counted = row_losses(metric_named(metric), rows)
    share = _share(rows, mistakes * (1 if counted is None else counted) > 0)
    value, low, high = (float(end / mean) for end in (share.value, share.low, share.high))
    return Estimate(value, low, high, share.n)


def _quantile(rows: Table, values: Array, level: float) -> Estimate:
    """Its ends are the values above which the share of rows could still be `1 - level`."""
    candidates, size = np.unique(values), _independent_rows(rows, values)

    def share_above(value: float) -> Estimate:
        share = _share(rows, values > value)
        low, high = wilson(share.value, size)
        return Estimate(share.value, min(low, share.low), max(high, share.high))

    def first_where(end: str) -> float:
        def is_past(value: float) -> bool:
            return getattr(share_above(value), end) <= 1 - level + 1e-12

        place = bisect.bisect_left(candidates, True, key=is_past)  # type: ignore[call-overload]
        return float(candidates[place]) if place < len(candidates) else math.inf

    low = -math.inf if share_above(-math.inf).low < 1 - level else first_where("low")
    return Estimate(first_where("value"), low, first_where("high"), len(rows))


def _independent_rows(rows: Table, values: Array) -> float:
    """How many rows these are worth. A tail has too few rows to show how alike a group's are."""
    if rows.groups is None:
        return len(rows)
    upper = _share(rows, values > np.median(values))
    if not 0 < upper.value < 1:
        return len(rows)
    # Wilson's upper end, solved for the size.
    return Z**2 * upper.high * (1 - upper.high) / (upper.high - upper.value) ** 2 or 1.0


def overall(checks: Sequence[LimitCheck]) -> LimitVerdict:
    """Broken if any limit is, and met only if all are."""
    verdicts = {check.verdict for check in checks}
    return "broken" if "broken" in verdicts else "unclear" if "unclear" in verdicts else "met"


def limit_badge(verdict: LimitVerdict) -> Badge:
    """The verdict in its colour."""
    return Badge(verdict, _TONES[verdict])


def limits_grid(checks: Sequence[LimitCheck]) -> Grid:
    """The verdicts as a table."""
    with_notes = any(check.note for check in checks)
    rows: list[Sequence[Cell]] = [
        (
            Code(f"{check.limit} where {check.where}" if check.where else check.limit),
            _measured(check),
            limit_badge(check.verdict),
            *([check.note] if with_notes else []),
        )
        for check in checks
    ]
    return Grid(("Limit", "Measured", "Verdict", *(["Why"] if with_notes else [])), rows)


def _measured(check: LimitCheck) -> str:
    if check.measured is None:
        return "unknown"
    if math.isinf(check.measured.high - check.measured.low):
        return f"{format_value(check.measured.value, rate=False)} (too few rows to bound)"
    return format_estimate(check.measured, rate=check.rate)
