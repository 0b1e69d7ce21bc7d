"""Closing a mismatch with real rows: picking them from a pool, or reweighting train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from errorladder._core.errors import InputError, listing, require_lightgbm
from errorladder._core.estimate import format_value
from errorladder._core.table import Array, Table
from errorladder._metrics import Metric, row_losses
from errorladder._models.features.columns import Columns
from errorladder._models.samples import ENCODED
from errorladder._render.blocks import Answer, Block, Grid, Text
from errorladder._render.result import NOT_IN_JSON, Result
from errorladder._splits.drift import column_drift, some

_FIT_ROWS = 20_000
_SCORED_ROWS = 50_000
_FOLDS = 3
_LEAST_ROWS = 15
_WORST_SHARE = 0.2  # With a graded loss, the rows that count as failing.
_DISJOINT = 0.98
_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Picked(Result):
    """Pool rows, most like the failing dev rows first. `positions` are their places in the pool."""

    title: ClassVar[str] = "Rows to label or add"

    positions: list[int]
    pool_rows: int
    failing_rows: int
    traits: dict[str, str]
    notes: tuple[str, ...] = ()
    frame: Any = field(default=None, metadata=NOT_IN_JSON)

    def blocks(self) -> Sequence[Block]:
        picked = f"Picked {len(self.positions):,} of {self.pool_rows:,} rows"
        answer = Answer(f"{picked}, those most like the {self.failing_rows:,} dev rows that fail.")
        traits = [Grid(("input", "pool against picked"), [*self.traits.items()])] * bool(
            self.traits
        )
        return [answer, *traits, *(Text(note, "muted") for note in self.notes)]


@dataclass(frozen=True, repr=False)
class TargetWeights(Result):
    """A weight for each train row, with a mean of 1, that makes train's inputs more like dev's.

    `effective_rows` is the number of unweighted rows that would teach as much. `balance` gives, for
    each input that differs, its distance from dev (0 to 1) without the weights and with them.
    """

    title: ClassVar[str] = "Train weights"

    rows: int
    effective_rows: float
    balance: dict[str, tuple[float, float]]
    notes: tuple[str, ...]
    weights: Array = field(metadata=NOT_IN_JSON)
    frame: Any = field(default=None, metadata=NOT_IN_JSON)

    def blocks(self) -> Sequence[Block]:
        worth = f"{self.rows:,} train rows count as {self.effective_rows:,.0f}"
        blocks: list[Block] = [Answer(f"Weighted to match dev, {worth}.")]
        if self.effective_rows < self.rows / 10:
            blocks.append(
                Text("Few rows carry the weight. Match fewer inputs, or collect.", "warning")
            )
        rows = [
            (name, *(format_value(it, rate=True) for it in pair))
            for name, pair in self.balance.items()
        ]
        if rows:
            blocks.append(
                Grid(("input", "distance from dev", "with the weights"), rows[: 2 * _SHOWN])
            )
        return [*blocks, *(Text(note, "muted") for note in self.notes)]


def pick_like_failures(dev: Table, pool: Table, metric: Metric, rows: int, seed: int) -> Picked:
    """Rank the pool by a classifier that tells the failing dev rows from it."""
    losses = np.nan_to_num(row_losses(metric, dev)[0])
    is_graded = len(np.unique(losses)) > 2
    failing = np.flatnonzero(losses > (np.quantile(losses, 1 - _WORST_SHARE) if is_graded else 0))
    if len(failing) < _LEAST_ROWS or len(pool) < _LEAST_ROWS:
        raise InputError(
            f"Picking takes {_LEAST_ROWS} failing dev rows and as many pool rows, and there are "
            f"{len(failing):,} and {len(pool):,}. Read these few by hand, or add rows."
        )
    wanted = dev.take(failing)
    odds = _log_odds(pool, wanted, _comparable(pool, dev, seed)[0], seed)
    best = np.argsort(-odds, kind="stable")[:rows]
    drifts = column_drift(pool, np.arange(len(pool)), best, seed=seed)
    traits = {each.column: each.detail for each in drifts[:_SHOWN] if each.is_real(0.001)}
    return Picked(best.tolist(), len(pool), len(failing), traits)


def weights_for_target(train: Table, dev: Table, seed: int) -> TargetWeights:
    """Each train row's odds of being a dev row, from a classifier that did not see it."""
    if min(len(train), len(dev)) < _LEAST_ROWS:
        raise InputError(
            f"Weights take {_LEAST_ROWS} rows of train and of dev, and there are {len(train):,} "
            f"and {len(dev):,}. Make the sets with `split`, or name their column with split=."
        )
    columns, left_out = _comparable(train, dev, seed)
    odds = _log_odds(train, dev, columns, seed)
    both = _stacked(train, dev, [*train.inputs])
    ours, theirs = np.arange(len(train)), len(train) + np.arange(len(dev))

    def tempered(power: float) -> tuple[Array, dict[str, float]]:
        weights = np.exp(power * (odds - odds.max())) * (
            1 if train.weights is None else train.weights
        )
        weights = np.minimum(weights, weights.mean() * np.sqrt(len(weights)))
        drawn = np.random.default_rng(seed).choice(ours, _SCORED_ROWS, p=weights / weights.sum())
        drifts = column_drift(both, drawn, theirs, seed=seed)
        return weights / weights.mean(), {each.column: each.distance for each in drifts}

    # Sharp odds waste rows, so the mildest win that match dev about as well as any.
    tried = [*map(tempered, (0, 0.25, 0.5, 0.75, 1))]
    misses = np.array([np.square([*distances.values()]).sum() for _, distances in tried])
    weights, after = tried[np.argmax(misses <= misses.min() + 1 / len(dev))]
    before = [each for each in column_drift(both, ours, theirs, seed=seed) if each.is_real(0.01)]
    balance = {each.column: (each.distance, after[each.column]) for each in before}
    unmatched = [
        *left_out,
        *(name for name, (was, now) in balance.items() if now > 0.8 * was > 0.1),
    ]
    notes = [
        f"Weights cannot match {listing(dict.fromkeys(unmatched))}: collect or synthesize rows."
    ]
    effective = float(weights.sum() ** 2 / (weights @ weights))
    return TargetWeights(len(train), effective, balance, tuple(notes if unmatched else ()), weights)


