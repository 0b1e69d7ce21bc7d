"""What every set should hold in the same proportions."""

from dataclasses import dataclass, replace

import numpy as np

from errorladder._core.estimate import format_value
from errorladder._core.table import MISSING, Array, Table

_QUANTILES = 20
_ROWS_A_QUANTILE = 10


@dataclass(frozen=True, slots=True, eq=False)
class Strata:
    """Each row's stratum, from 0 to `count - 1`.

    With several labels a row's stratum is its rarest label, and `marks` (rows by traits) says all
    that is to be balanced: each label present, and each label unknown.
    """

    codes: Array
    count: int
    marks: Array | None = None

    def take(self, rows: Array | slice) -> "Strata":
        """The strata of these rows."""
        marks = None if self.marks is None else self.marks[rows]
        return Strata(self.codes[rows], self.count, marks)

    def crossed(self, flag: Array) -> "Strata":
        """The same strata, each divided by a truth value."""
        marks = None if self.marks is None else np.column_stack([self.marks, flag])
        return replace(self, codes=2 * self.codes + flag, count=2 * self.count, marks=marks)

    def totals(self, bins: Array, size: int) -> Array:
        """Bins by traits: how many rows of each bin have each trait."""
        if self.marks is not None:
            return np.column_stack([np.bincount(bins, mark, size) for mark in self.marks.T])
        cells = np.multiply(bins, self.count, dtype=np.intp)
        cells += self.codes
        return np.bincount(cells, minlength=size * self.count).reshape(size, self.count)


def strata_of(table: Table) -> tuple[Strata, list[str]]:
    """The strata that suit the task, and the names of the leading traits. Unlabelled rows last."""
    truth = table.truth
    if truth is None or table.task in ("transcript", "loss", "unlabelled"):
        return Strata(np.zeros(len(table), dtype=np.intp), 1), []
    if table.task == "multilabel":
        present = truth == 1
        order = np.argsort(present.sum(axis=0), kind="stable")
        codes = np.where(present.any(axis=1), present[:, order].argmax(axis=1), len(order))
        marks = np.column_stack([present, truth == 0])
        return Strata(codes, len(order) + 1, marks), list(table.classes)
    if table.task == "regression":
        return _quantiles(truth)
    count = len(table.classes)
    codes = np.where(truth == MISSING, count, truth) if truth.min() == MISSING else truth
    return Strata(codes, count + 1), list(table.classes)


def _quantiles(values: Array) -> tuple[Strata, list[str]]:
    known = np.sort(values[~np.isnan(values)])
    count = min(_QUANTILES, max(2, len(known) // _ROWS_A_QUANTILE))
    tops = (
        np.unique(known[np.arange(1, count + 1) * len(known) // count - 1]) if len(known) else known
    )
    names = [f"up to {format_value(top, rate=False)}" for top in tops]
    return Strata(np.searchsorted(tops, values), len(tops) + 1), names
