"""The best of several candidates on dev, and its gain once the luck of picking it is taken out."""

from collections.abc import Sequence
from dataclasses import replace

from errorladder._core.estimate import Estimate
from errorladder._core.table import Outputs, Table
from errorladder._metrics import Metric, loss_value, paired_gain, selection_corrected


def pick_best(
    metric: Metric, dev: Table, baseline: Outputs, candidates: Sequence[Outputs], seed: int
) -> tuple[int, Estimate]:
    """The best candidate's position and its gain over the baseline.

    The luck comes off the gain and its lower bound. The upper bound stays, since the winner may
    have needed none.
    """
    best, luck = 0, 0.0
    if len(candidates) > 1:
        best, corrected = selection_corrected(metric, dev, candidates, seed=seed)
        luck = corrected.value - loss_value(metric, dev.with_outputs(candidates[best]))
    gain = paired_gain(metric, dev, baseline, candidates[best], seed=seed)
    return best, replace(gain, value=gain.value - luck, low=gain.low - luck)
