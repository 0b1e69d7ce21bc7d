"""Checking sets, whoever made them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from errorladder._core.advice import Finding
from errorladder._core.table import Array, Table
from errorladder._render.blocks import Answer, Block, Card, Cards
from errorladder._render.result import Result


@dataclass(frozen=True, repr=False)
class Audit(Result):
    """What is wrong with a split, and which sets are alike."""

    title = "Audit"

    findings: list[Finding]
    train_like_dev: bool | None
    dev_like_test: bool | None

    def blocks(self) -> Sequence[Block]:
        cards = [Card(finding.message, finding.cure) for finding in self.findings]
        return [Answer(f"{len(cards)} findings."), Cards(cards)]


def audit_table(
    table: Table, seed: int = 0, mute: Collection[str] = (), embeddings: Array | None = None
) -> Audit:
    """Look for what flatters or spoils the held-out figures."""
    findings = []
    if table.groups is not None:
        shared = np.intersect1d(table.groups[table.rows("train")], table.groups[table.rows("dev")])
        if len(shared):
            message = f"{len(shared):,} groups have rows in both train and dev."
            findings.append(Finding("shared_groups", message, "Split by group.", leak=True))
    return Audit([finding for finding in findings if finding.code not in mute], None, None)
