"""The `threshold` pilot: decide at another probability. It needs no fit."""

from dataclasses import replace

import numpy as np

from errorladder._advice.pilots.picking import pick_best
from errorladder._advice.study import Proposal, Study
from errorladder._core.advice import Step
from errorladder._core.table import Array, Outputs, Table
from errorladder._models.learner import Learner
from errorladder._models.thresholded import Thresholded

_SHARES = 1 / (1 + np.exp(-np.linspace(-6, 6, 49)))  # Finer at the ends, for a rare class.


def pilot(study: Study) -> Proposal | None:
    """The best of about 50 thresholds, for a metric that depends on one."""
    dev, before = study.dev, study.baseline
    scores = positive_scores(dev, before)
    if not study.metric.uses_threshold or scores is None or before.predicted is None:
        return None
    cuts = {cut for share in _SHARES if (cut := cut_at(scores, share)) is not None}
    tried = {cut: decided(dev, before, cut) for cut in sorted(cuts)}
    tried = {cut: made for cut, made in tried.items() if np.any(made.predicted != before.predicted)}
    if not tried:
        return None
    best, gain = pick_best(study.metric, dev, before, [*tried.values()], study.seed)
    cut, after = [*tried.items()][best]
    learner = thresholded(study.learner, dev, cut)
    kind = "score" if before.probabilities is None else "probability"
    then, now = (np.mean(outputs.predicted == dev.positive) for outputs in (before, after))
    step = Step(
        "threshold",
        f"Predict {learner.model.positive!r} when its {kind} is at least {cut:g}",
        f"It flags {now:.1%} of dev, not {then:.1%}. {len(tried)} thresholds were tried.",
        gain,
        learner.model,
    )
    return Proposal(step, learner)


def positive_scores(table: Table, outputs: Outputs) -> Array | None:
    """What ranks the rows for the positive class."""
    if outputs.probabilities is None:
        return outputs.score
    return outputs.probabilities[:, table.positive]


def decided(table: Table, outputs: Outputs, cut: float) -> Outputs:
    """The outputs, with the positive class predicted from this score up."""
    scores = positive_scores(table, outputs)
    assert scores is not None
    assert table.positive is not None
    return replace(outputs, predicted=np.where(scores >= cut, table.positive, 1 - table.positive))


def thresholded(learner: Learner, table: Table, cut: float) -> Learner:
    """The learner, deciding at this threshold in place of any earlier one."""
    model = learner.model.estimator if isinstance(learner.model, Thresholded) else learner.model
    return learner.with_model(Thresholded(model, cut, table.classes[table.positive or 0]))


def cut_at(scores: Array, share: float) -> float | None:
    """A short number between the score at this quantile and the next one up."""
    below = np.nanquantile(scores, share, method="lower")
    higher = scores[scores > below]
    if not len(higher):
        return None
    middle = float(below + higher.min()) / 2
    short = (float(f"{middle:.{digits}g}") for digits in range(2, 17))
    return next((cut for cut in short if below < cut <= higher.min()), middle)
