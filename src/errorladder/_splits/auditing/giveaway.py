"""Inputs that give the label away."""

import numpy as np

from errorladder._core.advice import Finding
from errorladder._core.errors import listing
from errorladder._core.estimate import format_value
from errorladder._core.intervals import wilson
from errorladder._core.table import MISSING, Array, some
from errorladder._splits.auditing.sample import Sample
from errorladder._splits.sets import DEV

_ROWS = 10_000
_LABELS = 20
_CLASS_RATIO, _NUMBER_RATIO = 0.13, 0.005  # Of the disagreement between two random rows.
_Z = 2.0
_LEAST_EVIDENCE = 25
_TERMS, _FORMULA_COLUMNS, _FORMULA_ROWS = 4, 200, 2_000
_EXACT = 1e-6


def label_leak(sample: Sample, groups: Array | None, seed: int) -> Finding | None:
    """Inputs that alone, or as a short formula, all but equal the label. Test is not read."""
    table, rng = sample.table, np.random.default_rng(seed)
    assert table.truth is not None
    names = [name for name, kind in table.inputs.items() if kind in ("number", "category", "date")]
    rows = rng.permutation(some(np.flatnonzero(table.sets <= DEV), _ROWS, rng))
    truths = table.truth.reshape(len(table), -1).T[:_LABELS]
    is_number = table.task == "regression"
    is_known = ~np.isnan(truths) if is_number else truths != MISSING
    if is_number:
        ranks = np.searchsorted(np.sort(truths[0]), truths[0])[None].astype(float)
    evidence = {}
    for name in names:
        order = rows[np.argsort(np.nan_to_num(sample.floats(name)[rows], nan=-np.inf))]
        for truth, known in zip(ranks if is_number else truths, is_known, strict=True):
            if words := _told_by_order(truth, order[known[order]], groups, is_number):
                evidence[name] = f"{name!r} alone {words}."
    culprits, sentences = list(evidence), list(evidence.values())[:3]
    if is_number:
        rows = rows[is_known[0][rows]][:_FORMULA_ROWS]
        numbers = [n for n in names if table.inputs[n] == "number" and n not in evidence]
        columns = {name: sample.floats(name)[rows] for name in numbers[:_FORMULA_COLUMNS]}
        if formula := _formula(columns, truths[0][rows]):
            terms, form = formula
            culprits += terms
            sentences.append(f"The label is exactly a {form} of {listing(terms)}.")
    if not culprits:
        return None
    return Finding(
        "label_leak",
        " ".join(sentences),
        f"Unless it is known when the model must answer, drop {listing(culprits)} from the inputs "
        "with ignore= (--ignore), and refit.",
        leak=True,
        columns=tuple(culprits),
    )


def _told_by_order(truth: Array, order: Array, groups: Array | None, is_number: bool) -> str:
    """In words, how well each row's label is told by its neighbour's in one column's order.

    Ties must come in random order. Neighbours of one group agree anyway, and are passed over.
    """
    values = truth[order]
    steps = np.diff(values)
    if groups is not None:
        steps = steps[np.diff(groups[order]) != 0]
    if len(steps) < _LEAST_EVIDENCE:
        return ""
    if is_number:
        ratio = np.mean(steps**2) / (2 * values.var()) if values.var() else 1
        return "fixes the label almost exactly" if ratio < _NUMBER_RATIO else ""
    counts = np.bincount(values)
    by_chance = len(steps) * (1 - np.square(counts / len(values)).sum())
    # Even a perfect order changes class once for each class after the first.
    misses = max(0, int(np.count_nonzero(steps) - np.count_nonzero(counts)) + 1)
    by_chance -= np.count_nonzero(counts) - 1
    if by_chance < _LEAST_EVIDENCE or misses > _CLASS_RATIO * by_chance:
        return ""
    # A stray row makes two changes, so the evidence is half as much as it looks.
    if misses and wilson(misses / by_chance, by_chance / 2, z=_Z)[1] > _CLASS_RATIO:
        return ""
    right = format_value(1 - misses / 2 / len(steps), rate=True)
    return f"gives the label of about {right} of the rows"


def _formula(columns: dict[str, Array], truth: Array) -> tuple[list[str], str] | None:
    """A few columns whose weighted sum, or product, is the label."""
    if len(columns) < 2 or len(truth) < _LEAST_EVIDENCE:
        return None
    matrix = np.column_stack([*columns.values(), truth])
    with np.errstate(all="ignore"):
        for form, values in (("weighted sum", matrix), ("product or ratio", np.log(matrix))):
            usable = np.isfinite(values).mean(axis=0) >= 0.9
            if usable[-1] and usable.sum() > 2:
                names = [name for name, use in zip(columns, usable, strict=False) if use]
                values = values[:, usable]
                if terms := _exact_terms(values[np.isfinite(values).all(axis=1)]):
                    return [names[term] for term in terms], form
    return None


def _exact_terms(values: Array) -> list[int]:
    """The few columns that fit the last one without residue, found by forward selection."""
    if len(values) < _LEAST_EVIDENCE:
        return []
    values = values - values.mean(axis=0)
    values = np.nan_to_num(values / np.linalg.norm(values, axis=0))
    products = values.T @ values
    left = products.copy()
    terms: list[int] = []
    while left[-1, -1] > _EXACT and len(terms) < min(3 * _TERMS, len(values) // 4):
        spread = left.diagonal()[:-1]
        gains = np.where(spread > 1e-9, left[-1, :-1] ** 2 / spread, 0)
        if gains.max() <= 0:
            break
        terms.append(term := int(gains.argmax()))
        left -= np.outer(left[term], left[term]) / left[term, term]
    if left[-1, -1] > _EXACT or not terms:
        return []
    weights = np.linalg.solve(products[np.ix_(terms, terms)], products[terms, -1])
    terms = sorted(term for term, weight in zip(terms, weights, strict=True) if abs(weight) > 1e-3)
    return terms if len(terms) <= _TERMS else []
