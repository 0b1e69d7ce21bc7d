"""Finding the weak slices of a table's dev set, with the figures for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import polars as pl

from errorladder._core.conditions import matches, sql_name, sql_value
from errorladder._core.estimate import Estimate
from errorladder._core.table import Array, Outputs, Table
from errorladder._diagnosis.ceiling import ceiling
from errorladder._diagnosis.examples import examples
from errorladder._diagnosis.slices.conditions import MIN_ROWS
from errorladder._diagnosis.slices.evidence import (
    Shuffle,
    bounded,
    expected_losses,
    p_value,
    surprises,
)
from errorladder._diagnosis.slices.search import LARGEST_SHARE, WEAK_RATIO, Candidate, Search
from errorladder._diagnosis.slices.terms import input_terms, label_term, with_derived_columns
from errorladder._metrics import Metric, estimate_loss, loss_value, metric_named, row_losses
from errorladder._models.embed import embeddings
from errorladder._render.blocks import Block
from errorladder._render.result import NOT_IN_JSON

Embed = Callable[[Table], Array | None]

SEARCHED_ROWS = 100_000
_MOST_SLICES = 5
_SURPRISING_RATIO = 1.4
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
    table: Table, metric: Metric, *, embed: Embed | None = None, seed: int = 0
) -> tuple[Slice, ...]:
    """Confirmed weak slices: those beyond expectation first and the label's last, then by excess.

    Every set of `table` has outputs, and none lies above dev.
    """
    rng, own_columns = np.random.default_rng(seed), table.frame.columns
    kinds = {*table.inputs.values()}
    if kinds & {"image", "audio", "embedding"} or (embed and "text" in kinds):
        others = rng.permutation(table.rows("train", "train_dev"))[: 2 * _MOST_DECODED]
        table = table.take(np.sort(np.concatenate([others, table.rows("dev")])))
        vectors = embed(table) if embed else embeddings(table, kinds=())
        table = with_derived_columns(table, vectors, seed)
    sets = {name: _Scored.of(table.part(name), metric) for name in table.sizes()}
    dev = sets["dev"]
    found = {
        where: (candidate, inside)
        for candidate, inside in _search(dev, rng)
        for where in [" AND ".join(candidate.conditions)]
    }

    def rank(where: str) -> tuple[bool, bool, float]:
        candidate, inside = found[where]
        excess = (dev.mean(inside) - dev.mean(~inside)) * dev.weights[inside].sum()
        return not candidate.beyond_expected, candidate.on_label, -excess

    masks: dict[str, Array] = {}
    for where in sorted(found, key=rank):
        inside = found[where][1]
        if not any(_repeats(dev, inside, other) for other in masks.values()):
            masks[where] = inside
    return tuple(
        _describe(where, masks, found[where][0].beyond_expected, sets, metric, own_columns)
        for where in masks
    )


@dataclass(frozen=True, slots=True, eq=False)
class _Scored:
    """One set, with each row's loss."""

    table: Table
    losses: Array
    weights: Array
    is_weighted: bool

    @classmethod
    def of(cls, table: Table, metric: Metric) -> "_Scored":
        losses, weights = row_losses(metric, table)
        even = weights is None
        return cls(table, losses, np.ones(len(table)) if weights is None else weights, not even)

    def mean(self, rows: Array) -> float:
        weights = self.weights * rows
        return float(weights @ self.losses / total) if (total := weights.sum()) else np.nan

    def estimate(self, losses: Array, rows: Array) -> Estimate:
        """The weighted mean of `losses` over these positions, with groups respected."""
        plain = replace(
            self.table.without_columns(),
            task="loss",
            truth=None,
            outputs=Outputs(loss=losses),
            weights=self.weights if self.is_weighted else None,
        )
        return estimate_loss(metric_named("loss"), plain.take(rows))


def _repeats(dev: _Scored, inside: Array, other: Array) -> bool:
    """Whether a slice lies within another, and is not much worse than it."""
    within = (inside & other).sum() > 0.85 * inside.sum()
    return bool(within and dev.mean(inside) < 1.5 * dev.mean(other))


