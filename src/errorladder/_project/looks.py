"""Whether test can still be trusted: which other models have seen its rows."""

from typing import Any

import polars as pl

from errorladder._core.table import Table
from errorladder._diagnosis.comparing.lineup import row_ids
from errorladder._project.store import Run, Store

_NOT_OUTPUTS = ("id", "label", "weight", "group")


def other_looks(store: Store, look: Run) -> list[Run]:
    """The earlier runs in which another model was scored on any of this run's test rows."""
    ours = store.rows(look.test_rows)
    earlier = (run for run in store.runs() if run.test_rows and run.number < look.number)
    return [run for run in earlier if _is_other_model(store, look, ours, run)]


def _is_other_model(store: Store, look: Run, ours: pl.DataFrame | None, run: Run) -> bool:
    """Where the record cannot tell, it counts as another model on the same rows."""
    prints = look.fingerprints["test"], run.fingerprints["test"]
    if prints[0]["outputs"] == prints[1]["outputs"]:
        return False
    theirs = store.rows(run.test_rows)
    if ours is None or theirs is None:
        return True
    if "id" in ours.columns and "id" in theirs.columns:
        ours, theirs = (
            ours.join(theirs, on="id", how="semi"),
            theirs.join(ours, on="id", how="semi"),
        )
        if ours.is_empty():  # Fresh rows, unless they are the old ones under new ids.
            return prints[0]["inputs"] is not None and prints[0]["inputs"] == prints[1]["inputs"]
        ours, theirs = ours.sort("id"), theirs.sort("id")
    outputs = [c for c in ours.columns if c in theirs.columns and c not in _NOT_OUTPUTS]
    as_text = pl.col(outputs).cast(pl.String)
    return not (outputs and ours.select(as_text).equals(theirs.select(as_text)))


def once_dev(store: Store, look: Run, table: Table) -> int:
    """How many test rows were dev rows in a recorded run."""
    test = look.fingerprints["test"]
    dev_sets = {run.fingerprints["dev"]["labels"]: run for run in store.runs() if run.dev_rows}
    # Ids that may restart in each set are trusted only where the labels bear them out.
    is_numbered_apart = (
        "dev" in table.sizes() and table.roles.id and row_ids(table).is_unique().all()
    )
    if not is_numbered_apart:
        dev_sets.pop(look.fingerprints.get("dev", {}).get("labels"), None)
    unseen = store.rows(look.test_rows)
    if unseen is None or not table.roles.id:
        return test["rows"] if any(_is_same(run, test, table) for run in dev_sets.values()) else 0
    for run in dev_sets.values():
        if (rows := store.rows(run.dev_rows)) is None or "id" not in rows.columns:
            continue
        if is_numbered_apart or _labels_agree(unseen, rows):
            unseen = unseen.join(rows, on="id", how="anti")
    return test["rows"] - unseen.height


def _is_same(run: Run, test: dict[str, Any], table: Table) -> bool:
    """Whether the run's dev rows are the test rows. With no label, their inputs must show it."""
    telling = "labels" if table.roles.labels else "inputs"
    return test[telling] is not None and run.fingerprints["dev"][telling] == test[telling]


def _labels_agree(ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    labels = [name for name in ours.columns if name.startswith("label") and name in theirs.columns]
    ours, theirs = (rows.select("id", *labels).cast(pl.String) for rows in (ours, theirs))
    shared = ours.join(theirs, on="id", how="semi")
    return shared.join(theirs, on=["id", *labels], how="anti", nulls_equal=True).is_empty()
