"""Which class is taken for which, by the loss that it costs."""

from dataclasses import dataclass

import numpy as np

from errorladder._core.table import Array, Table

_MOST = 8


@dataclass(frozen=True, slots=True)
class Confusion:
    """Rows of one class that got one wrong answer, and their share of all the loss."""

    label: str
    prediction: str | None
    rows: int
    share: float


def costliest_confusions(dev: Table, losses: Array, weights: Array | None) -> tuple[Confusion, ...]:
    """The confusions that hold most of the loss."""
    if not dev.is_classification or dev.truth is None or dev.outputs.predicted is None:
        return ()
    costs = losses if weights is None else losses * weights
    wrong = np.flatnonzero((dev.truth != dev.outputs.predicted) & (costs > 0))
    answers = [*dev.classes, None]  # A missing prediction's code counts back to the last.
    pairs = dev.truth[wrong].astype(np.int64) * len(answers) + dev.outputs.predicted[wrong] % len(
        answers
    )
    cells, cell_of, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    shares = np.bincount(cell_of, costs[wrong]) / costs.sum() if len(wrong) else np.zeros(0)
    return tuple(
        Confusion(dev.classes[label], answers[answer], int(counts[at]), float(shares[at]))
        for at in np.argsort(-shares, kind="stable")[:_MOST]
        for label, answer in [divmod(cells[at], len(answers))]
    )
