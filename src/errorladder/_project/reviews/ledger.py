"""A project's reviews, matched to the rows of today's table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from errorladder._core.errors import InputError
from errorladder._core.table import MISSING, Array, SetName, Table, set_title
from errorladder._diagnosis.samples import Sample, loss_masses
from errorladder._metrics import Metric
from errorladder._project.reviews.identity import identify, locate
from errorladder._project.reviews.store import Mode, Store, StoredSample


@dataclass(frozen=True, slots=True, eq=False)
class Placed:
    """A stored sample, with its rows' positions in their set."""

    id: int
    row_ids: list[int]
    sample: Sample


class Ledger:
    """Finds the stored samples that are still fair samples of the table, and stores new ones."""

    def __init__(self, store: Store, table: Table) -> None:
        self.store, self.table = store, table

    @cached_property
    def positions(self) -> dict[int, int]:
        """Where in the table each stored row is, for those that are still in it."""
        known = self.store.identities()
        found = locate(self.table, list(known.values())).tolist()
        return {row: at for row, at in zip(known, found, strict=True) if at != MISSING}

    def current(self, mode: Mode, on: SetName, metric: Metric | None) -> Placed | None:
        """The newest sample whose pool is unchanged and whose rows are all still in it."""
        samples = self.store.samples(mode, on)
        if not samples:
            return None
        pool, members = self._pool(mode, on, metric)
        placed = (self._place(stored, on, members) for stored in samples if stored.pool == pool)
        return next(filter(None, placed), None)

    def settle(
        self, mode: Mode, on: SetName, metric: Metric | None, drawn: Sample, size: int
    ) -> Placed:
        """The current sample, grown from the rows `drawn` to hold `size`, or else a new one."""
        found = self.current(mode, on, metric)
        held = found.sample.rows if found else np.empty(0, np.intp)
        if found and len(held) >= min(size, len(drawn.rows)):
            return found
        if found and not np.array_equal(found.sample.sizes, drawn.sizes):
            found, held = None, held[:0]  # Another model drew it, from other strata.
        fresh = drawn.take(np.flatnonzero(~np.isin(drawn.rows, held))[: size - len(held)])
        if not len(fresh.rows):
            raise InputError(f"There is nothing to review: {set_title(on)} has no mistakes.")
        rows = self.table.rows(on)[fresh.rows]
        known = {at: row for row, at in self.positions.items()}
        names = zip(rows.tolist(), identify(self.table, rows), strict=True)
        items = [known.get(at, identity) for at, identity in names]
        described = (mode, on, self._pool(mode, on, metric)[0], drawn.sizes.tolist())
        self.store.add_items(
            found.id if found else described, list(zip(items, fresh.strata.tolist(), strict=True))
        )
        del self.positions
        placed = self.current(mode, on, metric)
        assert placed is not None
        return placed

    def _pool(self, mode: Mode, on: SetName, metric: Metric | None) -> tuple[str, Array]:
        """A description of the rows to draw from that ignores their order, and which they are."""
        count = len(self.table.rows(on))
        if mode != "tags" or metric is None:
            return f"{count} rows", np.ones(count, bool)
        masses = loss_masses(self.table.part(on), metric)
        mistakes = np.count_nonzero(masses)
        return f"{count} rows, {mistakes} mistakes costing {masses.sum():.5g}", masses > 0

    def _place(self, stored: StoredSample, on: SetName, members: Array) -> Placed | None:
        in_set = self.table.rows(on)
        at = np.array([self.positions.get(row, MISSING) for row in stored.rows])
        rows = np.searchsorted(in_set, at).clip(max=len(in_set) - 1)
        if (in_set[rows] != at).any() or not members[rows].all():
            return None
        return Placed(
            stored.id, stored.rows, Sample(rows, np.array(stored.strata), np.array(stored.sizes))
        )
