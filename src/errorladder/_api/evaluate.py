"""`evaluate`: one metric with its interval."""

from typing import Any, Unpack

from errorladder._core.errors import InputError, listing
from errorladder._core.options import Data, TableOptions
from errorladder._core.table import set_title
from errorladder._diagnosis.evaluation import Evaluation, evaluation_of
from errorladder._io import load, require_dev
from errorladder._io.outputs import answered
from errorladder._io.sets import require_set
from errorladder._metrics import choose_metric, summarize


def evaluate(
    data: Data = None,
    *,
    metric: Any = "auto",
    on: str = "dev",
    where: str | None = None,
    open_test: bool = False,
    seed: int = 0,
    **options: Unpack[TableOptions],
) -> Evaluation:
    """Score one set of a predictions table, on the metric's own scale and with a 95% interval.

    Args:
        data: The predictions table.
        metric: A metric's name, a cost matrix or your own function. `auto` suits the task.
        on: The set to score.
        where: Score only the rows that meet this SQL condition.
        open_test: Allow `on="test"`. Keep it for the final model.
        seed: Fixes any resampling.
        **options: Role columns and how to read the table.
    """
    name = require_set(on)
    if name == "test" and not open_test:
        raise InputError(
            "Test stays shut, since a set that guides choices is a dev set. For the final model, "
            "use `final`, or pass open_test=True (--open-test)."
        )
    table = load(data, **options)
    chosen = choose_metric(metric, require_dev(table) if name == "dev" else table)
    part = (table.where(where) if where else table).without_columns().part(name)
    if not len(part):
        meeting = f" that meet {where!r}" if where else ""
        raise InputError(
            f"There are no {set_title(name)} rows{meeting}. The sets are {listing(table.sizes())}."
        )
    summary = summarize(chosen, part)
    if not answered(part).any():
        raise InputError(
            f"No {set_title(name)} row has a prediction. Add them, or score another set."
        )
    return evaluation_of(summary, chosen, name, table, seed)
