"""What the record keeps of a run, and how its rows become a table again."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import polars as pl

from errorladder._core.table import SetName, Table
from errorladder._diagnosis.comparing.lineup import row_ids
from errorladder._io import load
from errorladder._io.outputs import answered
from errorladder._io.rows import Rows
from errorladder._metrics import Metric, UndefinedMetric, estimate_loss
from errorladder._project.fingerprints import (
    digest,
    in_id_order,
    inputs_digest,
    model_outputs,
    rows_digest,
)
from errorladder._project.store import Run, Store
from errorladder._project.streamed_runs import streamed_record


def record_run(
    store: Store,
    command: str,
    name: str | None,
    rows: Rows,
    metric: Metric,
    settings: Mapping[str, Any],
    *,
    gaps: Mapping[str, Any],
    opened_test: bool,
) -> Run:
    """Keep the run's settings, fingerprints and dev rows, and its test rows if it opened them."""
    table, seed = rows.outline, settings["seed"]
    scored: tuple[SetName, ...] = ("dev", "test") if opened_test else ("dev",)
    fingerprints, figures, kept = (
        streamed_record(rows, metric, scored, seed)
        if rows.is_streamed
        else _kept(store, table, metric, scored, seed)
    )
    described = {
        "metric": metric.name,
        "loss_title": metric.loss_title,
        "rate": metric.is_rate,
        "costs": getattr(metric.formula, "costs", None),
        "task": table.task,
        "labels": table.roles.labels,
        "loss": table.roles.loss,
        "positive": None if table.positive is None else table.classes[table.positive],
        "inputs": list(table.inputs),
        "sources": table.sources,
    }
    return store.add(
        Run(
            datetime.now(UTC).isoformat(timespec="seconds"),
            command,
            str(name or (table.sources[0].name if table.sources else "")),
            kept.get("dev"),
            kept.get("test"),
            described | dict(settings),
            fingerprints,
            {"gaps": gaps, **figures},
        )
    )


def _kept(
    store: Store, table: Table, metric: Metric, scored: Sequence[SetName], seed: int
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """Each set's fingerprints, and the figure and the file of rows of each scored set."""
    sets = {name: in_id_order(table.part(name)) for name in table.sizes()}
    fingerprints: dict[str, Any] = {
        name: {"rows": len(rows), "labels": rows_digest(rows), "inputs": inputs_digest(rows)}
        for name, rows in sets.items()
    }
    figures: dict[str, Any] = {}
    kept: dict[str, str] = {}
    for part in scored:
        if part in sets and answered(rows := sets[part]).any():
            outputs = model_outputs(rows, metric)
            fingerprints[part]["outputs"] = digest(outputs)
            with suppress(UndefinedMetric):  # A look at test counts even when it has no figure.
                figures[part] = estimate_loss(metric, rows, seed)
            kept[part] = store.keep_rows(outputs.with_columns(_examples(rows)))
    return fingerprints, figures, kept


def _examples(table: Table) -> list[pl.Series]:
    columns = [row_ids(table).cast(pl.String)] if table.roles.id else []
    if table.task == "multilabel":
        columns += (table.frame[name].alias(f"label_{name}") for name in table.roles.labels)
    elif table.roles.labels:
        columns.append(table.frame[table.roles.labels[0]].alias("label"))
    extras = {"weight": table.weights, "group": table.groups}
    return columns + [pl.Series(name, v) for name, v in extras.items() if v is not None]


def stored_table(run: Run, rows: pl.DataFrame) -> Table:
    """A run's dev rows as the table that they were."""
    settings = run.settings
    options: dict[str, Any] = {
        role: role for role in ("weight", "group", "score", "loss") if role in rows.columns
    }
    if settings["task"] == "multilabel":
        rows = rows.rename({f"label_{name}": f"{name}" for name in settings["labels"]})
        options["label"] = settings["labels"]
    if "loss" in options and settings["loss"]:  # Its name may say which way is better.
        rows, options["loss"] = rows.rename({"loss": settings["loss"]}), settings["loss"]
    return load(rows, task=settings["task"], positive=settings["positive"], **options)
