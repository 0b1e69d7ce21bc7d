"""Digests of rows that stay the same across releases, which Polars' own hashes do not."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from errorladder._core.classes import class_names
from errorladder._core.table import Table
from errorladder._diagnosis.comparing.comparison import outputs_read
from errorladder._diagnosis.comparing.lineup import row_ids
from errorladder._io.outputs import outputs_frame
from errorladder._metrics import Metric


def digest(columns: Iterable[pl.Series]) -> str:
    """A digest of the columns' values, whatever their names and number types."""
    state = hashlib.sha256()
    for column in columns:
        state.update(b"column of %d:" % len(column))
        for part in _parts(column):
            state.update(part)
    return state.hexdigest()[:16]


def _parts(column: pl.Series) -> Iterator[bytes]:
    dtype = column.dtype
    if dtype.is_numeric() or dtype == pl.Boolean:
        yield column.cast(pl.Float64).fill_nan(None).fill_null(-np.inf).to_numpy().tobytes()
    elif dtype == pl.Binary:
        yield from column.fill_null(b"")
    elif dtype == pl.Struct:
        yield from (part for field in column.struct.unnest() for part in _parts(field))
    elif dtype.is_nested():
        yield from _parts(column.explode())
    elif dtype.is_temporal():
        yield from _parts(column.to_physical())
    elif dtype != pl.Object and len(column):
        text = column.cast(pl.String).fill_null("\0")
        yield text.str.join("\x1f").cast(pl.Binary).item()


def in_id_order(table: Table) -> Table:
    """The rows in an order that does not depend on the file's, where they have ids."""
    if not table.roles.id:
        return table
    return table.take(row_ids(table).cast(pl.String).arg_sort().to_numpy())


def model_outputs(table: Table, metric: Metric) -> pl.DataFrame:
    """The outputs that the metric reads. Probabilities are large, so they are kept only then."""
    outputs = outputs_read(metric, table.outputs)
    unnamed = replace(table, roles=replace(table.roles, score=None, loss=None))
    frame = outputs_frame(unnamed, outputs)
    return frame if outputs.score is None else frame.with_columns(score=outputs.score)


def rows_digest(table: Table) -> str:
    """Which rows these are, and what they count for: ids, labels, weights and groups."""
    columns = [row_ids(table).cast(pl.String)] if table.roles.id else []
    for label in table.roles.labels:
        column = table.frame[label]
        columns.append(class_names(column) if table.is_classification else column)
    if table.weights is not None:
        columns.append(pl.Series(table.weights))
    if table.roles.group:
        columns.append(table.frame[table.roles.group])
    return digest(columns or [pl.zeros(len(table), eager=True)])


def inputs_digest(table: Table) -> str | None:
    """The values that a model was given. Media held as paths count by path."""
    return digest(table.frame[name] for name in sorted(table.inputs)) if table.inputs else None
