"""What the record keeps of a streamed run: figures and fingerprints, but no rows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from errorladder._core.classes import class_names
from errorladder._core.table import SetName, Table
from errorladder._diagnosis.comparing.lineup import row_ids
from errorladder._io.rows import Rows
from errorladder._metrics import Metric, Summary, UndefinedMetric, summarize
from errorladder._project.fingerprints import model_outputs
from errorladder._splits.hashing import mix, stable_words

NO_ROWS = (
    "streamed"  # Stands for the file of rows, so that the run counts as having scored the set.
)


def streamed_record(
    rows: Rows, metric: Metric, scored: Sequence[SetName], seed: int
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """Each set's fingerprints, and the figure and the stand-in for rows of each scored set."""
    prints: dict[str, Any] = {
        name: {"rows": size, "labels": None, "inputs": None} for name, size in rows.sizes().items()
    }
    figures: dict[str, Any] = {}
    kept: dict[str, str] = {}
    for name in (name for name in scored if name in rows.answering()):
        reading = [*filter(None, [rows.outline.roles.id])]
        labels, outputs, summary = rows.part(name).total(partial(_totals, metric), reading)
        prints[name] |= {"labels": f"{labels % 2**64:016x}", "outputs": f"{outputs % 2**64:016x}"}
        kept[name] = NO_ROWS
        with suppress(UndefinedMetric):  # A look at test counts even when it has no figure.
            figures[name] = summary.estimate(seed)
    return prints, figures, kept


def _totals(metric: Metric, table: Table) -> tuple[int, int, Summary]:
    """Sums of row hashes, which depend on neither the rows' order nor the chunks."""
    roles, frame = table.roles, table.frame
    known_by = [row_ids(table)] if roles.id else []
    known_by += (
        class_names(frame[n]) if table.is_classification else frame[n] for n in roles.labels
    )
    extras = [pl.Series(table.weights)] if table.weights is not None else []
    extras += [frame[roles.group]] if roles.group else []
    answers = [*known_by, *model_outputs(table, metric)]
    return _sum(known_by + extras, len(table)), _sum(answers, len(table)), summarize(metric, table)


def _sum(columns: Iterable[pl.Series], rows: int) -> int:
    hashes = np.ones(rows, np.uint64)
    for column in columns:
        hashes = mix(hashes + stable_words(column))
    return int(hashes.sum())
