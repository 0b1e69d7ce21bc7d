"""Telling the task from the labels and predictions below test."""

import numpy as np
import polars as pl

from errorladder._core.errors import InputError, not_found
from errorladder._core.table import Array

_TASKS = ("classification", "binary", "multiclass", "regression", "multilabel", "transcript")
_FEW_CLASSES = 20
_SAMPLE = 20_000


def named_task(task: str | None) -> str | None:
    """The task that the user asked for, if any."""
    name = str(task or "auto").strip().lower().replace("-", "").replace("_", "")
    if name not in (*_TASKS, "auto", "loss", "unlabelled"):
        raise not_found("task", task, _TASKS)
    return name if name in _TASKS else None


def guess_task(
    frame: pl.DataFrame, label: str, prediction: str | None, sealed: Array | None
) -> str:
    """Classification, regression or transcript. `sealed` marks the rows that may be read."""
    dtype = frame.schema[label]
    if dtype.is_nested() or dtype.is_temporal() or dtype in (pl.Binary, pl.Object):
        raise InputError(
            f"The label column {label!r} holds {dtype}. A label is a class, a number or a "
            "transcript; several labels take a column each."
        )
    if dtype == pl.String:
        labels = spread(frame[label], sealed, 256).drop_nulls()
        is_prose = labels.n_unique() > len(labels) / 2 and _words(labels) >= 3
        if is_prose and len(labels) < 256 / 4:  # Few rows repeat no class, however it is named.
            return "transcript" if labels.n_unique() >= 0.9 * len(labels) else "classification"
        labels = spread(frame[label], sealed, _SAMPLE).drop_nulls() if is_prose else labels
        return (
            "transcript" if is_prose and labels.n_unique() > len(labels) / 2 else "classification"
        )
    if not dtype.is_numeric():
        return "classification"
    truth = _floats(frame[label], sealed)
    predicted = None
    if prediction and frame.schema[prediction].is_numeric():
        if (
            dtype.is_integer()
            and frame.schema[prediction].is_integer()
            and np.ptp(truth) < _FEW_CLASSES
        ):
            return "classification"
        predicted = _floats(frame[prediction], sealed)
    return "classification" if _are_classes(truth, predicted, frame.columns) else "regression"


def spread(column: pl.Series, sealed: Array | None, most: int) -> pl.Series:
    """At most this many of the sealed rows, from all over the column."""
    count = len(column) if sealed is None else len(sealed)
    if count <= most:
        return column if sealed is None else column.gather(sealed)
    # Steps of the golden ratio fall in with no period that the rows might have.
    picks = (np.arange(most) * 0.6180339887498949 % 1 * count).astype(np.intp)
    picks = np.unique(picks) if count < 4 * most else picks
    return column.gather(picks if sealed is None else sealed[picks])


def is_whole(values: Array) -> bool:
    """Whether every value that is known is a whole number."""
    return not (np.abs(values - np.rint(values)) > 0).any()


def _floats(column: pl.Series, sealed: Array | None) -> Array:
    values = spread(column, sealed, _SAMPLE).cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def _words(text: pl.Series) -> float:
    return float(text.str.count_matches(r"\S+").to_numpy().mean())


def _are_classes(truth: Array, predicted: Array | None, columns: list[str]) -> bool:
    known = ~np.isnan(truth)
    values, counts = np.unique(truth[known], return_counts=True)
    if not is_whole(values):
        return False
    named = sum(f"p_{value:.0f}" in columns for value in values[:_FEW_CLASSES])
    if named >= 2 or set(values[:3]) <= {0, 1}:
        return True
    if predicted is not None and not is_whole(predicted):
        return set(values[:3]) == {-1, 1}
    if len(values) <= _FEW_CLASSES and (counts.mean() >= 2 or np.ptp(values) <= _FEW_CLASSES):
        return True
    if predicted is not None:
        # A wrong number lands near the truth, where a wrong class lands anywhere.
        wrong = known & ~np.isnan(predicted) & (predicted != truth)
        if wrong.sum() < 10:
            return bool(wrong.mean() < 0.5)
        miss = np.median(np.abs(predicted[wrong] - truth[wrong]))
        chance = np.median(
            np.abs(predicted[wrong] - np.random.default_rng(0).permutation(truth[wrong]))
        )
        is_often_exact = np.mean(predicted[known] == truth[known]) > 0.2
        return bool(miss > chance / 2 and (is_often_exact or _are_codes(values, counts)))
    return _are_codes(values, counts)


def _are_codes(values: Array, counts: Array) -> bool:
    """Class codes fill a range from 0 or 1 about evenly, which counts and ages do not."""
    is_filled = values[0] in (0, 1) and len(values) >= 0.95 * values[-1]
    return bool(
        is_filled
        and counts.mean() >= 3
        and counts.std() <= 0.3 * counts.mean() + counts.mean() ** 0.5
    )
