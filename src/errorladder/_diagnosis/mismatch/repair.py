"""Broken inputs: put a column back as train had it, ask the model again, and see what that wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from errorladder._core.errors import listing
from errorladder._core.estimate import format_value
from errorladder._core.table import Array, Outputs, Table
from errorladder._diagnosis.mismatch.account import LEAST_SHARE, Account
from errorladder._diagnosis.mismatch.bins import Bins, as_numbers, by_frequency
from errorladder._diagnosis.mismatch.sides import Amount, Sides
from errorladder._diagnosis.mismatch.stand_in import StandIn
from errorladder._models.learner import Fitted

_LEVEL = 0.02
_MOST_REPAIRS = 4
_NEW_TIE = 0.2
_MAIN_SHARE = 0.5
_SCREEN_CELLS = 60_000  # Rows times candidate columns in the first look.


@dataclass(frozen=True, slots=True, eq=False)
class Repair:
    """New values for some columns of `sides.table`, and what they put right, in words."""

    columns: tuple[pl.Series, ...]
    fault: str

    @property
    def name(self) -> str | None:
        return self.columns[0].name if len(self.columns) == 1 else None


Ask = Callable[[Repair | None], Array]


def explain_repairs(
    sides: Sides, model: Fitted, drifted: Sequence[Bins], gap: float, rng: np.random.Generator
) -> tuple[list[Account], Array, list[pl.Series]]:
    """The repairs that pay, the losses once they are made, and the columns as mended."""
    possible = [repair for bins in drifted if (repair := _repair(sides, bins))]
    level = _LEVEL / (len(possible) + 1)
    dev = rng.permutation(np.flatnonzero(sides.on_dev))
    few = np.sort(dev[: max(2_000, _SCREEN_CELLS // (len(possible) + 1))])
    table, losses, left = sides.table, sides.losses, possible
    accounts: list[Account] = []
    mended: dict[str | None, pl.Series] = {}

    while left and len(accounts) < _MOST_REPAIRS and sides.rise(losses).value > LEAST_SHARE * gap:
        ask = asker(sides, model, table, few)
        before = ask(None)
        gains = {repair: float(sides.weights @ (before - ask(repair))) for repair in left}
        best = max(left, key=gains.__getitem__)
        if not accounts:
            best = (
                _together(sides, ask, possible, float(sides.weights @ before), gains[best]) or best
            )
        gain = _gain(sides, model, table, losses, best, gap, level)
        if gain is None:
            break
        accounts.append(_account(sides, best, sides.rise(gain)))
        table = replace(table, frame=table.frame.with_columns(best.columns))
        losses = losses - gain
        mended |= {column.name: column for column in best.columns}
        left = [each for each in left if each.name not in mended and gains[each] > 0]
    return accounts, losses, [*mended.values()]


def _account(sides: Sides, repair: Repair, amount: Amount) -> Account:
    if repair.name and _has_new_ties(sides, repair.name):
        evidence = (
            f"{repair.fault} The model misreads them, but they are likely true, since their ties "
            "to other inputs changed as well."
        )
        return Account("unseen", repair.name, amount, evidence)
    return Account("broken", repair.name, amount, repair.fault)


def _has_new_ties(sides: Sides, name: str) -> bool:
    """Whether a column's rank correlations changed, which a mere change of units never does."""
    numbers = [each for each, kind in sides.table.inputs.items() if kind == "number"]
    if name not in numbers:
        return False
    ranks = pl.col(numbers).cast(pl.Float64).rank()
    ties = []
    for rows in (np.flatnonzero(sides.on_dev == side) for side in (False, True)):
        ranked = sides.table.frame.select(numbers)[rows[:: 1 + len(rows) // 5_000]].select(ranks)
        ties.append(ranked.select(pl.corr(name, it).alias(it) for it in numbers).to_numpy()[0])
    beyond_chance = max(_NEW_TIE, 5 / np.sqrt(sides.freedom))
    return int(np.sum(np.abs(ties[1] - ties[0]) > beyond_chance)) >= 2


def _together(
    sides: Sides, ask: Ask, repairs: Sequence[Repair], loss: float, best_alone: float
) -> Repair | None:
    """All the repairs that matter, if they win far more at once, as when a scaler was left out."""

    def gain(chosen: Sequence[Repair]) -> float:
        return loss - sides.weights @ ask(Repair(tuple(each.columns[0] for each in chosen), ""))

    whole = gain(repairs)
    if whole <= 3 * max(best_alone, 0):
        return None
    needed = [
        it for it in repairs if gain([each for each in repairs if each is not it]) < 0.98 * whole
    ]
    if len(needed) < 2 or gain(needed) < 0.9 * whole:
        needed = list(repairs)
    fault = f"{listing(each.name for each in needed)} all reach the model changed in dev."
    return Repair(tuple(each.columns[0] for each in needed), fault)


def asker(sides: Sides, model: Fitted, table: Table, rows: Array) -> Ask:
    """A function from a repair to the losses of these rows under it. Other rows have zero."""
    part = table.take(rows)

    def ask_model(columns: Sequence[pl.Series]) -> Outputs:
        return model.predict(replace(part, frame=part.frame.with_columns(columns)))

    answer = model.reviser(part) if isinstance(model, StandIn) else ask_model

    def ask(repair: Repair | None) -> Array:
        columns = [column[rows] for column in repair.columns] if repair else []
        losses = np.zeros(len(table))
        losses[rows] = sides.row_loss(part.with_outputs(answer(columns)))
        return losses

    return ask


def _gain(
    sides: Sides,
    model: Fitted,
    table: Table,
    losses: Array,
    repair: Repair,
    gap: float,
    level: float,
) -> Array | None:
    """What the repair wins on each row, or None unless that is both real and worth having."""
    is_stand_in = isinstance(model, StandIn)
    ask = asker(sides, model, table, np.flatnonzero(sides.on_dev | is_stand_in))
    before, after = ask(None), ask(repair)
    gain = (before - after) * sides.on_dev
    if not sides.is_positive(sides.rise(gain), level):
        return None
    if is_stand_in:
        nearer = np.abs(sides.losses - after) - np.abs(sides.losses - before)
        if sides.mean(nearer, sides.on_dev).value <= 0:
            return None  # The model's own answers do not show the harm that the stand-in sees.
        if sides.rise(gain).value >= _MAIN_SHARE * sides.rise(before).value:
            # A stand-in is milder than the model, above all outside the values that it saw.
            # So the repair wins all but the gap that the stand-in still has.
            gain = losses - np.where(sides.on_dev, after, before)
    return gain if sides.rise(gain).value >= LEAST_SHARE * gap else None


def _repair(sides: Sides, bins: Bins) -> Repair | None:
    values = sides.table.frame[bins.name]
    kind = sides.table.inputs.get(bins.name)
    if bins.fills_dev or kind not in ("number", "category"):
        return None
    return (_rescale if kind == "number" else _rename)(sides, values)


def _rescale(sides: Sides, values: pl.Series) -> Repair | None:
    """Give each dev value the reference's value of the same rank."""
    numbers = as_numbers(values)
    known, moved = (
        np.flatnonzero((sides.on_dev == side) & ~np.isnan(numbers)) for side in (False, True)
    )
    if not len(known) or not len(moved):
        return None
    distinct, which = np.unique(numbers[moved], return_inverse=True)
    mass = np.bincount(which, sides.weights[moved])
    ranks = (mass.cumsum() - mass / 2) / mass.sum()
    known = known[np.argsort(numbers[known])]
    below = sides.weights[known].cumsum()
    donors = known[np.minimum(below.searchsorted(ranks * below[-1]), len(known) - 1)]
    rows = np.arange(len(values))
    rows[moved] = donors[which]
    return Repair((values[rows],), _scale_in_words(numbers[donors], distinct, ranks))


def _scale_in_words(true: Array, given: Array, ranks: Array) -> str:
    low, middle, high = np.minimum(ranks.searchsorted([0.1, 0.5, 0.9]), len(ranks) - 1)
    spread = given[high] - given[low]
    if spread > 0 and true[high] > true[low]:
        factor = spread / (true[high] - true[low])
        shift = given[middle] - factor * true[middle]
        quarters = np.minimum(ranks.searchsorted([0.3, 0.7]), len(ranks) - 1)
        if np.abs(given[quarters] - factor * true[quarters] - shift).max() > 0.15 * spread:
            return "Dev's values are spread in a way that no one change of units gives."
        times = f"{format_value(factor, rate=False)} times"
        if abs(np.log(factor)) < 0.15:
            change = format_value(abs(given[middle] - true[middle]), rate=False)
            way = "higher" if given[middle] > true[middle] else "lower"
            return f"Dev's values are about {change} {way} than the model knows them."
        plus = f", {'plus' if shift > 0 else 'less'} {format_value(abs(shift), rate=False)}"
        is_shifted = abs(shift) > 0.15 * max(spread, abs(given[middle]))
        return (
            f"Dev's values are about {times} those that the model knows{plus * bool(is_shifted)}."
        )
    was, now = (format_value(each[middle], rate=False) for each in (true, given))
    return f"Dev's values centre on {now}, where the model knows them near {was}."


def _rename(sides: Sides, values: pl.Series) -> Repair | None:
    """Pair the levels that appeared in dev with those that vanished: by spelling, else by rank."""
    text = values.cast(pl.String)
    before, after = (
        by_frequency(text.filter(sides.on_dev == side).drop_nulls()).to_list()
        for side in (False, True)
    )
    new = _without(after, before)
    spelled = {level.strip().casefold(): level for level in reversed(before)}
    alike = {level: spelled[key] for level in new if (key := level.strip().casefold()) in spelled}
    gone = _without(before, [*after, *alike.values()])
    pairs = dict(zip(_without(new, [*alike]), gone, strict=False)) | alike
    if not pairs:
        return None
    fault = f"Dev seems to write {listing(pairs, 3)} for {listing(pairs.values(), 3)}."
    return Repair((text.replace(pairs).cast(values.dtype, strict=False),), fault)


def _without(levels: list[str], others: list[str]) -> list[str]:
    unwanted = set(others)
    return [level for level in levels if level not in unwanted]
