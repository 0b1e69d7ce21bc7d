"""Whether test can still be trusted: which other models have seen its rows."""

import polars as pl

from errorladder._core.table import Table
from errorladder._diagnosis.compare_rows import row_ids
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


def once_dev(store: Store, table: Table) -> int:
    """How many test rows were dev rows in a recorded run, where ids can tell."""
    if not table.roles.id or row_ids(table).is_duplicated().any():  # Ids restart in each set.
        return 0
    unseen = row_ids(table.part("test")).cast(pl.String).to_frame()
    total = unseen.height
    dev_sets = {run.fingerprints["dev"]["labels"]: run for run in store.runs() if run.dev_rows}
    for run in dev_sets.values():
        if (rows := store.rows(run.dev_rows)) is not None and "id" in rows.columns:
            unseen = unseen.join(rows, on="id", how="anti")
    return total - unseen.height
