"""The `target_data` pilot: add part of dev to train, and score the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from errorladder._advice.fitting import Outcomes
from errorladder._advice.forecast import LearningCurve
from errorladder._advice.study import Proposal, Study
from errorladder._advice.subsets import folds, periods
from errorladder._advice.trials import Batch, Run, Trial
from errorladder._core.advice import Step
from errorladder._core.errors import InputError
from errorladder._core.estimate import Estimate
from errorladder._core.table import MISSING, Array, Outputs
from errorladder._metrics import paired_gain

_MOST_BOOST = 10
_LEAST_DEV_ROWS = 20


@dataclass(frozen=True, eq=False)
class Pass:
    """One cross-fit: the dev rows that each trial adds, and which trial scores each dev row."""

    added: Sequence[Array]
    scorer: Array
    rank: float


def plan_target(study: Study, target_rows: int) -> dict[Batch, Pass]:
    """Cross-fits that add as near `target_rows` rows as dev allows, plainly and upweighted."""
    train = study.trial(study.learner).rows
    boost = min(round(len(study.train) / target_rows), _MOST_BOOST)
    planned = {}
    for cross in _passes(study, target_rows):
        rows = round(np.mean([added.sum() for added in cross.added]))
        for weight, delay in [(1, 0.0), (boost, 0.7)][: 1 + (boost > 1)]:
            masks = (train | study.mask("dev", added) for added in cross.added)
            trials = tuple(Trial(study.learner, mask, weight) for mask in masks)
            words = f"Add {rows:,} dev rows to train" + f", weighted {weight}" * (weight > 1)
            fits = len(trials) * (1 + rows / len(study.train))
            planned[Batch("target_data", words, trials, cross.rank + delay, fits)] = cross
    return planned


def _passes(study: Study, target_rows: int) -> Iterator[Pass]:
    dev, rng = study.dev, study.rng("target")
    parts = int(np.clip(round(len(dev) / target_rows), 2, 30_000))
    if len(dev) < _LEAST_DEV_ROWS:
        return
    if dev.roles.time is not None:  # Only earlier rows may teach the model about later ones.
        period = periods(dev, parts)
        passes = [Pass([period == 0], np.where(period > 0, 0, MISSING), 0.2)]
    else:
        dealt = folds(dev, parts, rng)
        passes = [Pass([dealt == 0, dealt == 1], 1 - dealt % 2, 0.2)]
        if target_rows > 0.6 * len(dev):
            dealt = folds(dev, 3, rng)
            passes.append(Pass([dealt != fold for fold in range(3)], dealt, 3.0))
        else:
            dealt = folds(dev, parts, rng)
            passes.append(Pass([dealt == 0, dealt == 1], 1 - dealt % 2, 3.0))
    yield from (p for p in passes if all(0 < added.sum() < len(dev) for added in p.added))


def measured_gains(
    study: Study, planned: dict[Batch, Pass], outcomes: Outcomes
) -> Iterator[tuple[float, float, Estimate]]:
    """For each cross-fit that ran: the weight of the added rows, how many, and their gain."""
    for batch, runs in outcomes.of("target_data").items():
        cross = planned[batch]
        rows = np.flatnonzero(cross.scorer != MISSING)
        before, after = study.baseline.take(rows), _stitched(runs, cross.scorer[rows], rows)
        try:
            gain = paired_gain(study.metric, study.dev.take(rows), before, after, seed=study.seed)
        except InputError:  # The scored rows may lack a class that the metric needs.
            continue
        yield batch.trials[0].boost, float(np.mean([added.sum() for added in cross.added])), gain


def propose_target_data(
    study: Study,
    planned: dict[Batch, Pass],
    outcomes: Outcomes,
    target_rows: int,
    curve: LearningCurve | None,
) -> tuple[Proposal, float] | None:
    """The step to `target_rows` more target rows, and the weight to give them."""
    gains = list(measured_gains(study, planned, outcomes))
    if not gains:
        return None
    weight, _, gain = max(gains, key=lambda found: found[2].value)
    return Proposal(Step("target_data", "Collect", "", gain)), weight


def _stitched(runs: Sequence[Run], scorer: Array, rows: Array) -> Outputs:
    """Each row's outputs from the run that scores it."""
    parts = ([getattr(run.outputs, part.name) for run in runs] for part in fields(Outputs))
    return Outputs(*(None if part[0] is None else np.stack(part)[scorer, rows] for part in parts))
