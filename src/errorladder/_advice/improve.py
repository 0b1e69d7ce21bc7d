"""The basic recipe: try the remedies, apply the best that is sure, and repeat."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from errorladder._advice.advise import read_advice
from errorladder._advice.budget import Budget
from errorladder._advice.changes import Candidate, best_change, plan_changes, read_candidates
from errorladder._advice.curve import plan_curve
from errorladder._advice.fitting import fit_alone, fit_baseline, run_batches
from errorladder._advice.improvement import Improvement, Stop
from errorladder._advice.pilots import Pilot, affordable_pilots, run_pilots
from errorladder._advice.settings import Settings
from errorladder._advice.study import Proposal, Study
from errorladder._advice.target import plan_target
from errorladder._advice.threshold import cut_at, decided, positive_scores, thresholded
from errorladder._advice.trials import Run
from errorladder._core.advice import Step
from errorladder._core.estimate import Estimate
from errorladder._core.table import Table
from errorladder._metrics import Metric, estimate_loss, loss_value, paired_gain
from errorladder._models.thresholded import Thresholded

_MOST_ROUNDS = 6
_ROUND_SHARE = 0.6  # Of the time left, what one round may take.
_USERS_OWN = ("fix_labels",)  # Whether a label is wrong is for the user to say.
_USERS_PILOTS_FITS = 8  # About what the learning curve and the target rows cost.


def improve_table(
    model: Any, table: Table, metric: Metric, settings: Settings, executor: Executor | None = None
) -> Improvement:
    """Improve the model on the table's sets below test, and fit the result on train."""
    study = Study.of(model, table, metric, settings, executor)
    whole = study.budget
    study.run = fit_baseline(study)
    first = study.baseline
    before = estimate_loss(metric, study.dev.with_outputs(first), study.seed)
    trail: list[Step] = []
    failures: list[str] = []
    piloted: dict[Pilot, Proposal | str | None] = {}
    stopped: Stop = "rounds"
    luck, switched = 0.0, False
    for _ in range(_MOST_ROUNDS):
        study.budget = _share_of(whole, study.run, _ROUND_SHARE, kept=_USERS_PILOTS_FITS / 2)
        options, cut_short = _try_changes(study, piloted, failures, other_families=not switched)
        sure = [pair for pair in options if (gain := pair[0].step.gain) and gain.low > 0]
        if not sure:
            stopped = "budget" if cut_short and settings.budget else "no_sure_gain"
            break
        proposal, run = max(sure, key=lambda pair: _gain(pair[0].step))
        assert proposal.learner is not None
        previous = _dev_loss(study)
        study.learner = proposal.learner
        study.run = run or fit_baseline(study)
        luck += max(0.0, previous - _dev_loss(study) - _gain(proposal.step)) if run else 0.0
        trail.append(proposal.step)
        if proposal.step.action.startswith("Switch"):
            switched, study.knobs = True, None

    run, fitted = fit_alone(study)
    study.run = run
    after = estimate_loss(metric, study.dev.with_outputs(study.baseline), study.seed)
    gain = paired_gain(metric, study.dev, first, study.baseline, seed=study.seed)
    study.budget = _share_of(whole, run, 1.0, kept=0)
    return Improvement(
        model=fitted.model,
        trail=trail,
        steps=_users_steps(study, settings, piloted),
        before=before,
        loss=replace(after, value=after.value + luck, high=after.high + luck),
        gain=replace(gain, value=gain.value - luck, low=gain.low - luck)
        if trail
        else Estimate.exact(0),
        stopped=stopped,
        metric=metric.name,
        loss_title=metric.loss_title,
        rate=metric.is_rate,
        failures=list(dict.fromkeys(failures)),
        caveat=study.caveat,
        notes=tuple(filter(None, (*table.notes, metric.reason))),
        sources=table.sources,
        fitted=fitted,
    )


def _share_of(whole: Budget, run: Run, share: float, *, kept: float) -> Budget:
    """A share of the user's time, less `kept` fits. With no limit, the default allowance."""
    if math.isfinite(whole.limit):
        return Budget(share * (whole.limit - whole.elapsed() - kept * run.seconds))
    budget = Budget()
    budget.allow_default(run)
    return budget


def _try_changes(
    study: Study,
    piloted: dict[Pilot, Proposal | str | None],
    failures: list[str],
    *,
    other_families: bool,
) -> tuple[list[tuple[Proposal, Run | None]], bool]:
    """The changes that need no user, each with its run if known, and whether time ran short."""
    pilots, _ = affordable_pilots(study)
    pilots = [p for p in pilots if p.remedy not in _USERS_OWN and not (p.fits and p in piloted)]
    reserve = sum(pilot.fits for pilot in pilots) * study.run.seconds
    model = study.learner.model
    has_threshold = isinstance(model, Thresholded)
    bare = (
        replace(study, learner=study.learner.with_model(model.estimator))
        if has_threshold
        else study
    )
    batches = list(plan_changes(bare, other_families=other_families))
    outcomes = run_batches(bare, batches, reserve)
    candidates = read_candidates(bare, outcomes)
    if has_threshold:
        candidates = list(_flagging_as_many(study, candidates))
    found = run_pilots(study, pilots)
    piloted |= found
    failures += [f"{batch.words}: {error}" for batch, error in outcomes.failures.items()]
    failures += [
        f"{pilot.remedy}: {error}" for pilot, error in found.items() if isinstance(error, str)
    ]
    options: list[tuple[Proposal, Run | None]] = [
        (proposal, None)
        for proposal in found.values()
        if isinstance(proposal, Proposal) and proposal.learner
    ]
    if candidates:
        winner, proposal = best_change(study, candidates)
        options.append((proposal, winner.run if winner.fitted_share == 1 else None))
    return options, len(outcomes.runs) + len(outcomes.failures) < len(batches)


def _flagging_as_many(study: Study, candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    """Each candidate at the threshold that flags as much of dev as the present model does."""
    passed = float(np.mean(study.baseline.predicted != study.dev.positive))
    for candidate in candidates:
        scores = positive_scores(study.dev, study.on_dev(candidate.run))
        if scores is not None and (cut := cut_at(scores, passed)) is not None:
            run = replace(candidate.run, outputs=decided(study.dev, candidate.run.outputs, cut))
            learner = thresholded(candidate.learner, study.dev, cut)
            words = f"{candidate.words}, at a threshold of {cut:g}"
            yield replace(candidate, learner=learner, run=run, words=words)


def _users_steps(
    study: Study, settings: Settings, piloted: dict[Pilot, Proposal | str | None]
) -> list[Step]:
    """What only the user can do for the final model, measured as far as time allows."""
    crossfits = plan_target(study, settings.target_rows)
    batches = [batch for batch in (*plan_curve(study), *crossfits) if batch.rank < 3]
    manual: dict[Pilot, Proposal | str | None] = {
        p: f for p, f in piloted.items() if isinstance(f, Proposal) and not f.learner
    }
    outcomes = run_batches(study, batches)
    manual |= run_pilots(study, [p for p in affordable_pilots(study)[0] if p.remedy in _USERS_OWN])
    return read_advice(study, settings, batches, crossfits, outcomes, manual).steps


def _dev_loss(study: Study) -> float:
    return loss_value(study.metric, study.dev.with_outputs(study.baseline))


def _gain(step: Step) -> float:
    return step.gain.value if step.gain else 0.0
