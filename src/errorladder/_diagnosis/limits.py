"""Limits that a model must satisfy, such as `p95(latency_ms) <= 100`, and the verdicts on them."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from errorladder._core.errors import InputError
from errorladder._core.estimate import Estimate, format_estimate, format_value
from errorladder._core.figures import parse_figure
from errorladder._core.table import Table
from errorladder._diagnosis.column_limits import events_per, statistic_of, with_results, with_values
from errorladder._io.roles import require_column
from errorladder._io.rows import Rows, as_rows
from errorladder._metrics import (
    UndefinedMetric,
    choose_metric,
    metric_named,
    summarize,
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


def check_limit(limit: Limit, on: Table | Rows, seed: int = 0) -> LimitCheck:
    """The verdict on these rows."""
    unclear, whole = LimitCheck(limit.rule, limit.where, "unclear"), as_rows(on)
    known = rows = whole.where(limit.where) if limit.where else whole
    if limit.column is None:
        metric = choose_metric(str(limit.metric), whole.outline)
        if isinstance(metric.formula, Given):
            known = rows.mapped(with_results)
    else:
        cure = f"The limit {str(limit)!r} needs it, with each row's amount. {_EXAMPLES}"
        column = require_column(limit.column, whole.outline.frame.columns, cure)
        known = rows.mapped(partial(with_values, column), [column])
    if not len(rows):
        return replace(unclear, note="No row is in this slice.")
    if not len(known):
        return replace(unclear, note="No row has a value.")
    try:
        if limit.column is None:
            measured = metric.own_scale(known.total(partial(summarize, metric)).estimate(seed))
        elif limit.metric:
            measured = events_per(limit.metric, known)
        else:
            measured = statistic_of(str(limit.statistic), known, seed)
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
