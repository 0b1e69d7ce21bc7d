"""The ladder: rungs, the gaps between them, and what the method says to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from errorladder._core.advice import Step
from errorladder._core.estimate import Estimate
from errorladder._diagnosis import ladder_chart, ladder_words
from errorladder._diagnosis.floor import Floor
from errorladder._diagnosis.gaps import Combined, Gap, GapName, by_size, read_gaps
from errorladder._diagnosis.steps import method_steps, step_cards
from errorladder._metrics import Metric
from errorladder._render.blocks import Answer, Block, Section, Text
from errorladder._render.result import Result


@dataclass(frozen=True, repr=False, kw_only=True)
class Ladder(Result):
    """Where the loss comes from. Every figure is a loss: F1 stands as 1 - F1.

    `focus` is the largest gap that is present. `baseline` is the loss of the best constant guess,
    and a gap counts only above `tolerance`. `dev_harder` is the target's floor less the training
    distribution's, which is kept out of the mismatch.
    """

    title = "Ladder"

    answer: str = ""
    metric: str
    loss_title: str
    rate: bool
    floor: Estimate | None
    target_floor: Estimate | None
    floor_source: str | None
    floor_beaten: bool
    dev_harder: Estimate | None
    trained_on_target: Estimate | None = None
    rungs: dict[str, Estimate]
    gaps: dict[GapName, Gap]
    combined: tuple[Combined, ...]
    focus: GapName | None
    tolerance: float
    baseline: float | None
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def needs_train_dev(self) -> bool:
        """Whether train and dev differ, with no set between them."""
        return any(joined.names == ("variance", "data_mismatch") for joined in self.combined)

    @property
    def no_better_than_guessing(self) -> bool:
        """Whether dev's loss fails to fall below that of a constant guess."""
        dev = self.rungs.get("dev")
        return dev is not None and bool(self.baseline) and dev.value >= (self.baseline or 0)

    def blocks(self) -> Sequence[Block]:
        return [
            Answer(self.answer, ladder_words.support(self)),
            ladder_chart.waterfall(self),
            Section("What to do next", [step_cards(self.steps, rate=self.rate)]),
            *(Text(note, "muted") for note in self.notes),
            ladder_chart.details(self),
        ]


def build_ladder(
    rungs: Mapping[str, Estimate],
    metric: Metric,
    tolerance: float,
    *,
    floor: Floor | None = None,
    baseline: float | None = None,
    train_like_dev: bool | None = None,
    dev_like_test: bool | None = None,
) -> Ladder:
    """Read these rungs, which come in ladder order."""
    floors = {"floor": floor.train, "target_floor": floor.target} if floor else {}
    reading = read_gaps(
        rungs,
        tolerance,
        floor=floors.get("floor"),
        target_floor=floors.get("target_floor"),
        train_like_dev=train_like_dev,
        dev_like_test=dev_like_test,
    )
    ladder = Ladder(
        metric=metric.name,
        loss_title=metric.loss_title,
        rate=metric.is_rate,
        floor=floors.get("floor"),
        target_floor=floors.get("target_floor"),
        floor_source=floor.source if floor else None,
        floor_beaten=reading.floor_beaten,
        dev_harder=reading.dev_harder,
        rungs=dict(rungs),
        gaps=reading.gaps,
        combined=reading.combined,
        focus=next(iter(by_size(reading.gaps, "present")), None),
        tolerance=tolerance,
        baseline=baseline,
    )
    return replace(
        ladder,
        answer=ladder_words.answer(ladder),
        steps=tuple(method_steps(ladder)),
        notes=tuple(ladder_words.notes(ladder, dev_like_test=dev_like_test)),
    )
