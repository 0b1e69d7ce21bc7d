"""The one look at test, and whether its figure can be called unbiased."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from errorladder._core.estimate import Estimate, format_estimate
from errorladder._diagnosis.diagnosis import Diagnosis
from errorladder._diagnosis.limits import LimitCheck, limits_grid
from errorladder._project.folder import project_folder
from errorladder._project.job import Job
from errorladder._project.looks import once_dev, other_looks
from errorladder._project.store import Store
from errorladder._render.blocks import Answer, Block, Section, Text
from errorladder._render.result import NOT_IN_JSON, Result


@dataclass(frozen=True, repr=False, kw_only=True)
class Final(Result):
    """The `test` score on the metric's own scale, with the whole ladder as `diagnosis`.

    `unbiased` is False once another model has been scored on these rows, when they were once
    dev rows, or when the split leaks. It is None with no project, whose record alone can tell.
    """

    title = "Final result"

    test: Estimate
    metric: str
    metric_title: str
    unbiased: bool | None
    doubts: tuple[str, ...]
    other_models: int
    limits: tuple[LimitCheck, ...]
    diagnosis: Diagnosis
    sources: tuple[Path, ...] = field(default=(), metadata=NOT_IN_JSON)

    @property
    def rungs(self) -> dict[str, Estimate]:
        return self.diagnosis.rungs

    @property
    def gaps(self) -> dict[Any, Any]:
        return self.diagnosis.gaps

    def blocks(self) -> Sequence[Block]:
        score = format_estimate(self.test, rate=self.diagnosis.rate)
        support = {
            True: "No other model has been scored on these rows, so the figure is unbiased.",
            False: "Take it as a dev figure, which may flatter the model.",
            None: "The look was not recorded. Pass project= to keep count of who has seen test.",
        }[self.unbiased]
        answer, *ladder = self.diagnosis.blocks()
        return [
            Answer(f"On {self.test.n:,} test rows, {self.metric_title} is {score}.", support),
            *(Text(doubt, "warning") for doubt in self.doubts),
            *([Section("Limits on test", [limits_grid(self.limits)])] if self.limits else []),
            Text(f"{answer.text} {answer.support}") if isinstance(answer, Answer) else answer,
            *ladder,
        ]


def conclude(job: Job, diagnosis: Diagnosis) -> Final:
    """Record the look, and only then give out its figures."""
    limits = job.limits(job.table.part("test"))
    doubts = [finding.message for finding in diagnosis.findings if finding.leak]
    others = 0
    if look := job.record("final", diagnosis, opened_test=True):
        store = Store(project_folder(job.project))
        earlier = other_looks(store, look)
        if others := len({run.fingerprints["test"]["outputs"] for run in earlier}):
            doubts.append(
                f"{'Another model has' if others == 1 else f'{others} other models have'} been "
                f"scored on this test set, first in run {earlier[0].number} on "
                f"{earlier[0].time[:10]}. For a figure free of choice, draw a fresh test set "
                "with ids of its own."
            )
        if reused := once_dev(store, job.table):
            doubts.append(
                f"{reused:,} test rows were dev rows in earlier runs, so choices were made on "
                "them. Keep rows in the sets that they began in."
            )
    return Final(
        test=job.metric.own_scale(diagnosis.rungs["test"]),
        metric=job.metric.name,
        metric_title=job.metric.title,
        unbiased=False if doubts else True if look else None,
        doubts=tuple(doubts),
        other_models=others,
        limits=limits,
        diagnosis=diagnosis,
        sources=job.table.sources,
    )
