"""The search over one, two and three conditions, with one error budget for all of them.

All pairs of bins are counted once, so every pair of conditions is a matrix product away. The best
slice is confirmed on all rows, its rows are set aside, and the search goes on among the others, so
that no slice is a near copy of another.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from errorladder._core.table import Array
from errorladder._diagnosis.slices.conditions import MIN_ROWS, Term
from errorladder._diagnosis.slices.evidence import Shuffle

WEAK_RATIO = 2.0
# Bonferroni budgets for one, two and three conditions. Few triples are ever looked at, so false
# alarms come to at most 1% in all, as benchmarks/slices.py measures.
_BUDGET = np.array([0.0015, 0.007, 0.005])
_SHARED_BUDGET = 0.7  # For each of two searches, whose false alarms partly coincide.
_LEAST_AT_RISK = 0.2
LARGEST_SHARE = 0.6
_CLEAR_RATIO = 2.5
_MOST_CONDITIONS = 800
_SHORTLIST = 18
# Among so many conditions, some always trims a true slice a little by chance. To be preferred, a
# further condition must add this much log likelihood beyond its own higher bar.
_EARNED = 4.0


@dataclass(frozen=True, slots=True)
class Candidate:
    """Conditions that are joined by AND, and the p-value below which they count."""

    conditions: tuple[str, ...]
    level: float
    beyond_expected: bool
    on_label: bool

    @property
    def where(self) -> str:
        """The conditions as one."""
        return " AND ".join(self.conditions)


# Given a candidate and the slices set aside: does it hold on all the other rows of dev?
Confirm = Callable[[Candidate, Sequence[Candidate]], bool]


class Search:
    """A search of these rows. `label` is the term for the true class, which is held apart."""

    def __init__(
        self,
        terms: list[Term],
        label: Term | None,
        losses: Array,
        surprises: Array | None = None,
        *,
        grouped: bool = False,
    ) -> None:
        self._losses = losses
        self._tested = [losses] if surprises is None else [losses, surprises]
        self._amounts = [None, *self._tested]

        self._terms = _most_promising(terms, losses) + ([label] if label else [])
        self._members = block_diag(*(term.members for term in self._terms))
        self._starts = np.cumsum([0, *(term.members.shape[1] for term in self._terms)])
        self._names = [name for term in self._terms for name in term.conditions]
        self._owners = np.repeat(range(len(self._terms)), [len(t.conditions) for t in self._terms])
        self._on_label = self._owners == (len(self._terms) - 1 if label else -1)
        self._counts = self._count_pairs(np.arange(len(losses)))

        tried = sum(term.tried for term in [*terms, label] if term)
        self._levels = _BUDGET / np.maximum(1, [tried, tried**2 / 2, tried**3 / 6])
        if surprises is not None:
            self._levels *= _SHARED_BUDGET
        # Ranges overlap and levels do not, so a table of mostly levels gets as little as half.
        self._levels *= min(1, 1.5 - np.mean(self._members.sum(axis=1) == 1))
        self._levels[:2] /= np.maximum(self._at_risk(grouped), _LEAST_AT_RISK)
        self._bars = ndtri(self._levels) ** 2 / 2

    def slices(self, confirm: Confirm, most: int, *, slack: float = 1.0) -> Iterator[Candidate]:
        """Slices of the inputs, then of the label. A `slack` below 1 screens a sample leniently.

        A class together with an input that predicts it is always weak, so the label's slices get a
        pass of their own, where they cannot crowd the others out.
        """
        for on_label, limit in ((False, most), (True, 2)):
            counts, left = self._counts.copy(), np.ones(len(self._losses), bool)
            beyond_expected = len(self._tested) == 2 and not on_label
            found: list[Candidate] = []
            while len(found) < limit and left.any():
                for chosen in self._shortlist(counts, left, beyond_expected, on_label, slack):
                    names = tuple(self._names[index] for index in chosen)
                    level = self._levels[len(chosen) - 1]
                    if confirm(best := Candidate(names, level, beyond_expected, on_label), found):
                        found.append(best)
                        rows = np.flatnonzero(left & self._meeting(chosen))
                        counts -= self._count_pairs(rows)
                        left[rows] = False
                        break
                else:
                    if not beyond_expected:
                        break
                    beyond_expected = False
            yield from found

    def _at_risk(self, grouped: bool) -> list[float]:
        """The shares of single conditions, and of pairs, that chance alone could make a slice.

        The others spend no budget: they hold too few rows, or so many that independent rows would
        not reach twice the loss by chance even once in all the tests.
        """
        shuffle = Shuffle(self._losses)
        sizes = np.geomspace(1, LARGEST_SHARE * shuffle.rows, 200)
        doubled = WEAK_RATIO * shuffle.total * sizes / (shuffle.rows + (WEAK_RATIO - 1) * sizes)
        evidence = shuffle.log_ratio(sizes, doubled)
        cells = self._members @ self._counts[0] @ self._members.T
        shares = []
        for rows, level in zip(
            (cells.diagonal(), cells[np.triu_indices(len(cells), 1)]), self._levels, strict=False
        ):
            largest = sizes[grouped | (evidence < ndtri(level) ** 2 / 2)].max(initial=0)
            shares.append(((rows >= MIN_ROWS) & (rows <= largest)).sum() / max(1, len(rows)))
        return shares

    def _shortlist(
        self, counts: Array, left: Array, beyond_expected: bool, on_label: bool, slack: float
    ) -> list[tuple[int, ...]]:
        """The best conditions on each pair of terms, refined by a third where that earns it."""
        shuffle = Shuffle(self._tested[beyond_expected][left])
        all_loss = float(self._losses @ left)
        evidence = partial(_evidence, shuffle, all_loss)
        counts = counts if beyond_expected else counts[:2]
        seconds = np.flatnonzero(self._on_label == on_label)  # The label's conditions come last.
        cells = self._members @ (counts @ self._members[seconds].T)
        is_new = np.arange(len(self._names))[:, None] <= seconds
        first, column = np.nonzero(is_new & _could_be_weak(shuffle, all_loss, cells))
        second, sums = seconds[column], cells[:, first, column]
        bars = self._bars[(first != second).astype(int)]
        margins = evidence(sums) - bars

        scored: dict[tuple[int, ...], float] = {}
        seen = set()
        # The best slice may be only just weak here, and not weak on all rows: keep a clear one too.
        clear = _is_worse(sums, shuffle.rows, all_loss, _CLEAR_RATIO)
        hopeful = np.flatnonzero(margins > -bars / 2 * (2 - slack))
        merits = (margins - _EARNED * (first != second))[hopeful]
        for cell in hopeful[np.argsort(-merits, kind="stable")[:5000]]:
            owners = (self._owners[first[cell]], self._owners[second[cell]], clear[cell])
            if owners in seen:
                continue
            seen.add(owners)
            chosen = tuple(dict.fromkeys((first[cell], second[cell])))
            scored[chosen] = margins[cell]
            if len(chosen) == 2 and len(seen) <= _SHORTLIST // 3:
                inside = self._count_singles(np.flatnonzero(left & self._meeting(chosen)))
                thirds = evidence(inside[: len(counts)] @ self._members.T)
                thirds[self._on_label] = 0
                scored[*chosen, int(thirds.argmax())] = thirds.max() - self._bars[2]
            if len(seen) == _SHORTLIST:
                break
        ranked = sorted(scored, key=lambda chosen: _EARNED * len(chosen) - scored[chosen])
        return [c for c in ranked if scored[c] > (slack - 1) * self._bars[len(c) - 1]]

    def _meeting(self, chosen: Sequence[int]) -> Array:
        met = np.ones(len(self._losses), bool)
        for index in chosen:
            owner = self._owners[index]
            bins = self._members[index, self._starts[owner] : self._starts[owner + 1]]
            met &= bins.astype(bool).take(self._terms[owner].codes)
        return met

    def _count_singles(self, rows: Array) -> Array:
        """Rows, loss and surprise in each bin."""
        codes = [(term.codes[rows], term.members.shape[1]) for term in self._terms]
        amounts = [None if amount is None else amount[rows] for amount in self._amounts]
        return np.array(
            [np.concatenate([np.bincount(c, a, bins) for c, bins in codes]) for a in amounts]
        )

    def _count_pairs(self, rows: Array) -> Array:
        """Rows, loss and surprise in each pair of bins, as the upper blocks of a matrix."""
        counts = np.array([np.diag(singles) for singles in self._count_singles(rows)])
        spans = [slice(*self._starts[at : at + 2]) for at in range(len(self._terms))]
        for matrix, amount in zip(counts, self._amounts, strict=True):
            counted = rows if amount is None else rows[amount[rows] > 0]
            weights = None if amount is None else amount[counted]
            codes = [term.codes[counted].astype(np.uint16) for term in self._terms]
            for one, other in combinations(range(len(codes)), 2):
                block = matrix[spans[one], spans[other]]
                cells = np.bincount(codes[one] * block.shape[1] + codes[other], weights, block.size)
                block[:] = cells.reshape(block.shape)
        return counts


def _evidence(shuffle: Shuffle, all_loss: float, sums: Array) -> Array:
    """The log likelihood ratio of each slice that could be weak, and 0 for the others."""
    eligible, evidence = _could_be_weak(shuffle, all_loss, sums), np.zeros(sums.shape[1])
    evidence[eligible] = shuffle.log_ratio(sums[0, eligible], sums[-1, eligible])
    return evidence


def _could_be_weak(shuffle: Shuffle, all_loss: float, sums: Array) -> Array:
    fits = (sums[0] >= MIN_ROWS) & (sums[0] <= LARGEST_SHARE * shuffle.rows)
    return fits & _is_worse(sums, shuffle.rows, all_loss, 0.97 * WEAK_RATIO)


def _is_worse(sums: Array, all_rows: int, all_loss: float, ratio: float) -> Array:
    rows, total = sums[:2]
    return total * (all_rows - rows) > ratio * (all_loss - total) * rows


def _most_promising(terms: list[Term], losses: Array) -> list[Term]:
    """All the terms or, for a wide table, those whose best single condition stands out most."""
    if sum(len(term.conditions) for term in terms) <= _MOST_CONDITIONS:
        return terms
    centred = losses - losses.mean()

    def promise(term: Term) -> float:
        bins = term.members.shape[1]
        rows = term.members @ np.bincount(term.codes, minlength=bins)
        excess = term.members @ np.bincount(term.codes, centred, bins)
        return float((excess / np.sqrt(rows * (len(losses) - rows))).max())

    ranked = sorted(terms, key=promise, reverse=True)
    fits = np.cumsum([len(term.conditions) for term in ranked]) <= _MOST_CONDITIONS
    return ranked[: fits.sum()]
