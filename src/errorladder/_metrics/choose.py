"""Settling the metric for a table, without reading its test set."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from errorladder._core.estimate import format_value
from errorladder._core.table import SETS, Array, Table
from errorladder._metrics.catalogue import cost_metric, metric_named
from errorladder._metrics.means import Residual
from errorladder._metrics.metric import Metric
from errorladder._metrics.outcomes import class_shares, positive_of, truth_of
from errorladder._metrics.undefined import check_task

RARE = 0.4  # A class is rare below this part of an even share: 20% of rows, with two classes.


def choose_metric(
    metric: str | Callable[..., Any] | Mapping[Any, Any] | Metric, table: Table
) -> Metric:
    """The metric that a name, `auto`, a cost matrix or a function stands for on this table."""
    if isinstance(metric, Mapping):
        metric = cost_metric(metric)
    if not isinstance(metric, Metric):
        auto = metric is None or str(metric).strip().lower() == "auto"
        metric = _suited(table) if auto else metric_named(str(metric))
    check_task(metric, table)
    if isinstance(metric.formula, Residual) and metric.formula.span is None and len(table):
        truth = truth_of(table)[_open_rows(table)]
        span = float(truth.min()), float(truth.max())
        metric = replace(metric, formula=replace(metric.formula, span=span))
    return metric


def _open_rows(table: Table) -> Array | slice:
    """The rows below test, or all of them if there are none."""
    below = table.sets < SETS.index("test")
    return below if below.any() and not below.all() else slice(None)


def _suited(table: Table) -> Metric:
    if table.outputs.loss is not None or table.task == "loss":
        return metric_named("loss")
    if table.task == "regression":
        return _because("rmse", "the label is a number")
    if table.task == "transcript":
        return _because("wer", "the label is a transcript")
    if table.task == "unlabelled":
        return metric_named("error")
    rare = _rare_class(table, _open_rows(table)) or _rare_class(table, table.rows("dev"))
    if rare is None:
        return _because("error", "no class is rare")
    code, share = rare
    if table.task == "multilabel":
        name = "macro_f1"
    else:
        name = "f1" if table.task == "binary" and code == positive_of(table) else "balanced_error"
    return _because(
        name,
        f"only {format_value(share, rate=True)} of rows are {table.classes[code]!r}, and plain "
        "error would look good for a model that missed them all",
    )


def _because(name: str, reason: str) -> Metric:
    metric = metric_named(name)
    return replace(metric, reason=f"The metric is {metric.title}, because {reason}.")


def _rare_class(table: Table, rows: Array | slice) -> tuple[int, float] | None:
    """The rarest class and its share, if it is rare by more than chance."""
    truth = truth_of(table)[rows]
    weights = np.ones(len(truth)) if table.weights is None else table.weights[rows]
    if not weights.any():
        return None
    shares = class_shares(truth, weights, table)
    present = np.flatnonzero(shares)
    if not len(present):
        return None
    code = int(present[shares[present].argmin()])
    even = 1 / (2 if table.task == "multilabel" else len(present))
    chance = 2.5 * math.sqrt(even * (1 - even) / len(truth))
    return (code, float(shares[code])) if shares[code] < min(RARE * even, even - chance) else None
