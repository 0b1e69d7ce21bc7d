"""Rows reduced to what a metric needs, with equal rows counted once."""

import math
from dataclasses import dataclass, replace

import numpy as np

from errorladder._core.table import Array

Facts = tuple[Array, ...]  # Arrays with one entry, or one line, per row.

MOST_RECORDS = 500_000  # A longer stream is pooled to half of this.
POOLED_GROUPS = 1024
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Tally:
    """Records that each stand for some rows of one group, with their weights and squares summed."""

    facts: Facts
    weights: Array
    squares: Array
    groups: Array | None
    folded: bool = False  # Whether the groups were dealt into POOLED_GROUPS larger ones.

    @classmethod
    def of(cls, facts: Facts, weights: Array | None, groups: Array | None) -> "Tally":
        """Tally rows. Plain rows with a few distinct facts become counts."""
        if weights is not None:
            weights = weights.astype(float, copy=False)
            return cls(facts, weights, weights**2, groups)
        if groups is None and (counted := _counted(facts)):
            return counted
        ones = np.ones(len(facts[0]))
        return cls(facts, ones, ones, groups)

    def __len__(self) -> int:
        return len(self.weights)

    def joined(self, other: "Tally") -> "Tally":
        """The records of both."""
        folded = self.folded or other.folded
        groups = None
        if self.groups is not None and other.groups is not None:
            groups = np.concatenate([self.groups, other.groups])
            groups = groups % POOLED_GROUPS if folded else groups
        return Tally(
            tuple(np.concatenate(pair) for pair in zip(self.facts, other.facts, strict=True)),
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.squares, other.squares]),
            groups,
            folded,
        )

    def compact(self) -> "Tally":
        """A tally of bounded size with the same weighted sum of every fact.

        Whole numbers stay as they are. Fractions that agree in their leading bits are pooled at
        their mean, keeping as many bits as there is room for.
        """
        if len(self) <= MOST_RECORDS:
            return self
        tally = self
        if self.groups is not None and len(np.unique(self.groups)) > POOLED_GROUPS:
            tally = replace(self, groups=self.groups % POOLED_GROUPS, folded=True)
        fractions = any(fact.dtype.kind == "f" for fact in self.facts)
        for bits in (24, 16, 12, 8, 6, 4, 2) if fractions else (0,):
            keys = tally._keys(bits)
            if np.count_nonzero(np.diff(np.sort(keys))) < MOST_RECORDS // 2:
                break
        return tally._pooled(keys)

    def _keys(self, bits: int) -> Array:
        keys = np.zeros(len(self), np.uint64)
        for fact in self.facts if self.groups is None else (*self.facts, self.groups):
            if fact.dtype.kind == "f":
                fact = fact.astype(float, copy=False).view(np.int64) >> (52 - bits)
            for column in fact.reshape(len(self), -1).T:
                keys = (keys ^ column.astype(np.uint64)) * _MIXER
                keys ^= keys >> np.uint64(32)
        return keys

    def _pooled(self, keys: Array) -> "Tally":
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        weights, first = self.weights[order], order[starts]
        totals = np.add.reduceat(weights, starts)

        def pooled(fact: Array) -> Array:
            if fact.dtype.kind != "f":
                return fact[first]
            sums = np.add.reduceat(fact[order].T * weights, starts, axis=-1)
            return np.divide(sums, totals, out=np.zeros_like(sums), where=totals > 0).T

        squares = np.add.reduceat(self.squares[order], starts)
        groups = None if self.groups is None else self.groups[first]
        return Tally(tuple(map(pooled, self.facts)), totals, squares, groups, self.folded)


def _counted(facts: Facts) -> Tally | None:
    """Count the rows of each combination, if the facts are codes with few combinations."""
    if not len(facts[0]) or any(fact.ndim > 1 or fact.dtype.kind not in "biu" for fact in facts):
        return None
    lows = [int(fact.min()) for fact in facts]
    shape = [int(fact.max()) - low + 1 for fact, low in zip(facts, lows, strict=True)]
    if math.prod(shape) > max(len(facts[0]), 1024):
        return None
    cells = np.zeros(len(facts[0]), np.intp)
    for fact, low, size in zip(facts, lows, shape, strict=True):
        cells *= size
        cells += fact
        cells -= low
    counts = np.bincount(cells)
    seen = np.flatnonzero(counts)
    codes = zip(np.unravel_index(seen, shape), lows, facts, strict=True)
    weights = counts[seen].astype(float)
    distinct = tuple((code + low).astype(fact.dtype) for code, low, fact in codes)
    return Tally(distinct, weights, weights, None)


def dense_codes(values: Array) -> Array:
    """Renumber whole numbers from 0 with no gaps, keeping their order."""
    if values.min() >= 0 and values.max() < 4 * len(values) + 1024:
        return (np.cumsum(np.bincount(values) > 0) - 1)[values]
    return np.unique(values, return_inverse=True)[1]
