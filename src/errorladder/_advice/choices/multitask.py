"""Multi-task learning as an experiment: one shared network against one for each task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from errorladder._advice.choices.contest import Contest, blamed, reverse, setting, tone_of
from errorladder._core.errors import InputError, listing
from errorladder._core.estimate import Estimate, format_value
from errorladder._core.intervals import critical_value
from errorladder._core.progress import progress
from errorladder._core.table import MISSING, Outputs, Table
from errorladder._metrics import Metric, UndefinedMetric, loss_value, paired_gain
from errorladder._models.learner import as_learner
from errorladder._render.blocks import Answer, Badge, Bar, Bars, Block, Grid, Section, Text
from errorladder._render.result import NOT_IN_JSON

Verdict = Literal["gains", "loses", "unclear", "unknown"]


@dataclass(frozen=True, slots=True)
class SharedTask:
    """One task's known and positive train labels, its dev losses, and its gain from sharing.

    The verdict allows for the number of tasks, so it is stricter than the gain's interval. It is
    `unknown`, with no figures, where dev cannot score the task.
    """

    name: str
    rows: int
    positives: int
    verdict: Verdict
    alone: float | None = None
    shared: float | None = None
    gain: Estimate | None = None


@dataclass(frozen=True, repr=False)
class Multitask(Contest):
    """Whether one network for all tasks beats one for each.

    `gain` is the shared network's over all tasks, and `choice` is None where its interval holds
    zero. `model` is the shared network, fitted, and `separate` holds each task's own.
    """

    title = "Multi-task"

    choice: Literal["shared", "separate"] | None
    gain: Estimate
    tasks: list[SharedTask]
    separate: dict[str, Any] = field(default_factory=dict, metadata=NOT_IN_JSON)

    def blocks(self) -> Sequence[Block]:
        scored = [task for task in self.tasks if task.gain]
        scored.sort(key=lambda task: -task.gain.value if task.gain else 0)
        tones: Any = {"gains": "good", "loses": "bad", "unclear": "muted", "unknown": "muted"}
        bars = [
            Bar("all tasks", self.gain, tone=tone_of(self.gain), change=True),
            *(
                Bar(t.name, t.gain, tone=tones[t.verdict], note=f"{t.rows:,} rows", change=True)
                for t in scored
            ),
        ]
        rows: Any = [
            [
                task.name,
                f"{task.rows:,}",
                f"{task.positives:,}",
                *(self._figure(loss) for loss in (task.alone, task.shared)),
                self._change(task.gain),
                Badge(task.verdict, tones[task.verdict]),
            ]
            for task in self.tasks
        ]
        header = ["Task", "Known labels", "Positives", "Alone", "Shared", "Gain", "Verdict"]
        about = f"Labels are those in train. Alone and shared are dev {self.loss_title}."
        return [
            self._answer(),
            Bars(bars, self.rate, f"Fall in dev {self.loss_title} from sharing"),
            Text(
                f"With {len(self.tasks)} tasks some interval may miss zero by chance, so a verdict "
                "on one task asks for more than that.",
                "muted",
            ),
            Section("Each task", [Grid(header, rows), Text(about, "muted")], detail=True),
            self._settled(),
        ]

    def _figure(self, loss: float | None) -> str:
        return "" if loss is None else format_value(loss, rate=self.rate)

    def _answer(self) -> Answer:
        parts = [
            f"Sharing {verb} {listing(names, most=5)}."
            for verdict, verb in (("gains", "helps"), ("loses", "hurts"))
            if (names := [task.name for task in self.tasks if task.verdict == verdict])
        ]
        support = " ".join(parts) or "No single task gains or loses beyond doubt."
        gain = self._change(self.gain)
        if self.choice == "shared":
            return Answer(f"Use one shared network: it gains {gain}.", support)
        if self.choice == "separate":
            loss = self._change(reverse(self.gain))
            return Answer(f"Keep one network for each task: sharing loses {loss}.", support)
        return Answer(
            f"Dev cannot tell the two apart: sharing gains {gain}.",
            f"{support} One shared network is the cheaper to train and run."
            + self._would_tell(self.gain),
        )


def multitask_table(
    table: Table, metric: Metric, model: Any, *, repeats: int = 3, seed: int = 0
) -> Multitask:
    """Fit the network on all labels at once and on each alone, from `repeats` seeds."""
    train, dev, names = table.part("train"), table.part("dev"), table.classes
    truth = np.asarray(train.truth)
    known, positives = (truth != MISSING).sum(axis=0), (truth == 1).sum(axis=0)
    if scarce := [name for name, rows in zip(names, known, strict=True) if rows < 2]:
        raise InputError(f"Train has under two known labels for {listing(scarce)}. Leave it out.")
    runs: list[tuple[Outputs, Outputs]] = []
    with progress("Training shared and separate networks", repeats * (1 + len(names))) as advance:
        for repeat in reversed(range(repeats)):  # So the models that are kept have the user's seed.
            learner = as_learner(clone(model).set_params(random_state=seed + repeat))
            with blamed("The shared network"):
                shared = learner.fit(train)
            advance(1)
            separate = {}
            for at, name in enumerate(names):
                with blamed(f"The network for {name!r}"):
                    separate[name] = learner.fit(_one_task(train, at))
                advance(1)
            alone = _side_by_side([one.predict(dev) for one in separate.values()])
            runs.append((alone, shared.predict(dev)))
    tasks = [
        SharedTask(name, int(known[at]), int(positives[at]), *_judge(metric, dev, runs, at, seed))
        for at, name in enumerate(names)
    ]
    gain = _mean_gain([paired_gain(metric, dev, *run, seed) for run in runs], 0.95)
    return Multitask(
        choice="shared" if gain.low > 0 else "separate" if gain.high < 0 else None,
        gain=gain,
        tasks=tasks,
        **setting(
            table,
            metric,
            f"Both ways use {' '.join(repr(model).split())}. Figures are means over {repeats} "
            f"seed{'s' * (repeats > 1)}, and verdicts on single tasks allow for all {len(names)}.",
        ),
        model=shared.model,
        separate={name: one.model for name, one in separate.items()},
    )


def _one_task(table: Table, at: int) -> Table:
    """The rows where one label is known, with that label alone."""
    truth, said = np.asarray(table.truth)[:, [at]], table.outputs
    parts = (None if p is None else p[:, [at]] for p in (said.predicted, said.probabilities))
    one = replace(table, truth=truth, classes=(table.classes[at],), outputs=Outputs(*parts))
    return one.take(np.flatnonzero(truth[:, 0] != MISSING))


def _side_by_side(outputs: list[Any]) -> Outputs:
    predicted = np.hstack([one.predicted for one in outputs])
    return Outputs(predicted, np.hstack([one.probabilities for one in outputs]))


def _judge(
    metric: Metric, dev: Table, runs: list[tuple[Outputs, Outputs]], at: int, seed: int
) -> tuple[Verdict, float | None, float | None, Estimate | None]:
    bare = dev.without_columns()
    pairs = [[_one_task(bare.with_outputs(outputs), at) for outputs in run] for run in runs]
    try:
        alone, shared = np.mean([[loss_value(metric, one) for one in pair] for pair in pairs], 0)
        gain, strict = (
            _mean_gain(
                [paired_gain(metric, a, a.outputs, b.outputs, seed, level) for a, b in pairs], level
            )
            for level in (0.95, 1 - 0.05 / len(dev.classes))
        )
    except UndefinedMetric:
        return "unknown", None, None, None
    verdict: Verdict = "gains" if strict.low > 0 else "loses" if strict.high < 0 else "unclear"
    return verdict, float(alone), float(shared), gain


def _mean_gain(gains: list[Estimate], level: float) -> Estimate:
    """The mean over seeds, with a single seed's interval widened by the doubt in that mean."""
    values = np.array([gain.value for gain in gains])
    value = float(values.mean())
    doubt = critical_value(level) * values.std(ddof=len(gains) > 1) / math.sqrt(len(gains))
    below = math.hypot(value - np.mean([gain.low for gain in gains]), doubt)
    above = math.hypot(np.mean([gain.high for gain in gains]) - value, doubt)
    return Estimate(value, value - below, value + above, gains[0].n)
