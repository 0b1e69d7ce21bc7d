"""The sets as a scikit-learn cross-validator."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from errorladder._core.errors import InputError
from errorladder._core.provenance import SEED
from errorladder._core.table import Array, Table
from errorladder._splits.clock import Clock
from errorladder._splits.copies.embeddings import embeddings_for
from errorladder._splits.making.deal import deal
from errorladder._splits.making.units import Units, find_units
from errorladder._splits.sets import DEV, TRAIN, labelled_rows, synthetic_rows
from errorladder._splits.strata import strata_of


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    """Row positions to fit on and to score on, for any `cv=` argument of scikit-learn."""

    rows: int
    pairs: tuple[tuple[Array, Array], ...]

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield each fold's two arrays of positions. `X` must be the table's rows, in order."""
        given = self.rows if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
        if given != self.rows:
            raise InputError(
                f"These folds were made for {self.rows:,} rows, but X has {given:,}. Pass every "
                "row of the table, in order: the folds leave test out by themselves."
            )
        return iter(self.pairs)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return len(self.pairs)

    def __repr__(self) -> str:
        return f"Folds({len(self.pairs)} over {self.rows:,} rows)"


def dev_fold(table: Table) -> Folds:
    """One fold: fit on train, and score on dev."""
    labelled = labelled_rows(table)
    fit, score = (np.flatnonzero((table.sets == code) & labelled) for code in (TRAIN, DEV))
    if not len(fit) or not len(score):
        raise InputError(
            "One fold needs a train set and a dev set. Split the table first, or ask for folds=5."
        )
    return Folds(len(table), ((fit, score),))


def cross_folds(
    table: Table, count: int, is_target: Array | None, clock: Clock | None, seed: int
) -> Folds:
    """Folds over the rows below test, each scoring on its own part of the target rows."""
    if not isinstance(count, Integral) or not 2 <= count <= 100:
        raise InputError(f"folds must be a whole number from 2 to 100, got {count!r}.")
    if synthetic_rows(table).any():
        raise InputError(
            "The table holds synthetic rows, which would leak between the folds. Leave folds out "
            f"to score on dev, or pass only the real rows, whose {SEED!r} is empty."
        )
    usable = (table.sets >= TRAIN) & (table.sets <= DEV) & labelled_rows(table)
    pool = usable if is_target is None else usable & is_target
    units, _ = find_units(table, None, by_group=True, embeddings=embeddings_for(table), seed=seed)
    scored = _periods(clock, pool, count) if clock else _parts(table, units, pool, count)
    pairs = []
    for mask in scored:
        fit = usable & ~units.holding(mask)
        if clock and mask.any():
            fit = usable & clock.sides(clock.times[mask].min().item())[0]
            mask = mask & ~units.holding(fit)
        if not fit.any() or not mask.any():
            cures = ["ask for fewer folds"]
            if clock and units.name == "groups":
                cures.append("leave group out if the model will meet the same groups again")
            elif clock:
                cures.append("give a time column with more distinct values")
            raise InputError(
                f"One of {count} folds would have no rows of its own to fit or to score on. "
                f"{', or '.join(cures).capitalize()}."
            )
        pairs.append((np.flatnonzero(fit), np.flatnonzero(mask)))
    return Folds(len(table), tuple(pairs))


def _parts(table: Table, units: Units, pool: Array, count: int) -> list[Array]:
    rows = np.flatnonzero(pool)
    if (available := units.count(pool)) < count:
        raise InputError(
            f"There are too few {units.name} for {count} folds: {available:,}. Ask for fewer folds."
        )
    strata = strata_of(table)[0]
    wanted = np.diff(np.arange(count + 1) * len(rows) // count).tolist()
    needed = np.zeros(strata.count, dtype=bool)
    parts = np.full(len(table), -1)
    parts[rows] = deal(units, rows, strata, wanted, [1] * count, needed, use="folds")
    return [parts == part for part in range(count)]


def _periods(clock: Clock, pool: Array, count: int) -> list[Array]:
    """Equal stretches of time. The first is only ever fitted on."""
    pool = pool & clock.known
    times = np.sort(clock.times[pool])
    cuts = times[np.arange(1, count + 1) * len(times) // (count + 1)] if len(times) else times
    stretches = np.searchsorted(cuts, clock.times, side="right")
    return [pool & (stretches == stretch) for stretch in range(1, count + 1)]