def _comparable(ours: Table, theirs: Table, seed: int) -> tuple[list[str], list[str]]:
    """The inputs in which the two share values, and those that would only tell them apart."""
    both = _stacked(ours, theirs, [*ours.inputs])
    drifts = column_drift(both, np.arange(len(ours)), np.arange(len(ours), len(both)), seed=seed)
    apart = [
        it.column
        for it in drifts
        if it.distance > _DISJOINT and ours.inputs[it.column] not in ENCODED
    ]
    if len(apart) == len(ours.inputs):
        raise InputError("No input has values that both sides share. Collect rows from the target.")
    return [name for name in ours.inputs if name not in apart], apart


def _stacked(ours: Table, theirs: Table, columns: list[str]) -> Table:
    frame = pl.concat(
        [side.frame.select(columns) for side in (ours, theirs)], how="vertical_relaxed"
    )
    inputs = {name: ours.inputs[name] for name in columns}
    sets = np.zeros(frame.height, dtype=int)
    return Table(
        frame, replace(ours.roles, labels=()), "unlabelled", inputs, sets, folder=ours.folder
    )


def _log_odds(ours: Table, theirs: Table, columns: list[str], seed: int) -> Array:
    """How much more each of our rows looks like theirs than like ours."""
    rng = np.random.default_rng(seed)
    fitted_on = some(np.arange(len(ours)), _FIT_ROWS, rng)
    both = _stacked(ours.take(fitted_on), theirs.sample(_FIT_ROWS, rng), columns)
    reader = Columns.of(both)
    inputs = reader.fit_transform(both.frame)
    is_theirs = np.arange(len(both)) >= len(fitted_on)
    folds = rng.permutation(len(both)) % _FOLDS
    is_wide = any(kind in (*ENCODED, "embedding") for kind in both.inputs.values())

    scorers, held_out = [], np.zeros(len(both))
    for fold in range(_FOLDS):
        held = folds == fold
        scorer = (_linear if is_wide else _trees)(inputs, is_theirs, held)
        scorers.append(scorer)
        held_out[held] = scorer(inputs[held])

    odds = np.empty(len(ours))
    odds[fitted_on] = held_out[~is_theirs]
    rest = np.setdiff1d(np.arange(len(ours)), fitted_on, assume_unique=True)
    for start in range(0, len(rest), _SCORED_ROWS):
        rows = rest[start : start + _SCORED_ROWS]
        odds[rows] = scorers[0](reader.transform(ours.frame.select(columns)[rows]))
    return odds * _calibration(held_out, is_theirs)


def _calibration(odds: Array, sides: Array) -> float:
    """The factor that undoes a classifier's timidity or rashness, on rows that it did not see."""
    from sklearn.linear_model import LogisticRegression

    return max(1e-3, LogisticRegression().fit(odds[:, None], sides).coef_.item())


def _linear(inputs: Any, sides: Array, held: Array) -> Callable[[Any], Array]:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(max_iter=300).fit(inputs[~held], sides[~held]).decision_function


def _trees(inputs: Any, sides: Array, held: Array) -> Callable[[Any], Any]:
    """Boosted for only as long as that helps, so that like sides give even odds."""
    lightgbm = require_lightgbm()
    settings = {"objective": "binary", "num_leaves": 8, "min_data_in_leaf": 30, "verbose": -1}
    seen, checked = (lightgbm.Dataset(inputs[rows], sides[rows]) for rows in (~held, held))
    stop = lightgbm.early_stopping(10, verbose=False)
    booster = lightgbm.train(settings | {"num_threads": 1}, seen, 200, [checked], callbacks=[stop])
    return partial(booster.predict, raw_score=True)
