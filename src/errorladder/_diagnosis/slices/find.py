"""Finding the weak slices of a table's dev set, with the figures for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import polars as pl

from errorladder._core.conditions import matches, sql_name, sql_value
from errorladder._core.estimate import Estimate
from errorladder._core.table import SETS, Array, Table
from errorladder._diagnosis.examples import examples
from errorladder._diagnosis.row_losses import SetLosses, set_losses
from errorladder._diagnosis.slices.conditions import MIN_ROWS
from errorladder._diagnosis.slices.evidence import (
    Shuffle,
    bounded,
    expected_losses,
    p_value,
    surprises,
)
from errorladder._diagnosis.slices.search import LARGEST_SHARE, WEAK_RATIO, Candidate, Search
from errorladder._diagnosis.slices.terms import (
    as_given,
    input_terms,
    label_term,
    with_derived_columns,
)
from errorladder._diagnosis.slices.totals import SliceMeasure, SliceTotals
from errorladder._io.rows import Rows
from errorladder._metrics import Metric, loss_value, row_losses
from errorladder._models.embed import embeddings
from errorladder._render.blocks import Block
from errorladder._render.result import NOT_IN_JSON

Embed = Callable[[Table], Array | None]

SEARCHED_ROWS = 100_000
_MOST_SLICES = 5
_SURPRISING_RATIO = 1.4
_CLEARLY_WORSE = 8.0  # A log likelihood ratio, of four standard errors.
_MOST_DECODED = 2000  # Images or clips from each set other than dev.
_EXAMPLES = 6


@dataclass(frozen=True, slots=True)
class Slice:
    """Dev rows with at least twice the loss of the others.

    `where` is SQL that selects exactly these rows, and `description` the same in short. `rungs` is
    the slice's own ladder and `rest` the other dev rows' figure, both in `loss_title`. `share` is
    its part of all dev loss. `ceiling` is the most that mending it could win, in the diagnosis's
    loss. `beyond_expected` says that it loses more than the model's own confidence foretells.
    `overlaps` counts the rows shared with other slices, by their description.
    """

    where: str
    description: str
    rows: int
    loss_title: str
    rate: bool
    rungs: dict[str, Estimate]
    rest: float
    share: float
    ceiling: float
    ceiling_low: float
    ceiling_high: float
    beyond_expected: bool
    overlaps: dict[str, int]
    examples: Block = field(repr=False, compare=False, metadata=NOT_IN_JSON)


def find_slices(
    table: Table,
    metric: Metric,
    *,
    embed: Embed | None = None,
    seed: int = 0,
    whole: Rows | None = None,
) -> tuple[Slice, ...]:
    """Confirmed weak slices: those beyond expectation first and the label's last, then by excess.

    Every set of `table` has outputs, and none lies above dev. If it is a sample of a stream, that
    is the `whole`, on which each slice is measured and must still be weak.
    """
    rng, own_columns = np.random.default_rng(seed), table.frame.columns
    kinds = {*table.inputs.values()}
    if whole is None or not whole.is_streamed:
        if kinds & {"image", "audio", "embedding"} or (embed and "text" in kinds):
            others = rng.permutation(table.rows("train", "train_dev"))[: 2 * _MOST_DECODED]
            table = table.take(np.sort(np.concatenate([others, table.rows("dev")])))
            vectors = embed(table) if embed else embeddings(table, kinds=())
            table = with_derived_columns(table, vectors, seed)
        whole = Rows(table)
    losses = {name: set_losses(metric, whole, name, table) for name in whole.sizes()}
    dev = _Scored.of(table.part("dev"), losses["dev"])
    found = {
        where: (candidate, inside)
        for candidate, inside in _search(dev, rng)
        for where in [" AND ".join(candidate.conditions)]
    }

    def rank(where: str, excess: float) -> tuple[bool, bool, float]:
        candidate, inside = found[where]
        if candidate.beyond_expected:
            excess = (dev.tested - dev.expected) @ (dev.weights * inside)
        return not candidate.beyond_expected, candidate.on_label, -excess

    masks: dict[str, Array] = {}
    for where in sorted(found, key=lambda where: rank(where, dev.excess(found[where][1]))):
        inside = found[where][1]
        if not any(_repeats(dev, inside, other) for other in masks.values()):
            masks[where] = inside
    if not masks:
        return ()

    # Row losses average to the metric, perhaps under a root, or else they are plain mistakes.
    each, weights = row_losses(metric, dev.table)
    overall = np.average(each, weights=weights)
    averaged = bool(np.isclose(metric.formula.loss(overall), loss_value(metric, dev.table)))
    is_mean = averaged and metric.formula.loss(overall) == overall
    reading = [name for where in masks for name in pl.sql_expr(where).meta.root_names()]
    totals = whole.total(SliceMeasure([*masks], metric, bool(is_mean), losses), reading)
    totals = {where: each for where, each in totals.items() if _is_weak(each)}
    slices = []
    for where in sorted(totals, key=lambda where: rank(where, totals[where].excess)):
        rows = np.flatnonzero(masks[where])
        worst = rows[np.argsort(-dev.losses[rows], kind="stable")[:_EXAMPLES]]
        columns = tuple(pl.sql_expr(where).meta.root_names())
        shown = examples(dev.table, worst, first=columns)
        weak = _described(where, totals, metric, averaged, found[where][0].beyond_expected, shown)
        listed = (
            None if {*columns} <= {*own_columns} else _by_identity(dev.table, own_columns, rows)
        )
        spelled = " AND ".join(as_given(each, table) for each in found[where][0].conditions)
        slices.append(replace(weak, where=listed or spelled))
    return tuple(slices)


@dataclass(frozen=True, eq=False)
class _Scored:
    """One set, with each row's loss."""

    table: Table
    losses: Array
    weights: Array

    @classmethod
    def of(cls, table: Table, set_losses: SetLosses) -> "_Scored":
        losses, weights = set_losses(table)
        return cls(table, losses, np.ones(len(table)) if weights is None else weights)

    @cached_property
    def tested(self) -> Array:
        return bounded(self.losses)

    @cached_property
    def expected(self) -> Array:
        """The bounded losses that the model's confidence foretells."""
        chances = np.asarray(self.table.outputs.probabilities)
        return expected_losses(self.tested, np.nan_to_num(np.maximum.reduce(chances.T)))

    def mean(self, rows: Array) -> float:
        weights = self.weights * rows
        return float(weights @ self.losses / total) if (total := weights.sum()) else np.nan

    def excess(self, inside: Array) -> float:
        return (self.mean(inside) - self.mean(~inside)) * self.weights[inside].sum()


