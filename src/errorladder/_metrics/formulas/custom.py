"""The user's own function as a metric."""

import inspect
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from errorladder._core.errors import InputError
from errorladder._core.intervals import critical_value, reach
from errorladder._core.table import MISSING, Array, Outputs, Table
from errorladder._metrics.formulas.means import Given
from errorladder._metrics.metric import Formula, Lacking, Metric
from errorladder._metrics.outcomes import (
    filled_numbers,
    mistakes,
    per_unit,
    predictions_of,
    scores_of,
    truth_of,
)
from errorladder._metrics.resampling import SLOW_DRAWS, draw_counts, units_of
from errorladder._metrics.spread import Reading, Spread
from errorladder._metrics.tally import Facts, Tally

_WANTS_SCORES = re.compile(r"score|prob|^p$", re.IGNORECASE)


@dataclass(frozen=True)
class _Call:
    """How to call `function(labels, outputs)`, and how to turn what it returns into a loss."""

    function: Callable[..., Any]
    name: str
    wants_scores: bool
    takes_weights: bool
    best: float | None = None

    def arguments(self, table: Table) -> Facts:
        """Labels and outputs in the user's terms, with a wrong answer for each missing one."""
        truth = truth_of(table)
        if self.wants_scores:
            right = _perfect(table).probabilities
            outputs = scores_of(table)
            worst = 1 - scores_of(table.with_outputs(Outputs(probabilities=right)))
            outputs = np.where(np.isnan(outputs), worst, outputs)
            outputs = outputs[:, 0] if table.task == "binary" else outputs
        elif table.task == "regression":
            outputs = filled_numbers(table)
        elif table.task == "transcript":
            outputs = np.array([text or "" for text in predictions_of(table)], dtype=object)
        else:
            outputs = predictions_of(table)
            outputs = np.where(outputs == MISSING, truth == 0, outputs)
        if not table.is_classification:
            return truth, outputs
        values = _class_values(table.classes)
        return values[truth], outputs if self.wants_scores else values[outputs]

    def __call__(self, facts: Facts, **weights: Array) -> Array:
        try:
            with warnings.catch_warnings(action="ignore"):  # It is called hundreds of times.
                result = np.asarray(self.function(*facts, **weights), dtype=float)
        except Exception as error:
            raise Lacking(f"rows on which the function fails ({error!r})") from error
        if result.shape not in ((), (len(facts[0]),)):
            raise InputError(
                f"The metric {self.name} must return one number, or one for each row. It returned "
                f"an array of shape {result.shape} for {len(facts[0]):,} rows."
            )
        if not np.isfinite(result).all():
            raise Lacking("rows on which the function returns no finite number")
        return result if self.best is None else self.best - result


@dataclass(frozen=True)
class _PerRow(Given):
    """A function that returns a figure for each row."""

    call: _Call = field(kw_only=True)

    def terms(self, table: Table) -> tuple[Array, None]:
        return self.call(self.call.arguments(table)), None


@dataclass(frozen=True)
class _Whole(Formula):
    """A function that returns one figure, whose interval comes from the bootstrap."""

    call: _Call
    lowest: float = 0.0
    highest: float = 1.0
    mistake: float = 0.0  # What wrong answers throughout would cost, where answers are discrete.
    smooth = False
    roundable = False

    def facts(self, table: Table) -> Facts:
        return self.call.arguments(table)

    def prepare(self, facts: Facts) -> Callable[[Array], float]:
        def value(weights: Array) -> float:
            times = weights.astype(np.intp)
            whole = np.array_equal(times, weights)
            if self.call.takes_weights and not (whole and times.sum() <= 2 * len(times)):
                return float(self.call(facts, sample_weight=weights))
            if not whole:
                raise InputError(
                    f"The rows have weights, so {self.call.name} must take `sample_weight`, or "
                    "return one figure for each row."
                )
            return float(self.call(tuple(fact.repeat(times, axis=0) for fact in facts)))

        return value

    def read(self, facts: Facts, weights: Array) -> Reading:
        shares = np.full(len(weights), 1 / (weights.sum() or 1))
        return Reading(self.prepare(facts)(weights), np.zeros(len(weights)), shares)

    def bounds(self, tally: Tally, spread: Spread, seed: int) -> tuple[float, float]:
        rng = np.random.default_rng(seed)
        units = units_of(tally.groups, len(tally), rng)
        counts = draw_counts(units, SLOW_DRAWS, rng)
        moves = self.redraw(tally.facts, tally.weights, units, counts)
        moves = moves[~np.isnan(moves)] - np.nanmean(moves)
        count = counts.shape[1]
        variance = float(np.mean(moves**2)) * count / max(count - 1, 1)
        growth = float(np.mean(moves**3)) / variance if variance else 0.0
        z = critical_value(freedom=min(spread.freedom, max(count - 1, 1)))
        rise = max(growth, self._spoiled(tally) - spread.value)
        low = spread.value - reach(variance, max(-growth, 0), z=z)
        return low, spread.value + reach(variance, max(rise, 0), z=z)

    def stake(self, tally: Tally) -> float:
        return self.mistake

    def row_losses(self, table: Table) -> tuple[Array, Array | None]:
        if table.task == "regression":
            return np.abs(filled_numbers(table) - truth_of(table)), None
        return per_unit(*mistakes(table))

    def _spoiled(self, tally: Tally) -> float:
        """The loss with one more mistake, so that rows without any still get an interval."""
        truth, outputs = tally.facts
        if truth.ndim > 1 or truth.dtype.kind in "fO":
            return -np.inf
        _, first, counts = np.unique(truth, return_index=True, return_counts=True)
        rarest, commonest = first[counts.argsort()[[0, -1]]]
        facts = np.append(truth, truth[rarest]), np.concatenate([outputs, outputs[[commonest]]])
        with suppress(Lacking):
            return self.prepare(facts)(np.append(tally.weights, tally.weights[rarest]))
        return -np.inf


