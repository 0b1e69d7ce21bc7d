"""Whether test can still be trusted: which other models have seen its rows."""

from functools import cache

import polars as pl

from errorladder._diagnosis.comparing.lineup import row_ids
from errorladder._project.fingerprints import summed_prints
from errorladder._project.job import Job
from errorladder._project.store import NO_ROWS, Run, Store

_LABELS = pl.selectors.starts_with("label")
_OUTPUTS = ~(_LABELS | pl.selectors.by_name("id", "weight", "group", require_all=False))


def other_looks(store: Store, look: Run, job: Job) -> list[Run]:
    """The earlier runs in which another model was scored on any of this run's test rows."""
    ours, prints = store.rows(look.test_rows), look.fingerprints["test"]

    @cache
    def as_streamed() -> str:
        return summed_prints(job.rows.part("test"), job.metric)["outputs"]

    def is_other(run: Run) -> bool:
        """Where the record cannot tell, it counts as another model on the same rows."""
        if (outputs := run.fingerprints["test"]["outputs"]) == prints["outputs"]:
            return False
        if run.test_rows == NO_ROWS:
            return outputs != as_streamed()
        theirs, inputs = store.rows(run.test_rows), run.fingerprints["test"]["inputs"]
        same_inputs = inputs is not None and inputs == prints["inputs"]
        return ours is None or theirs is None or _answers_differ(ours, theirs, same_inputs)

    earlier = (run for run in store.runs() if run.test_rows and run.number < look.number)
    return [*filter(is_other, earlier)]


def _answers_differ(ours: pl.DataFrame, theirs: pl.DataFrame, same_inputs: bool) -> bool:
    if "id" in ours.columns and "id" in theirs.columns:
        ours, theirs = (
            ours.join(theirs, on="id", how="semi"),
            theirs.join(ours, on="id", how="semi"),
        )
        if ours.is_empty():  # Fresh rows, unless they are the old ones under new ids.
            return same_inputs
        ours, theirs = ours.sort("id"), theirs.sort("id")
    outputs = [name for name in ours.select(_OUTPUTS).columns if name in theirs.columns]
    as_text = pl.col(outputs).cast(pl.String)
    return not (outputs and ours.select(as_text).equals(theirs.select(as_text)))


def once_dev(store: Store, look: Run, job: Job) -> int:
    """How many test rows the record shows to have been dev rows."""
    test, table = look.fingerprints["test"], job.table
    dev_sets = {run.fingerprints["dev"]["labels"]: run for run in store.runs() if run.dev_rows}
    # Ids that may restart in each set are trusted only where the labels bear them out.
    is_numbered_apart = _is_numbered_apart(job)
    if not is_numbered_apart:
        dev_sets.pop(look.fingerprints.get("dev", {}).get("labels"), None)
    kept = store.rows(look.test_rows)
    if kept is None or not table.roles.id:
        telling = "labels" if table.roles.labels else "inputs"
        prints = {run.fingerprints["dev"][telling] for run in dev_sets.values()} - {None}
        is_same = test[telling] in prints or any(
            _same_labels(kept, store.rows(run.dev_rows))
            for run in dev_sets.values()
            if run.fingerprints["dev"]["rows"] == test["rows"]
            and not _same_labels(kept, store.rows(look.dev_rows))  # Sorted sets can be alike.
        )
        return test["rows"] if is_same else 0
    unseen = kept
    for run in dev_sets.values():
        if (rows := store.rows(run.dev_rows)) is None or "id" not in rows.columns:
            continue
        if is_numbered_apart or _labels_agree(unseen, rows):
            unseen = unseen.join(rows, on="id", how="anti")
    return kept.height - unseen.height


def _is_numbered_apart(job: Job) -> bool:
    table = job.table
    can_tell = job.stream is None and table.roles.id and "dev" in table.sizes()
    return bool(can_tell) and row_ids(table).n_unique() == len(table)


def _same_labels(ours: pl.DataFrame | None, theirs: pl.DataFrame | None) -> bool:
    """Whether rows with no ids are the same ones, though only one run streamed them."""
    if ours is None or theirs is None:
        return False
    ours, theirs = (rows.select(_LABELS).cast(pl.String) for rows in (ours, theirs))
    return ours.width > 0 and ours.equals(theirs)


def _labels_agree(ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    labels = [name for name in ours.select(_LABELS).columns if name in theirs.columns]
    ours, theirs = (rows.select("id", *labels).cast(pl.String) for rows in (ours, theirs))
    shared = ours.join(theirs, on="id", how="semi")
    return shared.join(theirs, on=["id", *labels], how="anti", nulls_equal=True).is_empty()
