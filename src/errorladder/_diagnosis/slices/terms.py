"""Which terms of a table may define a slice."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from errorladder._core.classes import class_names
from errorladder._core.conditions import sql_name
from errorladder._core.table import Array, Kind, Table
from errorladder._diagnosis.slices.conditions import Term, cut, sql_terms, text_length

_OUTPUT_NAME = re.compile(
    r"(?i)(^|[\W_])(pred|preds|predicted|predictions?|hyp|hypothesis|logits?|y_?hat)($|[\W_\d])"
)
# Inputs bear these names too, so such a column must also follow the label or the mistakes.
_DOUBTFUL_NAME = re.compile(
    r"(?i)(^|[\W_])(p|proba?|probs)($|[\W_\d])|^(is_|abs_|model_)?"
    r"(correct|wrong|error|mistake|residual|loss|confidence|probability|score|margin)(_\w)?$"
)
_FOLLOWS = 0.25  # As a correlation.
_GLANCE = 2000
_ROWS_PER_CLUSTER = 40
_MOST_CLUSTERS = 30


def input_terms(dev: Table, rows: Array, losses: Array) -> list[Term]:
    """The terms, on these rows, of every input that is not some model's output."""
    step = 1 + len(rows) // _GLANCE
    glance = dev.take(rows[::step])
    terms = (
        cut(column, term, _values(dev, column, term, rows), losses, ordered=kind != "category")
        for column, kind in dev.inputs.items()
        if not _is_output(glance, column, kind, losses[::step])
        for term in sql_terms(column, kind, dev.frame[column].dtype)
    )
    return [term for term in terms if term]


def label_term(dev: Table, rows: Array, losses: Array) -> Term | None:
    """The true class, or a transcript's length."""
    if not (dev.is_classification or dev.task == "transcript"):
        return None
    name = sql_name(label := dev.roles.labels[0])
    term = name if dev.is_classification else text_length(name, dev.frame.schema[label])
    values = _values(dev, label, term, rows)
    return cut(label, term, values, losses, ordered=not dev.is_classification)


def _values(dev: Table, column: str, term: str, rows: Array) -> pl.Series:
    """One term at a time, so that no copy of the searched rows is held."""
    values = dev.frame[column].gather(rows)
    if term == sql_name(column):
        return values
    return values.to_frame().select(pl.sql_expr(term)).to_series()


def with_derived_columns(table: Table, embeddings: Array | None, seed: int) -> Table:
    """Add, as inputs, the readable properties of images and clips, and each row's cluster."""
    derived: dict[str, tuple[pl.Series, Kind]] = {}
    for column, kind in table.inputs.items():
        if kind in ("image", "audio"):
            from errorladder._models.properties import properties

            for values in properties(table, column):
                derived[f"{values.name} of {column}"] = values, "number"
    if embeddings is not None and (count := len(table.rows("dev")) // _ROWS_PER_CLUSTER) > 1:
        clusters = _clusters(embeddings, table.rows("dev"), min(count, _MOST_CLUSTERS), seed)
        derived["embedding cluster"] = pl.Series(clusters), "category"
    return replace(
        table,
        frame=table.frame.with_columns(values.alias(name) for name, (values, _) in derived.items()),
        inputs={**table.inputs, **{name: kind for name, (_, kind) in derived.items()}},
    )


def _clusters(embeddings: Array, dev_rows: Array, count: int, seed: int) -> Array:
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    points = normalize(np.nan_to_num(embeddings))
    fitted_on = points[dev_rows[:: 1 + len(dev_rows) // 20_000]]
    count = min(count, len(np.unique(fitted_on, axis=0)))
    return KMeans(count, n_init=1, random_state=seed).fit(fitted_on).predict(points)


def _is_output(dev: Table, column: str, kind: Kind, losses: Array) -> bool:
    """Whether a column is named like a model's output, or itself answers the task."""
    values = dev.frame[column]
    if _OUTPUT_NAME.search(column):
        return True
    if kind not in ("number", "category", "text") or not values.count():
        return False
    is_doubtful = bool(_DOUBTFUL_NAME.search(column))
    return (is_doubtful and _follows_the_results(values, dev, losses)) or _answers_the_task(
        values, dev, kind
    )


def _follows_the_results(values: pl.Series, dev: Table, losses: Array) -> bool:
    if not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        values = values.cast(pl.String).rank("dense")
    numbers = values.cast(pl.Float64).fill_nan(None)
    results = [losses]
    if dev.is_classification and dev.truth is not None:
        by_class = pl.Series(dev.truth)
        results.append(numbers.to_frame("x").select(pl.mean("x").over(by_class))["x"].to_numpy())
    return any(
        abs(pl.select(pl.corr(each.rank(), pl.Series(result).rank())).item() or 0) > _FOLLOWS
        for each in (numbers, numbers.abs())
        for result in results
    )


def _answers_the_task(values: pl.Series, dev: Table, kind: Kind) -> bool:
    if dev.truth is None:
        return False
    if dev.task == "regression" and values.dtype.is_numeric():
        return bool(np.nanmean((values.to_numpy() - dev.truth) ** 2) < 0.5 * dev.truth.var())
    if dev.task == "transcript" and kind == "text":
        first_words = (
            texts.cast(pl.String).str.to_lowercase().str.extract(r"(\w+)")
            for texts in (values, dev.frame[dev.roles.labels[0]])
        )
        return bool(np.mean(next(first_words).eq_missing(next(first_words)).to_numpy()) > 0.4)
    if not dev.is_classification:
        return False
    if values.n_unique() <= len(dev.classes) + 1:
        right = (class_names(values).to_numpy() == np.array(dev.classes)[dev.truth]).astype(float)
        recalls = np.bincount(dev.truth, right)[present := np.unique(dev.truth)]
        recall = np.mean(recalls / np.bincount(dev.truth)[present])
        return bool(recall > 0.4 + 0.6 / len(present))
    if dev.task == "binary" and values.dtype.is_float() and values.is_between(0, 1).all():
        chances = values.fill_null(0.5).to_numpy()
        spread = dev.truth.var()
        return any(np.mean((chances - (dev.truth == code)) ** 2) < 0.7 * spread for code in (0, 1))
    return False