def function_metric(function: Callable[..., Any], table: Table) -> Metric:
    """Wrap `function(labels, outputs)`, finding its direction by trying right and wrong answers."""
    name = getattr(function, "__name__", None) or getattr(function, "func", type(function)).__name__
    name = "custom" if name == "<lambda>" else name
    parameters: list[str] = []
    with suppress(ValueError):
        parameters = list(inspect.signature(function).parameters)
    wants_scores = any(map(_WANTS_SCORES.search, parameters[1:2]))
    call = _Call(function, name, wants_scores, "sample_weight" in parameters)
    try:
        perfect = call(call.arguments(table.with_outputs(_perfect(table))))
    except Lacking as error:
        raise InputError(
            f"The metric {name} cannot be used: even with perfect answers there are {error}. "
            "It is called as function(labels, predictions), or with probabilities if its second "
            "parameter is named y_score."
        ) from error.__cause__
    best, poor = float(perfect.mean()), []
    for outputs in _poor(table):
        with suppress(Lacking):
            poor.append(float(call(call.arguments(table.with_outputs(outputs))).mean()))
    higher, lower = min(poor, default=best) < best - 1e-12, max(poor, default=best) > best + 1e-12
    if higher == lower:
        raise InputError(
            f"Cannot tell whether a higher {name} is better: perfect answers score {best:g}, and "
            f"poor ones {poor}. Make it a figure that perfect answers minimize or maximize."
        )
    call = replace(call, best=best if higher else None)
    is_rate = table.task != "regression" and best == higher and 0 <= min(poor) <= max(poor) <= 1
    decides = table.task != "regression" and not wants_scores
    mistake = max(abs(score - best) for score in poor) if decides else 0.0
    ends = (0.0, 1.0) if is_rate else (-np.inf, np.inf)
    return Metric(
        name,
        name,
        f"{best:g} - {name}" if higher else name,
        _PerRow(unit=is_rate, call=call) if perfect.ndim else _Whole(call, *ends, mistake),
        (table.task,),
        is_rate=is_rate,
        best=call.best,
        uses_threshold=decides,
        reason=f"A {'higher' if higher else 'lower'} {name} is better, since perfect answers "
        f"score {best:.3g} and poor ones {min(poor) if higher else max(poor):.3g}.",
    )


def _perfect(table: Table, answers: Array | None = None) -> Outputs:
    """The outputs of a model that is sure of these answers, by default the labels."""
    answers = truth_of(table) if answers is None else answers
    if table.task == "multilabel":
        return Outputs(answers.clip(0), answers.clip(0).astype(float))
    if table.is_classification:
        return Outputs(answers, (answers[:, None] == np.arange(len(table.classes))).astype(float))
    return Outputs(answers)


def _poor(table: Table) -> list[Outputs]:
    """Answers that are no good: the labels shuffled, constants, and the wrong class."""
    truth = truth_of(table)
    answers = [np.random.default_rng(0).permutation(truth)]
    if table.task != "transcript":
        answers += [np.full_like(truth, end) for end in (truth.min(), truth.max())]
    if table.is_classification:
        answers.append((truth + 1) % len(table.classes))
    return [_perfect(table, given) for given in answers]


def _class_values(classes: tuple[str, ...]) -> Array:
    """Class names as the numbers or truth values that they spell."""
    if set(classes) <= {"false", "true"}:
        return np.array(classes) == "true"
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes):
        return np.array(classes).astype(np.int64)
    return np.array(classes)