def _repeats(dev: _Scored, inside: Array, other: Array) -> bool:
    """Whether a slice lies within another, and is not clearly much worse than it."""
    if (inside & other).sum() <= 0.85 * inside.sum():
        return False
    if dev.mean(inside) < 1.5 * dev.mean(other):
        return True
    losses, part = bounded(dev.losses[inside | other]), inside[inside | other]
    return not part.all() and Shuffle(losses).log_ratio(part.sum(), losses @ part) < _CLEARLY_WORSE


def _search(dev: _Scored, rng: np.random.Generator) -> list[tuple[Candidate, Array]]:
    table, losses = dev.table, dev.tested
    counted = dev.weights > 0
    if counted.sum() < 4 * MIN_ROWS or np.ptp(losses[counted]) == 0:
        return []
    rows = np.flatnonzero(counted)
    if len(rows) > SEARCHED_ROWS:
        rows = np.sort(rng.choice(rows, SEARCHED_ROWS, replace=False, shuffle=False))
    sample = table if len(rows) == len(table) else table.take(rows)
    terms, label = input_terms(sample, losses[rows]), label_term(sample, losses[rows])
    if not terms and not label:
        return []
    tested = [losses]
    if table.is_classification and table.outputs.probabilities is not None:
        tested.append(surprises(losses, dev.expected))

    meeting = cache(lambda condition: matches(table.frame, condition))

    def inside(candidate: Candidate) -> Array:
        return np.logical_and.reduce([meeting(condition) for condition in candidate.conditions])

    def confirm(candidate: Candidate, set_aside: Sequence[Candidate]) -> bool:
        chosen = inside(candidate)
        weak = dev.mean(chosen) >= WEAK_RATIO * dev.mean(~chosen) >= 0
        if not weak or chosen.mean() > LARGEST_SHARE:
            return False
        if candidate.beyond_expected and (losses - _SURPRISING_RATIO * dev.expected) @ chosen < 0:
            return False
        left = np.flatnonzero(np.logical_and.reduce([counted, *(~inside(c) for c in set_aside)]))
        chosen, left_losses = chosen[left], tested[candidate.beyond_expected][left]
        if not 0 < chosen.sum() < len(left):
            return False
        ratio = Shuffle(left_losses).log_ratio(chosen.sum(), left_losses @ chosen)
        groups = None if table.groups is None else table.groups[left]
        return p_value(float(ratio), left_losses, chosen, groups) < candidate.level

    amounts = (each[rows] for each in tested)
    search = Search(terms, label, *amounts, grouped=table.groups is not None)
    slack = max(0.5, len(rows) / counted.sum())
    return [(found, inside(found)) for found in search.slices(confirm, _MOST_SLICES, slack=slack)]


def _is_weak(totals: SliceTotals) -> bool:
    inside, outside = totals.sides
    is_part = inside.rows <= LARGEST_SHARE * (inside.rows + outside.rows)
    return is_part and inside.mean >= (WEAK_RATIO - 1e-9) * outside.mean


def _described(
    where: str,
    totals: dict[str, SliceTotals],
    metric: Metric,
    averaged: bool,
    beyond_expected: bool,
    shown: Block,
) -> Slice:
    own = totals[where]
    assert own.ceiling is not None
    (inside, outside), gain = own.sides, own.ceiling.estimate()
    scale = metric.formula.loss if averaged else np.asarray
    rungs: dict[str, Estimate] = {
        name: Estimate(float(scale(m.value)), float(scale(m.low)), float(scale(m.high)), m.n)
        for name in SETS
        if name in own.rungs and own.rungs[name].tally.weights.any()
        for m in [own.rungs[name].estimate()]
    }
    return Slice(
        where=where,
        description=where,
        rows=inside.rows,
        loss_title=metric.loss_title if averaged else "row loss" if own.large_losses else "error",
        rate=metric.is_rate if averaged else not own.large_losses,
        rungs=rungs,
        rest=float(scale(outside.mean)),
        share=inside.loss / (inside.loss + outside.loss),
        ceiling=gain.value,
        ceiling_low=gain.low,
        ceiling_high=gain.high,
        beyond_expected=beyond_expected,
        overlaps={o: n for o, n in (own.shared or {}).items() if n and o in totals},
        examples=shown,
    )


def _by_identity(dev: Table, own_columns: list[str], rows: Array) -> str | None:
    """A condition that lists the rows, for a slice on columns that the user's table lacks."""
    for column in sorted(
        own_columns, key=lambda c: (c != dev.roles.id, dev.frame[c].dtype.is_float())
    ):
        values = dev.frame[column]
        nameable = (
            values.dtype == pl.String
            or values.dtype.is_integer()
            or (values.dtype == pl.Float64 and values.is_finite().all())
        )
        if nameable and values.n_unique() == values.count() == len(dev):
            return f"{sql_name(column)} IN ({', '.join(map(sql_value, values[rows]))})"
    return None
