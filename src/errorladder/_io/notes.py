"""Saying what was settled on the way in."""

import numpy as np

from errorladder._core.errors import listing
from errorladder._core.table import SETS, Table, set_title
from errorladder._io.outputs import answered, probable_class
from errorladder._io.sets import DEV


def task_notes(table: Table) -> list[str]:
    """The task, and how the outputs were taken."""
    roles, label = table.roles, listing(table.roles.labels)
    if table.positive is None:
        return {
            "multiclass": [
                f"The task is classification of {label} into {len(table.classes):,} classes."
            ],
            "regression": [f"The task is regression on {label}."],
            "multilabel": [f"The task has several labels: {label}."],
            "transcript": [f"The task is transcription, against {label}."],
            "loss": [f"Each row's result is its {roles.loss!r}."],
        }.get(table.task, [])
    notes = [
        f"The task is binary, on {label}, with {table.classes[table.positive]!r} as the positive "
        "class."
    ]
    if table.outputs.probabilities is not None and not roles.probabilities:
        notes.append(
            f"Read {roles.predictions[0]!r} as the probability of {probable_class(table)!r}."
        )
    return notes


def answer_notes(table: Table) -> list[str]:
    """How many rows of each set below test have no prediction."""
    if table.outputs.predicted is None or (has_answer := answered(table)).all():
        return []
    sizes = table.sizes()
    notes = []
    for code, name in enumerate(SETS[: DEV + 1]):
        count = np.count_nonzero(~has_answer & (table.sets == code))
        if count == sizes.get(name):
            notes.append(f"No {set_title(name)} row has a prediction.")
        elif count:
            lack = (
                "no prediction, or one that is no class"
                if table.is_classification
                else "no prediction"
            )
            notes.append(
                f"{count:,} of {sizes[name]:,} {set_title(name)} rows have {lack}. They count as "
                "wrong."
            )
    return notes
