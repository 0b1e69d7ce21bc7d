"""A diagnosis under a job's goal, with what the project's reviews have shown."""

from dataclasses import replace
from typing import Any

from errorladder._diagnosis.diagnose import diagnose_table
from errorladder._diagnosis.diagnosis import Diagnosis
from errorladder._diagnosis.floor import Floor
from errorladder._project.folder import Project, project_folder
from errorladder._project.job import Job


def diagnose_job(job: Job, **choices: Any) -> Diagnosis:
    """Diagnose the job's table. `choices` are those of `diagnose_table`."""
    choices |= {
        "seed": job.seed,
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
    found = diagnose_table(job.table, job.metric, _with_blind_floor(job, reviewed.floor), **choices)
    first = [step for step in found.steps if step.remedy == "fix_split"]
    return replace(
        found,
        steps=(*first, *reviewed.steps, *(step for step in found.steps if step not in first)),
        notes=(*found.notes, *reviewed.notes),
        tags=reviewed.tags,
        label_check=reviewed.labels,
    )


def has_reviews(project: Project) -> bool:
    """Whether a review was ever begun in the project."""
    if not project:
        return False

    from errorladder._project.reviews.store import Store

    return Store(project_folder(project)).path.exists()


def _with_blind_floor(job: Job, on_dev: Floor | None) -> Floor | None:
    """People's blind answers measure the floor on dev, which is train's too if they are alike."""
    if on_dev is None or not on_dev.is_bound:
        return job.floor
    if "train_dev" not in job.table.sizes():
        return job.floor or on_dev
    return job.floor and replace(job.floor, target=job.floor.target or on_dev.train)
