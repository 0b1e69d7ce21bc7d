"""Exact ranking metrics for a stream, from sorted scores: 8 bytes a row, or 16 with weights."""

import itertools
from dataclasses import dataclass

import numpy as np

from errorladder._core.table import Array
from errorladder._metrics.ranking import Curve, Ranking, levels_of
from errorladder._metrics.tally import Facts

_BLOCK = 1_000_000  # Rows that are merged at a time.


@dataclass(frozen=True, eq=False)
class Run:
    """Ascending scores of positives or of negatives, with their weights unless all are 1."""

    positive: bool
    scores: Array
    weights: Array | None

    def between(self, low: float, high: float) -> tuple[Array, Array]:
        """The distinct scores from `low` up to but not including `high`, and their weights."""
        start, end = np.searchsorted(self.scores, np.array([low, high], self.scores.dtype))
        scores = self.scores[start:end]
        weights = np.ones(len(scores)) if self.weights is None else self.weights[start:end]
        if not len(scores):
            return scores, weights
        starts = np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1]]))
        return scores[starts], np.add.reduceat(weights, starts)


def runs_of(facts: Facts, weights: Array) -> tuple[Run, ...]:
    """Sort a binary ranking's facts, and count ties where that saves room."""
    actual, scores = (fact[:, 0] for fact in facts)
    runs = []
    for positive in (True, False):
        rows = actual == positive
        mine, own = scores[rows].astype(float), weights[rows]
        if np.all(own == 1):
            run = Run(positive, np.sort(mine), None)
        else:
            order = mine.argsort()
            run = Run(positive, mine[order], own[order])
        if 2 * np.count_nonzero(np.diff(run.scores)) < len(mine):
            run = Run(positive, *run.between(-np.inf, np.inf))
        runs.append(run)
    return tuple(runs)


def exact_value(formula: Ranking, runs: tuple[Run, ...]) -> float:
    """Walk down the scores a block at a time, carrying the weight above."""
    stride = max(_BLOCK // (4 * len(runs)), 1)
    marks = np.sort(np.concatenate([run.scores[::stride] for run in runs]))
    edges = [np.inf, *np.unique(marks[:: 4 * len(runs)])[::-1], -np.inf]
    credits, hits, alarms = [], 0.0, 0.0
    for high, low in itertools.pairwise(edges):
        scores, weights = zip(*(run.between(low, high) for run in runs), strict=True)
        actual = np.repeat([run.positive for run in runs], [*map(len, scores)])
        if len(actual):
            part = Curve.of(levels_of(np.concatenate(scores)), actual, np.concatenate(weights))
            curve = Curve(part.positives, part.negatives, part.hits + hits, part.alarms + alarms)
            credits.append(formula.credit(curve))
            hits, alarms = float(curve.hits[-1]), float(curve.alarms[-1])
    return 1 - formula.figure(credits, hits, alarms)
