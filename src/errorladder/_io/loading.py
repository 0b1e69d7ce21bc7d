"""From the user's data and options to one validated table."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from errorladder._core.errors import InputError, listing, not_found
from errorladder._core.options import Data, TableOptions
from errorladder._core.table import MISSING, SETS, Array, Table, set_title
from errorladder._io.dates import as_dates
from errorladder._io.inputs import with_inputs
from errorladder._io.outputs import Coded, answered, is_known, outputs_from
from errorladder._io.probabilities import columns_by_class
from errorladder._io.roles import (
    as_numbers,
    read_groups,
    read_weights,
    require_columns,
    settle_roles,
)
from errorladder._io.sets import DEV, read_sets, with_test_as_dev
from errorladder._io.sources import Gathered, gather
from errorladder._io.truth import with_truth


def load(
    data: Data = None, *, keep_unlabelled: bool = False, **options: Unpack[TableOptions]
) -> Table:
    """Read the data and settle its roles, task, classes and inputs. A Table passes through.

    Rows with no label, or in no set, are left out and counted in the notes. `keep_unlabelled`
    keeps every row, in order, with MISSING for the set that a row lacks.
    """
    for name in options.keys() - TableOptions.__annotations__.keys():
        raise not_found("option", name, TableOptions.__annotations__)
    if isinstance(data, Table):
        return data
    table = _with_sets(_gathered(data, options), options)
    sealed = _sealed_rows(table.sets) if table.roles.split else None
    table, coded = with_truth(table, options.get("task"), options.get("positive"), sealed)
    table = _with_outputs(table, coded)
    table = _with_weights_groups_and_time(table, options.get("weight"))
    table = with_inputs(table, _input_names(table, options), sealed)
    if not keep_unlabelled:
        table = _without_unusable_rows(table)
    return replace(table, notes=(*_task_notes(table), *table.notes, *_missing_answer_notes(table)))


def _gathered(data: Data, options: TableOptions) -> Gathered:
    by_set = {name: source for name in SETS if (source := options.get(name)) is not None}
    if data is None and not by_set:
        raise InputError(
            "There is no data. Give a table, or a source for each set with train=, dev= and so on."
        )
    if data is not None and by_set:
        raise InputError(
            f"Give either one table or a source for each set, not a table and {listing(by_set)}. "
            "If the table holds the train rows, pass it as train."
        )
    return gather(by_set or data, options.get("columns"))


def _with_sets(gathered: Gathered, options: TableOptions) -> Table:
    frame, notes = gathered.frame, gathered.notes
    if not frame.height:
        raise InputError(
            f"{listing(gathered.sources) or 'The table'} has no rows. Give one row for each example."
        )
    roles = settle_roles(frame.columns, options)
    sets = read_sets(frame[roles.split]) if roles.split else np.full(frame.height, DEV, np.int32)
    if options.get("test_as_dev") and roles.split:
        sets = with_test_as_dev(sets)
        notes.append("Test is treated as dev, so no set is left for an honest final figure.")
    return Table(
        frame,
        roles,
        "unlabelled",
        {},
        sets,
        notes=tuple(notes),
        origin=gathered.origin,
        sources=tuple(gathered.sources),
        folder=gathered.folder,
    )


def _sealed_rows(sets: Array) -> Array | None:
    """The rows that settle things, or None for all of them."""
    rows = np.flatnonzero(sets <= DEV)
    return rows if 0 < len(rows) < len(sets) else None


def _with_outputs(table: Table, coded: Coded | None) -> Table:
    frame, roles = table.frame, table.roles
    several = table.task == "multilabel"
    found = columns_by_class(frame.columns if several else roles.probabilities, table.classes)
    by_class = {name: found[name] for name in table.classes if name in found}
    outputs = outputs_from(
        table, [c for c in roles.predictions if several or c != roles.score], by_class, coded
    )
    if roles.score:
        outputs = replace(outputs, score=as_numbers(frame[roles.score], "score"))
    if roles.loss:
        outputs = replace(outputs, loss=as_numbers(frame[roles.loss], "loss"))
    return replace(
        table, outputs=outputs, roles=replace(roles, probabilities=tuple(by_class.values()))
    )


def _with_weights_groups_and_time(table: Table, weight: str | None) -> Table:
    frame, roles = table.frame, table.roles
    if roles.time and not (
        (time := frame[roles.time]).dtype.is_numeric() or time.dtype.is_temporal()
    ):
        frame = frame.with_columns(as_dates(time.cast(pl.String)))
    return replace(
        table,
        frame=frame,
        weights=None if weight is None else read_weights(frame, weight),
        groups=read_groups(frame[roles.group]) if roles.group else None,
    )


def _input_names(table: Table, options: TableOptions) -> list[str]:
    roles, columns = table.roles, table.frame.columns
    taken = {
        *roles.labels,
        *roles.predictions,
        *roles.probabilities,
        *(roles.split, roles.id, roles.weight, roles.group, roles.time, roles.score, roles.loss),
        *require_columns(options.get("ignore"), columns),
    }
    # Another model's outputs, and sets made earlier, are no more inputs than the present ones.
    others = tuple(f"{name}_p_" for name in roles.predictions)
    return [
        name
        for name in columns
        if name not in taken
        and name.lower() not in ("prediction", "split")
        and not name.startswith(others)
    ]


def _without_unusable_rows(table: Table) -> Table:
    values = table.outputs.loss if table.task == "loss" else table.truth
    lacks = "loss" if table.task == "loss" else "label"
    usable = {"are in no set": table.sets != MISSING} if table.roles.split else {}
    if values is not None:
        usable[f"have no {lacks}"] = is_known(values)
    notes = [
        f"Left out {len(table) - np.count_nonzero(rows):,} of {len(table):,} rows, which {reason}."
        for reason, rows in usable.items()
        if not rows.all()
    ]
    if not notes:
        return table
    kept = np.flatnonzero(np.logical_and.reduce(list(usable.values())))
    if not len(kept):
        raise InputError(f"No row can be used. {' '.join(notes)}")
    return replace(table.take(kept), notes=(*table.notes, *notes))


def _task_notes(table: Table) -> list[str]:
    label = listing(table.roles.labels)
    if table.positive is not None:
        return [
            f"The task is binary, on {label}, with {table.classes[table.positive]!r} as the positive class."
        ]
    return {
        "multiclass": [
            f"The task is classification of {label} into {len(table.classes):,} classes."
        ],
        "regression": [f"The task is regression on {label}."],
        "multilabel": [f"The task has several labels: {label}."],
        "transcript": [f"The task is transcription, against {label}."],
        "loss": [f"Each row's result is its {table.roles.loss!r}, where lower is better."],
    }.get(table.task, [])


def _missing_answer_notes(table: Table) -> list[str]:
    if table.outputs.predicted is None or (has_answer := answered(table)).all():
        return []
    sizes = table.sizes()
    notes = []
    for code, name in enumerate(SETS[: DEV + 1]):
        count = np.count_nonzero(~has_answer & (table.sets == code))
        if count == sizes.get(name):
            notes.append(f"No {set_title(name)} row has a prediction.")
        elif count:
            notes.append(
                f"{count:,} of {sizes[name]:,} {set_title(name)} rows have no usable prediction, which counts as wrong."
            )
    return notes
