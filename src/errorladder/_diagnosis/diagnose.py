"""Putting a diagnosis together from a table of predictions."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from errorladder._core.advice import Finding, Step
from errorladder._core.errors import InputError
from errorladder._core.estimate import Estimate
from errorladder._core.intervals import difference
from errorladder._core.progress import progress
from errorladder._core.table import SETS, Table
from errorladder._diagnosis.confusions import costliest_confusions
from errorladder._diagnosis.diagnosis import Diagnosis
from errorladder._diagnosis.floor import as_floor
from errorladder._diagnosis.ladder import Ladder, build_ladder
from errorladder._diagnosis.mismatch import Mismatch, explain_mismatch
from errorladder._diagnosis.rungs import Rungs, measure_rungs, summarize_sets
from errorladder._diagnosis.slices.blocks import slice_step
from errorladder._diagnosis.slices.find import SEARCHED_ROWS, Embed, find_slices
from errorladder._io import require_dev
from errorladder._metrics import Metric, UndefinedMetric, estimate_loss, label_table, row_losses
from errorladder._splits.audit import Audit, audit_table

if TYPE_CHECKING:
    from errorladder._models.learner import Fitted


def diagnose_table(
    table: Table,
    metric: Metric,
    floor: object = None,
    open_test: bool = False,
    fitted: "Fitted | None" = None,
    seed: int = 0,
    *,
    where: str | None = None,
    target: str | None = None,
    mute: Collection[str] = (),
    audit: Audit | None = None,
    embed: Embed | None = None,
    tolerance: float | None = None,
) -> Diagnosis:
    """Diagnose the model whose outputs the table holds. With `embed`, clusters are slices too."""
    given_floor = as_floor(floor, metric)
    with progress("Diagnosing", 4) as advance:
        audit = alike = audit or audit_table(require_dev(table), seed, mute)
        if where:
            table = _sliced(table, where)
            alike = audit_table(table, seed)
        advance(1)

        sizes = table.sizes()
        scored = table.without_columns().part(*(s for s in SETS if open_test or s != "test"))
        rungs = measure_rungs(summarize_sets(scored, metric), metric, seed)
        ladder = build_ladder(
            rungs.losses,
            metric,
            rungs.tolerance if tolerance is None else tolerance,
            floor=given_floor,
            baseline=rungs.baseline,
            train_like_dev=alike.train_like_dev,
            dev_like_test=alike.dev_like_test,
        )
        advance(1)

        answering = [name for name in SETS[:3] if name in rungs.losses]
        slices = find_slices(table.part(*answering), metric, embed=embed, seed=seed)
        dev = scored.part("dev")
        advance(1)
        mismatch = _mismatch(table.sealed(), ladder, metric, fitted, seed)
        advance(1)

    steps = [
        *_leak_steps(audit.findings),
        *_with_causes(ladder, mismatch),
        *(slice_step(weak, rate=ladder.rate) for weak in slices[:1]),
    ]
    setup = [*table.notes, metric.reason, *audit.notes]
    if "test" in sizes and not open_test:
        setup.append(f"Test's {sizes['test']:,} rows stay shut until `final` or open_test=True.")
    if len(dev) > SEARCHED_ROWS:
        setup.append(f"Slices were sought in {SEARCHED_ROWS:,} dev rows, and confirmed on all.")
    ladder = replace(
        ladder,
        answer=f"Where {where}: {ladder.answer[0].lower()}{ladder.answer[1:]}"
        if where
        else ladder.answer,
        steps=tuple(steps),
        notes=(*rungs.notes, *ladder.notes),
        trained_on_target=_trained_on_target(table, target, rungs, metric),
    )
    return Diagnosis(
        **vars(ladder),
        task=table.task,
        where=where,
        findings=list(audit.findings),
        slices=list(slices),
        confusions=list(costliest_confusions(dev, *row_losses(metric, dev))),
        mismatch=mismatch,
        by_label=dict(_label_ladders(scored, metric, seed)),
        setup=tuple(dict.fromkeys(filter(None, setup))),
        sources=table.sources,
    )


def _sliced(table: Table, where: str) -> Table:
    sliced = table.where(where)
    if "dev" not in sliced.sizes():
        raise InputError(f"No dev row meets {where!r}. Check its values and their letter case.")
    return sliced


def _mismatch(
    sealed: Table, ladder: Ladder, metric: Metric, fitted: "Fitted | None", seed: int
) -> Mismatch:
    """The causes of a mismatch. A rise that the ladder puts down to something else has none."""
    rungs = ladder.rungs
    reference = rungs.get("train_dev") or rungs.get("train")
    gap = difference(rungs["dev"], reference) if reference else None
    if ladder.gaps["data_mismatch"].verdict == "absent" and gap and gap.low > 0:
        gap = Estimate.exact(0.0)
    return explain_mismatch(sealed, metric, fitted, seed, gap=gap, tolerance=ladder.tolerance)


def _leak_steps(findings: Sequence[Finding]) -> list[Step]:
    return [Step("fix_split", found.cure, found.message) for found in findings if found.leak]


def _with_causes(ladder: Ladder, mismatch: Mismatch) -> list[Step]:
    """The method's steps, with those that name a cause in place of its general ones."""
    steps = list(ladder.steps)
    remedies = [step.remedy for step in steps]
    at = remedies.index("target_data") if "target_data" in remedies else len(steps)
    if ladder.needs_train_dev:
        at = 1
    named = {step.remedy for step in mismatch.steps}
    return [*steps[:at], *mismatch.steps, *(s for s in steps[at:] if s.remedy not in named)]


def _trained_on_target(
    table: Table, target: str | None, rungs: Rungs, metric: Metric
) -> Estimate | None:
    if target is None or "train" not in rungs.losses:
        return None
    rows = table.part("train").where(target)
    with suppress(UndefinedMetric):
        return estimate_loss(metric, rows) if len(rows) else None
    return None


def _label_ladders(table: Table, metric: Metric, seed: int) -> Iterator[tuple[str, Ladder]]:
    if table.task != "multilabel" or "binary" not in metric.tasks:
        return
    for label in table.classes:
        with suppress(InputError):  # A label that dev lacks has no ladder.
            rungs = measure_rungs(summarize_sets(label_table(table, label), metric), metric, seed)
            yield (
                label,
                build_ladder(rungs.losses, metric, rungs.tolerance, baseline=rungs.baseline),
            )
