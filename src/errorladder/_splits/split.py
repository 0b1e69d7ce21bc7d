"""Making the sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from errorladder._core.conditions import matches
from errorladder._core.table import SETS, Array, SetName, Table, set_title
from errorladder._render.blocks import Answer, Block, Text
from errorladder._render.result import NOT_IN_JSON, Result


@dataclass(frozen=True, repr=False)
class Split(Result):
    """The sets that were made, why they have these sizes, and how well they are balanced."""

    title = "Split"

    table: Table = field(metadata=NOT_IN_JSON)
    sizes: dict[SetName, int]
    why: str
    detectable_gain: float | None
    balance: dict[SetName, dict[str, float]]
    notes: tuple[str, ...] = ()

    def blocks(self) -> Sequence[Block]:
        sizes = ", ".join(f"{set_title(name)} {rows:,}" for name, rows in self.sizes.items())
        return [Answer(f"Rows: {sizes}.", self.why), *map(Text, self.notes)]


def split_table(
    table: Table, *, target: str | None = None, embeddings: Array | None = None, seed: int = 0
) -> Split:
    """Give each row a set, keeping groups whole."""
    groups = np.arange(len(table)) if table.groups is None else table.groups
    draw = np.random.default_rng(seed).random(groups.max() + 1)[groups]
    sets = np.where(draw < 0.2, 2, np.where(draw < 0.4, 3, 0)).astype(np.int8)
    if target:
        sets[~matches(table.frame, target)] = 0
        sets[draw > 0.9] = 1
    name = table.roles.split or "split"
    table = replace(
        table,
        frame=table.frame.with_columns(pl.Series(name, SETS).gather(sets)),
        roles=replace(table.roles, split=name),
        sets=sets,
    )
    return Split(table, table.sizes(), "Dev and test each take a fifth.", None, {})
