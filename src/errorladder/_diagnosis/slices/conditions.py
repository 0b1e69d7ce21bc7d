"""The single conditions that slices are built from, and each row's bin under them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl

from errorladder._core.conditions import sql_name, sql_value
from errorladder._core.table import Array, Kind

MIN_ROWS = 10
_MOST_LEVELS = 40
_FEW_VALUES = 12
_QUANTILES = np.array([2, 5, 10, 15, 22, 30, 40, 50, 60, 70, 78, 85, 90, 95, 98]) / 100
_CUT_SAMPLE = 20_000


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """One SQL term, such as a column or its length, cut into bins.

    `members` is conditions by bins, and says which bins meet each of `conditions`. `tried` also
    counts the conditions that were looked at and left out.
    """

    codes: Array
    conditions: list[str]
    members: Array
    tried: int


def sql_terms(column: str, kind: Kind, dtype: pl.DataType) -> Iterator[str]:
    """What can be asked of a column in plain SQL."""
    name = sql_name(column)
    if kind == "text":
        yield text_length(name, dtype)
    elif kind == "date" and dtype == pl.Datetime:
        yield from (
            f"CAST({name} AS DATE)",
            f"EXTRACT(isodow FROM {name})",
            f"EXTRACT(hour FROM {name})",
        )
    elif kind == "date" and dtype == pl.Date:
        yield from (name, f"EXTRACT(isodow FROM {name})")
    elif kind in ("number", "category") and not dtype.is_temporal():
        yield name


def text_length(name: str, dtype: pl.DataType) -> str:
    """The length of a column's text, which may be stored as categories."""
    return f"char_length({name})" if dtype == pl.String else f"char_length(CAST({name} AS TEXT))"


def cut(term: str, values: pl.Series, losses: Array, *, ordered: bool) -> Term | None:
    """Bin a term's values. None when they set no rows apart."""
    if values.dtype in (pl.Decimal, pl.Int128, pl.UInt128):  # NumPy has no such numbers.
        values = values.cast(pl.Float64)
    present = values.drop_nulls()
    if present.is_empty():
        return None
    if ordered and (values.dtype.is_numeric() or values.dtype == pl.Date):
        codes, bins, tests = _ranges(values, present)
        tried = len(tests)
    else:
        codes, bins, tests, tried = _levels(values, losses)
    if len(present) < len(values):
        codes[values.is_null().to_numpy()] = bins
        tests |= {"IS NULL": [bins], "IS NOT NULL": list(range(bins))}
        bins, tried = bins + 1, tried + 2

    members = np.zeros((len(tests), bins))
    for row, met in enumerate(tests.values()):
        members[row, met] = 1
    sizes = members @ np.bincount(codes, minlength=bins)
    useful = (sizes >= MIN_ROWS) & (sizes <= len(values) - MIN_ROWS)
    conditions = [f"{term} {test}" for test, keep in zip(tests, useful, strict=True) if keep]
    return Term(codes, conditions, members[useful], tried) if conditions else None


def _ranges(values: pl.Series, present: pl.Series) -> tuple[Array, int, dict[str, list[int]]]:
    seen = np.sort(present.to_physical().gather_every(1 + len(present) // _CUT_SAMPLE).to_numpy())
    seen = seen[np.isfinite(seen)]
    distinct = np.unique(seen)
    few = len(distinct) <= _FEW_VALUES
    cuts = distinct[:-1].tolist() if few else _round_cuts(seen, whole=values.dtype == pl.Date)

    numbers = values.to_physical().to_numpy()
    codes = np.zeros(len(values), np.uint8)
    for edge in cuts:
        codes += ~(numbers <= edge)  # As in SQL, NaN lies above every number.

    def spell(number: float) -> str:
        if values.dtype == pl.Date:
            return f"DATE '{date.fromordinal(date(1970, 1, 1).toordinal() + int(number))}'"
        return sql_value(
            int(number) if float(number).is_integer() and abs(number) < 1e15 else number
        )

    bins, tests = len(cuts) + 1, {}
    if few:
        tests = {f"= {spell(value)}": [code] for code, value in enumerate(distinct.tolist())}
    for code, edge in enumerate(cuts):
        if not few or code > 0:
            tests[f"<= {spell(edge)}"] = list(range(code + 1))
        if not few or code < len(cuts) - 1:
            tests[f"> {spell(edge)}"] = list(range(code + 1, bins))
    if values.dtype.is_float() and (is_nan := values.is_nan().fill_null(False).to_numpy()).any():
        codes[is_nan] = bins
        tests = {test: met + [bins] * test.startswith(">") for test, met in tests.items()}
        return codes, bins + 1, {"= CAST('NaN' AS DOUBLE)": [bins]} | tests
    return codes, bins, tests


def _round_cuts(seen: Array, *, whole: bool) -> list[float]:
    """Quantiles of sorted values, each with no more digits than sets it apart from the next."""
    edges = np.unique(seen[[0, *(_QUANTILES * (len(seen) - 1)).astype(int), -1]]).tolist()
    steps = [higher - lower for lower, higher in pairwise(edges)]
    if whole or not steps:
        return edges[:-1]
    tied = seen[0] == seen[len(seen) // 50]  # Many rows at the minimum, as with zero amounts.
    cuts = {edges[0]} if tied else set()
    for edge, around in zip(edges[1:], pairwise(steps), strict=False):
        cuts.add(round(edge, math.ceil(-math.log10(min(around) / 3))))
    return sorted(cuts)


def _levels(values: pl.Series, losses: Array) -> tuple[Array, int, dict[str, list[int]], int]:
    """One bin for each level that stands out most, and one for all the others."""
    if isinstance(values.dtype, pl.Categorical | pl.Enum):
        values = values.cast(pl.String)
    stand_out = (pl.col("loss").mean() - losses.mean()) * pl.len().sqrt()
    common = (
        pl.DataFrame({"level": values, "loss": losses})
        .drop_nulls()
        .group_by("level")
        .agg(rows=pl.len(), stand_out=stand_out)
        .filter(pl.col("rows") >= MIN_ROWS)
        .sort("stand_out", "level", descending=True)
    )
    kept = common.head(_MOST_LEVELS)
    others = kept.height
    coded = values.replace_strict(
        kept["level"], range(others), default=others, return_dtype=pl.UInt8
    )
    tests = {}
    for code, (level, rows, _) in enumerate(kept.iter_rows()):
        if isinstance(level, float) and not math.isfinite(level):
            continue
        tests[f"= {sql_value(level)}"] = [code]
        if common.height > 2 and rows > len(values) / 3:
            tests[f"<> {sql_value(level)}"] = [
                other for other in range(others + 1) if other != code
            ]
    return coded.to_numpy(writable=True), others + 1, tests, len(tests) + common.height - others