def _search(dev: _Scored, rng: np.random.Generator) -> list[tuple[Candidate, Array]]:
    table, losses = dev.table, bounded(dev.losses)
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
    tested, expected = [losses], losses
    if table.is_classification and (chances := table.outputs.probabilities) is not None:
        expected = expected_losses(losses, np.nan_to_num(np.maximum.reduce(chances.T)))
        tested.append(surprises(losses, expected))

    meeting = cache(lambda condition: matches(table.frame, condition))

    def inside(candidate: Candidate) -> Array:
        return np.logical_and.reduce([meeting(condition) for condition in candidate.conditions])

    def confirm(candidate: Candidate, set_aside: Sequence[Candidate]) -> bool:
        chosen = inside(candidate)
        weak = dev.mean(chosen) >= WEAK_RATIO * dev.mean(~chosen) >= 0
        if not weak or chosen.mean() > LARGEST_SHARE:
            return False
        if candidate.beyond_expected and losses @ chosen < _SURPRISING_RATIO * (expected @ chosen):
            return False
        left = np.flatnonzero(np.logical_and.reduce([counted, *(~inside(c) for c in set_aside)]))
        chosen, left_losses = chosen[left], tested[candidate.beyond_expected][left]
        if not 0 < chosen.sum() < len(left):
            return False
        ratio = Shuffle(left_losses).log_ratio(chosen.sum(), left_losses @ chosen)
        groups = None if table.groups is None else table.groups[left]
        return p_value(float(ratio), left_losses, chosen, groups) < candidate.level

    search = Search(terms, label, *(amounts[rows] for amounts in tested))
    slack = max(0.5, len(rows) / counted.sum())
    return [(found, inside(found)) for found in search.slices(confirm, _MOST_SLICES, slack=slack)]


def _describe(
    where: str,
    masks: dict[str, Array],
    beyond_expected: bool,
    sets: dict[str, _Scored],
    metric: Metric,
    own_columns: list[str],
) -> Slice:
    dev, inside = sets["dev"], masks[where]
    arrays = dev.table.without_columns()
    # Row losses average to the metric, perhaps under a root, or else they are plain mistakes.
    overall = np.average(dev.losses, weights=dev.weights)
    averaged = np.isclose(metric.formula.loss(overall), loss_value(metric, arrays))
    scale = metric.formula.loss if averaged else np.asarray
    rungs = {}
    for name, scored in sets.items():
        met = inside if scored is dev else matches(scored.table.frame, where)
        if scored.weights @ met:
            mean = scored.estimate(scored.losses, np.flatnonzero(met))
            rungs[name] = Estimate(*scale([mean.value, mean.low, mean.high]).tolist(), mean.n)
    if averaged and scale(overall) == overall:
        gain = dev.estimate(dev.losses * inside, np.arange(len(inside)))
    else:
        gain = ceiling(metric, arrays, inside)

    rows = np.flatnonzero(inside)
    worst = rows[np.argsort(-dev.losses[rows], kind="stable")[:_EXAMPLES]]
    columns = tuple(pl.sql_expr(where).meta.root_names())
    shared = {other: int((inside & mask).sum()) for other, mask in masks.items() if other != where}
    is_derived = not {*columns} <= {*own_columns}
    return Slice(
        where=(is_derived and _by_identity(dev.table, rows)) or where,
        description=where,
        rows=len(rows),
        loss_title=metric.loss_title
        if averaged
        else "error"
        if dev.losses.max() <= 1
        else "row loss",
        rate=metric.is_rate if averaged else bool(dev.losses.max() <= 1),
        rungs=rungs,
        rest=float(scale(dev.mean(~inside))),
        share=float((dev.weights * inside) @ dev.losses / (dev.weights @ dev.losses)),
        ceiling=gain.value,
        ceiling_low=gain.low,
        ceiling_high=gain.high,
        beyond_expected=beyond_expected,
        overlaps={other: count for other, count in shared.items() if count},
        examples=examples(dev.table, worst, first=columns),
    )


def _by_identity(dev: Table, rows: Array) -> str | None:
    """A condition that lists the rows, for a slice on columns that the user's table lacks."""
    for column in filter(None, (dev.roles.id, *dev.inputs)):
        values = dev.frame[column]
        nameable = values.dtype == pl.String or values.dtype.is_integer()
        if nameable and values.n_unique() == values.count() == len(dev):
            return f"{sql_name(column)} IN ({', '.join(map(sql_value, values[rows]))})"
    return None
