"""A metric's figures from parts of a table, which add up to the figures of the whole."""

from dataclasses import dataclass, replace

import numpy as np

from errorladder._core.estimate import Estimate
from errorladder._core.table import Outputs, Table
from errorladder._metrics.comparing import gain_bounds
from errorladder._metrics.metric import Metric
from errorladder._metrics.spread import spread_of
from errorladder._metrics.tally import Tally
from errorladder._metrics.undefined import explained, facts_of


@dataclass(frozen=True, eq=False)
class Summary:
    """What a metric needs of some rows. Summaries of tables with the same classes can be added."""

    metric: Metric
    sample: Table  # One row, for the task, the classes and the set's name.
    n: int
    tally: Tally
    labels: Tally | None

    def __add__(self, other: "Summary") -> "Summary":
        labels = self.labels and other.labels and self.labels.joined(other.labels).compact()
        tally = self.tally.joined(other.tally)
        return replace(self, n=self.n + other.n, tally=tally, labels=labels)

    def estimate(self, seed: int = 0) -> Estimate:
        """The loss and its 95% interval."""
        formula, tally = self.metric.formula, self.tally
        with explained(self.metric, self.sample):
            spread = spread_of(formula.read(tally.facts, tally.weights), tally)
            low, high = formula.bounds(tally, spread, seed)
        ends = formula.loss(
            np.array([spread.value, min(low, spread.value), max(high, spread.value)])
        )
        return Estimate(float(ends[0]), float(ends[1]), float(ends[2]), self.n)

    def constant_loss(self) -> float | None:
        """The loss of the best constant guess."""
        if self.labels is None:
            return None
        return self.metric.formula.constant(self.labels.facts[0], self.labels.weights, self.sample)


def summarize(metric: Metric, table: Table) -> Summary:
    """Summarize a table, or one chunk of it."""
    tally = Tally.of(facts_of(metric, table), table.weights, table.groups)
    labels = None if table.truth is None else Tally.of((table.truth,), table.weights, None)
    return Summary(metric, table, len(table), tally, labels)


@dataclass(frozen=True, eq=False)
class GainSummary:
    """What a paired gain needs of some rows."""

    metric: Metric
    sample: Table
    n: int
    tally: Tally

    def estimate(self, seed: int = 0, level: float = 0.95) -> Estimate:
        """The fall in loss and its interval."""
        with explained(self.metric, self.sample):
            return Estimate(*gain_bounds(self.metric.formula, self.tally, seed, level), self.n)


def summarize_gain(metric: Metric, table: Table, before: Outputs, after: Outputs) -> GainSummary:
    """Summarize two models' outputs on a table, or on one chunk of it."""
    old, new = (facts_of(metric, table.with_outputs(outputs)) for outputs in (before, after))
    return GainSummary(metric, table, len(table), Tally.of(old + new, table.weights, table.groups))
