"""A diagnosis under a job's goal, with what the project's reviews have shown."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from errorladder._core.estimate import format_estimate
from errorladder._core.table import SetName
from errorladder._diagnosis.diagnose import diagnose_table
from errorladder._diagnosis.diagnosis import Diagnosis
from errorladder._diagnosis.floor import Floor
from errorladder._project.folder import Project, project_folder
from errorladder._project.job import Job


def diagnose_job(job: Job, **choices: Any) -> Diagnosis:
    """Diagnose the job's table. `choices` are those of `diagnose_table`."""
    choices |= {
        "seed": job.seed,
        "breaks": job.breaks,
        "tolerance": None if job.goal.tolerance is None else job.tolerance,
    }
    if not job.project or choices.get("where"):
        return diagnose_table(job.rows, job.metric, job.floor, **choices)
    if job.stream is not None:
        found = diagnose_table(job.rows, job.metric, job.floor, **choices)
        unread = ["The project's reviews are left out of a streamed diagnosis."]
        return replace(found, notes=(*found.notes, *unread * has_reviews(job.project)))

    from errorladder._project.reviews.opening import read_reviews

    reviewed = read_reviews(job.table, job.metric, job.project, job.seed)
    floor, floor_notes = _with_blind_floors(job, reviewed.floors)
    found = diagnose_table(job.table, job.metric, floor, **choices)
    first = [step for step in found.steps if step.remedy == "fix_split"]
    return replace(
        found,
        steps=(*first, *reviewed.steps, *(step for step in found.steps if step not in first)),
        notes=(*found.notes, *floor_notes, *reviewed.notes),
        tags=reviewed.tags,
        label_check=reviewed.labels,
    )


def has_reviews(project: Project) -> bool:
    """Whether a review was ever begun in the project."""
    if not project:
        return False

    from errorladder._project.reviews.store import Store

    return Store(project_folder(project)).path.exists()


def _with_blind_floors(job: Job, blind: Mapping[SetName, Floor]) -> tuple[Floor | None, list[str]]:
    """The floor, with blind answers standing in for what the user did not give, and notes on it.

    Those on dev measure the target's floor, which is train's too unless there is a train-dev set.
    """
    notes = [
        f"People's {job.metric.loss_title} is "
        f"{format_estimate(floor.train, rate=job.metric.is_rate)}, from {floor.source}."
        for floor in blind.values()
    ]
    on_dev = blind.get("dev")
    if "train_dev" not in job.table.sizes():
        return job.floor or on_dev, notes
    floor = job.floor or blind.get("train_dev")
    if on_dev and floor:
        floor = replace(floor, target=floor.target or on_dev.train)
    elif on_dev:
        notes.append(
            "Train may be easier or harder than dev, so its floor needs answers of its own: "
            "errorladder review --mode blind --on train_dev"
        )
    return floor, notes
