"""From the user's data and options to one validated table."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from errorladder._core.classes import Coded
from errorladder._core.errors import InputError, listing, not_found
from errorladder._core.options import Data, TableOptions
from errorladder._core.provenance import PROVENANCE
from errorladder._core.table import MISSING, SETS, Array, Table
from errorladder._io.dates import as_dates
from errorladder._io.frames import origin_of
from errorladder._io.inputs import with_inputs
from errorladder._io.notes import answer_notes, task_notes
from errorladder._io.outputs import columns_for, is_known, outputs_from
from errorladder._io.probabilities import prefix_for
from errorladder._io.roles import (
    as_numbers,
    free_columns,
    is_plain,
    loosely,
    read_groups,
    read_weights,
    require_columns,
    settle_roles,
)
from errorladder._io.sets import DEV, read_sets, with_test_as_dev
from errorladder._io.sheet import Sheet
from errorladder._io.sources import gather
from errorladder._io.task import named_task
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
    sheet = _gathered(data, options)
    table = _with_sets(sheet, options)
    _refuse_doubts(sheet, table, options)
    sealed = _sealed_rows(table.sets) if table.roles.split else None
    table, coded = with_truth(table, options, sealed)
    table = _with_outputs(table, options, coded)
    table = _with_weights_groups_and_time(table, options.get("weight"))
    table = with_inputs(table, _input_names(table, options, sheet.added), sealed)
    if not keep_unlabelled:
        table = _without_unusable_rows(table)
    return replace(table, notes=(*task_notes(table), *table.notes, *answer_notes(table)))


def _gathered(data: Data, options: TableOptions) -> Sheet:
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
    if by_set and options.get("split") not in (None, "split"):
        raise InputError("Each set has its own source, so no column names the sets. Drop split=.")
    if origin_of(data) == "pandas":  # An index is a column once a role names it.
        named = [value for value in options.values() if isinstance(value, str)]
        levels = [name for name in data.index.names if name in named and name not in data.columns]
        data = data.reset_index(levels) if levels else data
    return gather(by_set or data, options.get("columns"))


def _with_sets(gathered: Sheet, options: TableOptions) -> Table:
    frame, notes = gathered.frame, gathered.notes
    if not frame.height:
        raise InputError(
            f"{listing(gathered.sources) or 'The table'} has no rows. Give one row for each "
            "example."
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


def _refuse_doubts(sheet: Sheet, table: Table, options: TableOptions) -> None:
    """Raise for a column that could not be typed, unless its type does not matter."""
    roles = table.roles
    exempt = {roles.id, roles.group, *require_columns(options.get("ignore"), table.frame.columns)}
    if named_task(options.get("task")) not in (None, "regression"):
        exempt |= {*roles.labels, *roles.predictions}
    for name, doubt in sheet.doubts.items():
        if name in exempt:
            continue
        is_input = name in free_columns(table, options)
        raise InputError(
            f"{doubt} Or leave the column out with ignore=[{name!r}]." if is_input else doubt
        )


def _sealed_rows(sets: Array) -> Array | None:
    """The rows that settle things, or None for all of them."""
    rows = np.flatnonzero(sets <= DEV)
    return rows if 0 < len(rows) < len(sets) else None


def _with_outputs(table: Table, options: TableOptions, coded: Coded | None) -> Table:
    frame, roles = table.frame, table.roles
    if table.task == "multilabel":
        by_class = columns_for(table, free_columns(table, options), "p_")
    else:
        own = prefix_for(next(iter(roles.predictions), None))
        by_class = columns_for(table, roles.probabilities, own) or columns_for(
            table, roles.probabilities, "p_"
        )
    outputs = outputs_from(
        table, [name for name in roles.predictions if name != roles.score], by_class, coded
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
        if not is_plain(time):
            raise InputError(f"The time column {time.name!r} must hold dates or numbers.")
        frame = frame.with_columns(as_dates(time.cast(pl.String)))
    return replace(
        table,
        frame=frame,
        weights=None if weight is None else read_weights(frame, weight),
        groups=read_groups(frame[roles.group]) if roles.group else None,
    )


def _input_names(table: Table, options: TableOptions, added: set[str]) -> list[str]:
    # Another model's outputs, and sets made earlier, are no more inputs than the present ones.
    others = tuple(f"{name}_p_" for name in table.roles.predictions)
    return [
        name
        for name in free_columns(table, options)
        if name not in (*added, *PROVENANCE)
        and loosely(name) not in ("prediction", "split")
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
