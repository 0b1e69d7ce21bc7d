"""The pilots that manage their own fits. To add one, add a line to PILOTS.

Those that only refit a model on chosen rows are planned as batches: see `changes`, `curve` and
`target`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from errorladder._advice.fits.trials import cause_of
from errorladder._advice.pilots import labels, synthesis, threshold, transfer
from errorladder._advice.study import Proposal, Study
from errorladder._core.advice import Remedy
from errorladder._core.table import Table


@dataclass(frozen=True)
class Pilot:
    """A remedy, what tries it, the tables that it suits, and its cost in fits."""

    remedy: Remedy
    run: Callable[[Study], Proposal | None]
    applies: Callable[[Table], bool]
    fits: float


def has_media_or_text(table: Table) -> bool:
    """Whether any input is an image, a sound or a text."""
    return any(kind in ("image", "audio", "text") for kind in table.inputs.values())


def can_mismatch(table: Table) -> bool:
    """Whether there is a train-dev set to show a mismatch, or inputs that often have one."""
    return "train_dev" in table.sizes() or has_media_or_text(table)


def suitable_pilots(study: Study) -> list[Pilot]:
    """The pilots that suit the table."""
    return [pilot for pilot in PILOTS if pilot.applies(study.table)]


def affordable_pilots(study: Study) -> tuple[list[Pilot], float]:
    """The pilots that suit the table and fit in half of the time left, and their seconds."""
    chosen, seconds = [], 0.0
    for pilot in suitable_pilots(study):
        needed = pilot.fits * study.run.seconds
        if not needed or seconds + needed < study.seconds_left() / 2:
            chosen.append(pilot)
            seconds += needed
    return chosen, seconds


def run_pilots(study: Study, pilots: list[Pilot]) -> dict[Pilot, Proposal | str | None]:
    """What each pilot proposes, or why it failed."""
    found: dict[Pilot, Proposal | str | None] = {}
    for pilot in pilots:
        try:
            found[pilot] = pilot.run(study)
        except Exception as error:  # It runs the user's model.
            found[pilot] = cause_of(error)
    return found


PILOTS = [
    Pilot("synthesize", synthesis.pilot, can_mismatch, fits=3),
    Pilot("transfer", transfer.pilot, has_media_or_text, fits=1),
    Pilot("threshold", threshold.pilot, lambda table: table.task == "binary", fits=0),
    Pilot("fix_labels", labels.pilot, lambda table: table.is_classification, fits=3),
]
