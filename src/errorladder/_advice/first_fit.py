"""Fitting the first model, without any input that gives the label away."""

import time
from dataclasses import dataclass, replace
from typing import Any

from errorladder._core.progress import progress
from errorladder._core.table import Table
from errorladder._metrics import Metric, constant_loss, estimate_loss
from errorladder._models.first import first_model
from errorladder._models.learner import Fitted, as_learner
from errorladder._splits.auditing.audit import Audit

_LEFT_OUT = " The first model was trained without it; mute label_leak to keep it."
_KEPT = " The first model kept it, since nothing could be learned from the other inputs."


@dataclass(frozen=True, slots=True)
class FirstFit:
    """The unfitted model, its fit and the time that took, and the table with its outputs."""

    model: Any
    fitted: Fitted
    seconds: float
    table: Table


def fit_first(table: Table, metric: Metric, audit: Audit, seed: int) -> tuple[FirstFit, Audit]:
    """The fit, and the audit with a word on what became of the inputs that it suspects.

    Where the other inputs do no better than a guess, the suspects are the task, and are kept.
    """
    suspects = {name for f in audit.findings if f.code == "label_leak" for name in f.columns}
    others = {name: kind for name, kind in table.inputs.items() if name not in suspects}
    if suspects and others:
        fit = _fit(replace(table, inputs=others), seed)
        dev = fit.table.without_columns().part("dev")
        guess = constant_loss(metric, dev)
        if guess is None or estimate_loss(metric, dev, seed).high < 0.9 * guess:
            return fit, _saying(audit, _LEFT_OUT)
    return _fit(table, seed), _saying(audit, _KEPT)


def _fit(table: Table, seed: int) -> FirstFit:
    model, start = first_model(table, seed), time.perf_counter()
    with progress("Training a first model"):
        fitted = as_learner(model, seed=seed).fit(table.part("train"))
        seconds = time.perf_counter() - start
        return FirstFit(model, fitted, seconds, table.with_outputs(fitted.predict(table)))


def _saying(audit: Audit, outcome: str) -> Audit:
    findings = [
        replace(found, message=found.message + outcome) if found.code == "label_leak" else found
        for found in audit.findings
    ]
    return replace(audit, findings=findings)
