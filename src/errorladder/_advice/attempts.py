"""The list of all that was tried or planned, and how it reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from errorladder._advice.fits.budget import format_duration
from errorladder._advice.fits.running import Outcomes, expected_seconds
from errorladder._advice.fits.trials import Batch, Run
from errorladder._advice.pilots.changes import Candidate
from errorladder._advice.pilots.standalone import Pilot, suitable_pilots
from errorladder._advice.study import Proposal, Study
from errorladder._core.estimate import format_value
from errorladder._render.blocks import Badge, Grid, Tone

Status = Literal["done", "failed", "skipped", "planned", "waiting"]

_TONES: dict[Status, Tone] = {"done": "good", "failed": "bad"}
_REMEDIES = {"family": "capacity", "member": "capacity", "repeat": "more_data"}


@dataclass(frozen=True, slots=True)
class Attempt:
    """One thing tried or planned: its cost in fits of the user's model, and its dev loss."""

    remedy: str
    change: str
    status: Status
    fits: float | None = None
    seconds: float | None = None
    loss: float | None = None
    error: str | None = None


def planned(batches: Sequence[Batch], status: Status, timing: Run | None = None) -> list[Attempt]:
    """The batches in the order in which they would run, with seconds if the model was timed."""
    return [
        replace(
            _attempt(batch, status), seconds=expected_seconds(batch, timing) if timing else None
        )
        for batch in sorted(batches, key=lambda batch: batch.rank)
    ]


def pilot_attempt(pilot: Pilot, status: Status) -> Attempt:
    """A pilot that manages its own fits, as one attempt."""
    return Attempt(pilot.remedy, f"Run the {pilot.remedy} pilot", status, pilot.fits)


def attempted(
    study: Study,
    batches: Sequence[Batch],
    outcomes: Outcomes,
    candidates: Sequence[Candidate],
    piloted: Mapping[Pilot, Proposal | str | None],
) -> Iterator[Attempt]:
    """What became of each batch and pilot."""
    scored = {candidate.words for candidate in candidates}
    for batch in sorted(batches, key=lambda batch: batch.rank):
        if batch in outcomes.failures:
            yield replace(_attempt(batch, "failed"), error=outcomes.failures[batch])
        elif batch.words not in scored:
            yield _attempt(batch, "done" if batch in outcomes.runs else "skipped")
    for candidate in sorted(candidates, key=lambda candidate: candidate.loss):
        yield Attempt(candidate.remedy, candidate.words, "done", loss=candidate.loss)
    for pilot in suitable_pilots(study):
        if isinstance(error := piloted.get(pilot), str):
            yield replace(pilot_attempt(pilot, "failed"), error=error)
        elif pilot not in piloted:
            yield pilot_attempt(pilot, "skipped")


def cost_grid(attempts: Sequence[Attempt]) -> Grid:
    """What each attempt would cost."""
    return Grid(["Attempt", "Remedy", "Cost"], [[a.change, a.remedy, _cost(a)] for a in attempts])


def outcome_grid(attempts: Sequence[Attempt], *, rate: bool, loss_title: str) -> Grid:
    """How each attempt ended, those with a loss first."""
    rows: list[list[str | Badge]] = [
        [
            attempt.change + (f" ({attempt.error})" if attempt.error else ""),
            attempt.remedy,
            Badge(attempt.status, _TONES.get(attempt.status, "muted")),
            "" if attempt.loss is None else format_value(attempt.loss, rate=rate),
        ]
        for attempt in sorted(attempts, key=lambda a: (a.loss is None, a.status == "skipped"))
    ]
    return Grid(["Attempt", "Remedy", "Status", f"Dev {loss_title}"], rows)


def _attempt(batch: Batch, status: Status) -> Attempt:
    remedy = _REMEDIES.get(batch.pilot, batch.pilot)
    return Attempt(remedy, batch.words, status, batch.fits or None)


def _cost(attempt: Attempt) -> str:
    if attempt.seconds:
        return format_duration(attempt.seconds)
    if attempt.fits is None:
        return "one fit of that model"
    return f"{attempt.fits:.1f} fits" if attempt.fits else "no fit"
