"""What was tried: the trend on dev, and how much of the best score is luck."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from errorladder._core.advice import Step
from errorladder._core.errors import InputError
from errorladder._core.estimate import Estimate, format_change, format_estimate
from errorladder._core.intervals import difference
from errorladder._core.table import Outputs, Table
from errorladder._diagnosis.comparing.lineup import line_up
from errorladder._diagnosis.steps import step_cards
from errorladder._metrics import (
    choose_metric,
    loss_value,
    paired_gain,
    selection_corrected,
)
from errorladder._project.runs import stored_table
from errorladder._project.store import NO_ROWS, Run, Store
from errorladder._render.blocks import Answer, Badge, Block, Curve, Curves, Grid, Section, Text
from errorladder._render.result import Result

_SHOWN_RUNS = 15
_ENDS = ("value", "low", "high")
_SCORE = re.compile(r"score\((.+)\)")


@dataclass(frozen=True, slots=True)
class Entry:
    """One run. `gain` is paired with the last run on the same dev set and metric.

    `moved` is the gap that changed most, if by more than chance, and `moved_by` its change.
    """

    number: int
    time: str
    command: str
    name: str
    loss_title: str
    rate: bool
    dev: Estimate | None
    opened_test: bool
    comparable: bool
    gain: Estimate | None = None
    moved: str | None = None
    moved_by: float | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class History(Result):
    """The record, oldest first. All figures are losses.

    `best`, `corrected` and `inflation` cover the `models` that were tried on the latest dev set
    under the latest metric. `inflation` is how much better the best looks than it should.
    """

    title = "History"

    runs: tuple[Entry, ...] = ()
    best: Entry | None = None
    models: int = 0
    corrected: Estimate | None = None
    inflation: float | None = None
    tolerance: float | None = None
    needs_fresh_dev: bool = False
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()

    def blocks(self) -> Sequence[Block]:
        blocks: list[Block] = [self._answer()]
        trend = [entry for entry in self.runs if entry.comparable and entry.dev]
        if self.runs:
            blocks.append(_grid(self.runs[-_SHOWN_RUNS:]))
        if self.steps and self.best:
            blocks.append(Section("What to do next", [step_cards(self.steps, rate=self.best.rate)]))
        if len(trend) > 1:
            curve = Curve("dev", [e.number for e in trend], [e.dev for e in trend if e.dev])
            chart = Curves([curve], "run", trend[0].loss_title, trend[0].rate, log_x=False)
            blocks.append(Section("The trend", [chart], detail=True))
        if earlier := self.runs[:-_SHOWN_RUNS]:
            blocks.append(Section("Earlier runs", [_grid(earlier)], detail=True))
        return [*blocks, *(Text(note, "muted") for note in self.notes)]

    def _answer(self) -> Answer:
        if not (best := self.best) or not best.dev:
            cure = "Pass project= (or --project) to diagnose, run, evaluate or compare."
            return Answer("No run on dev has been recorded.", cure)
        loss = format_estimate(best.dev, rate=best.rate)
        run = f"run {best.number} ({best.name})" if best.name else f"run {best.number}"
        answer = f"The best so far is {run}, whose dev {best.loss_title} is {loss}."
        if self.corrected is None or not self.inflation or self.inflation < 1e-3 * best.dev.value:
            return Answer(answer)
        return Answer(
            answer,
            f"Being the best of {self.models} flatters it by "
            f"{format_change(self.inflation, rate=best.rate)}: on fresh rows, expect "
            f"{format_estimate(self.corrected, rate=best.rate)}.",
        )


def _grid(entries: Sequence[Entry]) -> Grid:
    def gain(entry: Entry) -> Badge | str:
        if (gain := entry.gain) is None:
            return (
                ""
                if entry.comparable or not entry.dev
                else Badge("other dev set or metric", "muted")
            )
        text = format_estimate(gain, rate=entry.rate, change=True)
        return Badge(text, "good" if gain.low > 0 else "bad" if gain.high < 0 else "muted")

    def moved(entry: Entry) -> str:
        if not (entry.moved and entry.moved_by):
            return ""
        size = format_change(abs(entry.moved_by), rate=entry.rate)
        return f"{entry.moved.replace('_', ' ')} {'up' if entry.moved_by > 0 else 'down'} {size}"

    latest = entries[-1].loss_title
    rows = [
        (
            f"{e.number}. {e.name or e.command}{' (opened test)' if e.opened_test else ''}",
            e.time[:10],
            (format_estimate(e.dev, rate=e.rate) if e.dev else "")
            + ("" if e.loss_title == latest else f" {e.loss_title}"),
            gain(e),
            moved(e),
        )
        for e in entries
    ]
    return Grid(("Run", "Date", f"Dev {latest}", "Gain on the last", "Gap moved"), rows)


def read_history(store: Store, seed: int = 0) -> History:
    """The runs, and the cost of having chosen among those on the latest dev set."""
    runs = _on_one_scale(store.runs())
    scored = [run for run in runs if "dev" in run.figures]
    series = [run for run in scored if _yardstick(run) == _yardstick(scored[-1])]
    entries = {run.number: _entry(run, run in series) for run in runs}
    if not series:
        notes = () if runs else (f"There is no record in {store.folder}.",)
        return History(runs=tuple(entries.values()), notes=notes)
    last_gaps: dict[str, Any] = {}
    for run in series:
        entries[run.number] = _with_move(entries[run.number], last_gaps, run)
        last_gaps = run.figures["gaps"] or last_gaps
    best = min(series, key=lambda run: run.figures["dev"]["value"])
    models = {_model(run): run for run in series}
    history = History(models=len(models), tolerance=series[-1].settings["tolerance"])

    try:
        table, outputs = _lined_up(store, models)
        costs = {(label, said): cost for label, said, cost in best.settings["costs"] or ()}
        metric = choose_metric(costs or best.settings["metric"], table)
        rebuilt = loss_value(metric, table.with_outputs(outputs[_model(best)]))
        if not math.isclose(rebuilt, best.figures["dev"]["value"], rel_tol=1e-3, abs_tol=1e-9):
            raise InputError(f"{metric.name!r} is not the metric that was recorded.")
    except InputError as error:
        note = f"Gains and inflation need each run's rows and a built-in metric. {error}"
        history = replace(history, notes=(note,))
    else:
        for before, after in pairwise(series):
            gain = Estimate.exact(0.0)
            if _model(before) != _model(after):
                old, new = outputs[_model(before)], outputs[_model(after)]
                gain = paired_gain(metric, table, old, new, seed)
            entries[after.number] = replace(entries[after.number], gain=gain)
        corrected = selection_corrected(metric, table, list(outputs.values()), seed).loss
        history = _with_inflation(history, corrected, entries[best.number])
    return replace(history, runs=tuple(entries.values()), best=entries[best.number])


def _on_one_scale(runs: list[Run]) -> list[Run]:
    """A score's loss runs from each run's own highest result. Count all from the highest of any."""
    tops: dict[int, float] = {}
    highest: dict[str, Run] = {}
    for run in runs:
        if "dev" in run.figures and (named := _SCORE.fullmatch(run.settings["metric"])):
            tops[run.number], rows = float(named[1]), run.fingerprints["dev"]["labels"]
            highest[rows] = max(highest.get(rows, run), run, key=lambda run: tops[run.number])

    def shifted(run: Run) -> Run:
        top = highest[run.fingerprints["dev"]["labels"]]
        shift, dev = tops[top.number] - tops[run.number], run.figures["dev"]
        dev = dev | {end: dev[end] + shift for end in _ENDS if dev[end] is not None}
        scale = {key: top.settings[key] for key in ("metric", "loss_title", "rate")}
        return replace(run, settings=run.settings | scale, figures=run.figures | {"dev": dev})

    return [shifted(run) if run.number in tops else run for run in runs]


def _yardstick(run: Run) -> tuple[Any, ...]:
    """Runs are comparable when they share the dev rows and the way those are scored."""
    scoring = (run.settings[key] for key in ("metric", "costs", "positive"))
    return (run.fingerprints["dev"]["labels"], *scoring)


def _model(run: Run) -> str:
    return run.fingerprints["dev"]["outputs"]


def _estimate(stored: dict[str, Any]) -> Estimate:
    """JSON holds an unbounded end as null."""
    low, high = stored["low"], stored["high"]
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    return Estimate(stored["value"], low, high, stored.get("n"))


def _entry(run: Run, comparable: bool) -> Entry:
    dev = _estimate(run.figures["dev"]) if "dev" in run.figures else None
    scale = run.settings["loss_title"], run.settings["rate"]
    return Entry(
        run.number, run.time, run.command, run.name, *scale, dev, bool(run.test_rows), comparable
    )


def _with_move(entry: Entry, before: dict[str, Any], run: Run) -> Entry:
    changes = {
        name: difference(_estimate(gap), _estimate(before[name]))
        for name, gap in run.figures["gaps"].items()
        if gap["value"] is not None and before.get(name, {}).get("value") is not None
    }
    clear = {
        name: change.value
        for name, change in changes.items()
        if abs(change.value) > run.settings["tolerance"] and not change.low <= 0 <= change.high
    }
    moved = max(clear, key=lambda name: abs(clear[name]), default=None)
    return replace(entry, moved=moved, moved_by=clear[moved]) if moved else entry


def _lined_up(store: Store, models: dict[str, Run]) -> tuple[Table, dict[str, Outputs]]:
    tables = {}
    for model, run in models.items():
        rows = store.rows(run.dev_rows)
        if rows is None or rows.height < run.fingerprints["dev"]["rows"]:
            is_gone = rows is None and run.dev_rows != NO_ROWS
            why = "are gone" if is_gone else "were streamed, and not all kept"
            raise InputError(f"The rows of run {run.number} {why}.")
        # The rows are the same and in id order already, so they pair by position.
        tables[model] = stored_table(run, rows.drop("id", strict=False))
    tables = line_up(tables).tables
    return next(iter(tables.values())), {model: table.outputs for model, table in tables.items()}


def _with_inflation(history: History, corrected: Estimate, best: Entry) -> History:
    inflation = max(corrected.value - (best.dev or corrected).value, 0.0)
    history = replace(history, corrected=corrected, inflation=inflation)
    if inflation <= (history.tolerance or 0) + 1e-12:
        return history
    sizes = (format_change(size or 0, rate=best.rate) for size in (inflation, history.tolerance))
    why = "Choosing among {} models has inflated the best score by {}, past the tolerance of {}."
    step = Step("bigger_dev", "Draw a fresh dev set", why.format(history.models, *sizes))
    return replace(history, needs_fresh_dev=True, steps=(step,))
