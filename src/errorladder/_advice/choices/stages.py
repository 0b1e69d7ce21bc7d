"""The stages of a pipeline: fitting them in order, and running them with or without the truth."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from errorladder._advice.choices.contest import blamed
from errorladder._core.errors import InputError, listing, not_found
from errorladder._core.options import Data
from errorladder._core.table import Array, Outputs, Table
from errorladder._io import load, read_frame
from errorladder._io.media import with_whole_paths
from errorladder._models.embed import cautioned, encoders_of, unreadable_note
from errorladder._models.encoders.run import embed
from errorladder._models.estimators.feed import Feed
from errorladder._models.estimators.fitting import fitted_copy, seeded_copy
from errorladder._models.first import first_model
from errorladder._models.learner_estimator import FittedEstimator
from errorladder._models.samples import Samples

_DISTINCT = 0.9  # With this share of dev's inputs distinct, a match is taken for a copy.


@dataclass(frozen=True)
class Stage:
    """One step of a pipeline, from some columns to others.

    Args:
        output: The column or columns that it makes. Where the table has them, they hold the
            stage's true output, null where unknown. The last stage makes the label.
        model: An estimator, which is refitted on the rows that have the stage's true output; or
            a function from a frame of the inputs to the output, which is used as it is. None
            stands for the first model that `run` would train, on light features.
        inputs: The columns that it reads. By default those that the stage before makes, or for
            the first stage the table's own inputs.
        name: What to call it. By default, after its output.
        data: More rows to fit this stage on, with its inputs and its output.
    """

    output: str | Sequence[str]
    model: Any = None
    inputs: str | Sequence[str] | None = None
    name: str | None = None
    data: Data = None

    @property
    def makes(self) -> list[str]:
        """The output columns."""
        return _names(self.output)

    @property
    def reads(self) -> list[str]:
        """The input columns, once they are settled."""
        return _names(self.inputs)

    @property
    def learns(self) -> bool:
        """Whether it is fitted."""
        return self.model is None or hasattr(self.model, "fit")


def settle_stages(stages: Sequence[Stage], table: Table) -> list[Stage]:
    """The stages with names, inputs and data filled in, once each can be seen to run."""
    if not isinstance(stages, Sequence) or len(stages) < 2 or {*map(type, stages)} != {Stage}:
        raise InputError("stages must be a list of two or more errorladder.Stage, in order.")
    if stages[-1].makes != list(table.roles.labels):
        raise InputError(
            f"The last stage makes {listing(stages[-1].makes)}, but it must make the label, "
            f"{listing(table.roles.labels)}."
        )
    previous = raw_inputs(stages, table)
    available = [*previous, *filter(None, [table.roles.id])]
    settled = []
    for stage in stages:
        name = stage.name or ", ".join(stage.makes)
        stage = replace(stage, name=name, inputs=stage.reads or previous)
        if not stage.learns and not callable(stage.model):
            raise InputError(f"The stage {name!r} needs an estimator or a function as its model.")
        for column in set(stage.reads) - set(available):
            cure = f"The stage {name!r} may read inputs, and what the stages before it make."
            raise not_found("column", column, available, cure)
        if twice := set(stage.makes) & set(available):
            raise InputError(f"Two stages make {listing(twice)}. Give each its own column.")
        if stage.data is not None:
            stage = replace(stage, data=_own_rows(stage.data))
            for column in {*stage.reads, *stage.makes} - set(stage.data.columns):
                raise not_found(
                    "column", column, stage.data.columns, f"The data of {name!r} needs it."
                )
        previous = stage.makes
        available += previous
        settled.append(stage)
    return settled


def without_held_rows(stages: list[Stage], dev: Table) -> tuple[list[Stage], list[str]]:
    """The stages, less the rows of their own data that are also in dev, and notes on those.

    Where inputs recur by nature, as categories do, a match is no copy and stays.
    """
    kept, notes = [], []
    for stage in stages:
        if stage.data is not None and set(stage.reads) <= set(dev.frame.columns):
            held = dev.frame.filter(known(stage.reads, dev.frame)).select(stage.reads)
            own = stage.data.select(stage.reads)
            with blamed(f"Joining the data of {stage.name!r} to the table"):
                keys = pl.concat([held, own], how="vertical_relaxed").hash_rows().to_numpy()
            is_copy = np.isin(keys[len(held) :], keys[: len(held)])
            if is_copy.any() and len(np.unique(keys[: len(held)])) >= _DISTINCT * len(held):
                stage = replace(stage, data=stage.data.filter(~is_copy))
                notes.append(
                    f"{is_copy.sum():,} rows in the data of {stage.name!r} are also in dev, and "
                    "are left out."
                )
        kept.append(stage)
    return kept, notes


def without_unreadable(
    table: Table, stages: list[Stage], executor: Executor | None
) -> tuple[Table, list[Stage]]:
    """The table and the stages' data, less the rows whose file cannot be read. A null may stay."""
    notes = []

    def readable_rows(frame: pl.DataFrame) -> Array:
        lost: list[int] = []
        for name, encoder in encoders_of(table).items():
            if (named := known([name], frame)).any():
                samples = Samples(frame[name], encoder.kind)
                reasons = embed(samples, encoder, executor).unreadable
                if reasons := {row: reason for row, reason in reasons.items() if named[row]}:
                    notes.append(unreadable_note(samples, reasons))
                    lost += reasons
        return np.delete(np.arange(frame.height), lost)

    kept = table.take(readable_rows(table.frame))
    stages = [
        s if s.data is None else replace(s, data=s.data[readable_rows(s.data)]) for s in stages
    ]
    return cautioned(kept, *notes), stages


def _own_rows(data: Data) -> pl.DataFrame:
    """A stage's data. The paths in a file start at its folder, as they do for the table."""
    if isinstance(data, str | os.PathLike):
        return with_whole_paths(load(data, keep_unlabelled=True)).frame
    return read_frame(data)


def raw_inputs(stages: Sequence[Stage], table: Table) -> list[str]:
    """The inputs that no stage makes."""
    made = {name for stage in stages for name in stage.makes}
    return [name for name in table.inputs if name not in made]


@dataclass(frozen=True)
class FittedPipeline:
    """The stages with their fitted `models`, and the `rows` that each was fitted on."""

    stages: list[Stage]
    models: list[Any]
    rows: list[int | None]
    template: Table  # No rows: the kind of frame that models take, and the classes.

    def predict(self, data: Data) -> Any:
        """The last stage's answers for a frame of inputs."""
        table = self._through(replace(self.template, frame=read_frame(data)), 0)
        return self.models[-1].predict(_inputs(self.stages[-1], self.models[-1], table))

    def outputs(self, table: Table, true_stages: int = 0) -> Outputs:
        """The answers, when the first few stages give their true output where there is one."""
        table, last = self._through(table, true_stages), self.stages[-1]
        with blamed(f"The stage {last.name!r}"):
            return FittedEstimator(self.models[-1]).predict(_reading(last, table))

    def _through(self, table: Table, true_stages: int) -> Table:
        for at, (stage, model) in enumerate(zip(self.stages[:-1], self.models, strict=False)):
            if at >= true_stages or not has_truth(stage, table.frame):
                table = replace(table, frame=table.frame.with_columns(_run(stage, model, table)))
        return table


def fit_stages(stages: list[Stage], train: Table, seed: int) -> FittedPipeline:
    """Fit each stage on the true outputs of those before it, or on their answers where unknown."""
    models, counts = [], []
    for at, stage in enumerate(stages):
        model, rows = SimpleNamespace(predict=stage.model), None
        if stage.learns:
            model, rows = _fit(stage, train, stages, seed)
        if any(later.learns for later in stages[at + 1 :]):
            train = _filled(stage, model, train, stages)
        models.append(model)
        counts.append(rows)
    return FittedPipeline(stages, models, counts, train.take(np.arange(0)))


def has_truth(stage: Stage, frame: pl.DataFrame) -> bool:
    """Whether any row has the stage's true output."""
    return bool(known(stage.makes, frame).any())


def known(columns: list[str], frame: pl.DataFrame) -> Any:
    """Which rows have a value in all of these columns."""
    if not set(columns) <= set(frame.columns):
        return np.zeros(frame.height, bool)
    values = frame.select(columns).fill_nan(None)
    return values.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()


def _can_run(stage: Stage, frame: pl.DataFrame, stages: list[Stage]) -> Any:
    """Rows with all that earlier stages make, and not lacking every other input."""
    made = {name for other in stages for name in other.makes}
    upstream = [name for name in stage.reads if name in made]
    own = [known([name], frame) for name in stage.reads if name not in made]
    return (known(upstream, frame) if upstream else True) & (np.any(own, axis=0) if own else True)


def _fit(stage: Stage, train: Table, stages: list[Stage], seed: int) -> tuple[Any, int]:
    columns = [*stage.reads, *stage.makes]
    rows = np.flatnonzero(_can_run(stage, train.frame, stages) & known(stage.makes, train.frame))
    parts = [train.frame[rows].select(columns)] if len(rows) else []
    if stage.data is not None:
        parts.append(stage.data.select(columns).filter(known(stage.makes, stage.data)))
    if sum(map(len, parts)) < 2:
        raise InputError(
            f"No train rows have both the inputs and the true output ({listing(stage.makes)}) of "
            f"the stage {stage.name!r}. Add some, or give it a function as its model."
        )
    with blamed(f"Fitting the stage {stage.name!r}"):
        frame = pl.concat(parts, how="vertical_relaxed")
        model = seeded_copy(stage.model, seed)
        if model is None:
            model = _first(stage, frame, train.task if stage is stages[-1] else None, seed)
        weights = None
        if train.weights is not None and len(rows):  # A row of its own data is an average one.
            extra = (0, frame.height - len(rows))
            weights = np.pad(train.weights[rows], extra, constant_values=train.weights.mean())
        truth = frame.select(stage.makes) if len(stage.makes) > 1 else frame[stage.makes[0]]
        inputs = _inputs(stage, model, replace(train, frame=frame))
        model = fitted_copy(model, inputs, truth.to_numpy(), weights, seed=seed)
    return model, frame.height


def _first(stage: Stage, frame: pl.DataFrame, task: str | None, seed: int) -> Any:
    """The first model, or one for each output. The label keeps the task that the table gave it."""
    options: Any = {"task": "regression" if task == "regression" else "classification"}
    models = [
        first_model(load(frame[[*stage.reads, name]], label=name, **options if task else {}), seed)
        for name in stage.makes
    ]
    return _EachOutput(models) if len(models) > 1 else models[0]


@dataclass(frozen=True)
class _EachOutput:
    models: list[Any]
    reads_polars = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        for model, truth in zip(self.models, y.T.tolist(), strict=True):
            model.fit(X, np.array(truth), model__sample_weight=sample_weight)

    def predict(self, X: Any) -> pl.DataFrame:
        return pl.DataFrame([model.predict(X) for model in self.models], orient="col")


def _filled(stage: Stage, model: Any, train: Table, stages: list[Stage]) -> Table:
    """Train, with the stage's answers in the rows that lack its true output."""
    lacking = _can_run(stage, train.frame, stages) & ~known(stage.makes, train.frame)
    if not lacking.any():
        return train
    rows, rest = np.flatnonzero(lacking), np.flatnonzero(~lacking)
    made = train.frame[rows].with_columns(_run(stage, model, train.take(rows)))
    with blamed(f"Joining the answers of {stage.name!r} to its true outputs"):
        whole = pl.concat([made, train.frame[rest]], how="diagonal_relaxed")
    return replace(train, frame=whole[np.argsort(np.concatenate([rows, rest]))])


def _run(stage: Stage, model: Any, table: Table) -> pl.DataFrame:
    """The stage's answers, as its columns."""
    with blamed(f"The stage {stage.name!r}"):
        answer = model.predict(_inputs(stage, model, table))
        if hasattr(answer, "columns"):
            columns = pl.DataFrame(answer).get_columns()
        elif len(stage.makes) > 1:
            columns = [pl.Series(column) for column in np.asarray(answer).T]
        else:
            columns = [pl.Series(answer)]
        if [*map(len, columns)] != [table.frame.height] * len(stage.makes):
            raise InputError(
                f"It must give {len(stage.makes)} column(s) of {table.frame.height:,} rows, but "
                f"gave {len(columns)} of {len(columns[0]) if columns else 0:,}."
            )
    return pl.DataFrame(dict(zip(stage.makes, columns, strict=True)))


def _reading(stage: Stage, table: Table) -> Table:
    return replace(table, inputs=dict.fromkeys(stage.reads, "number"))


def _inputs(stage: Stage, model: Any, table: Table) -> Any:
    return Feed().inputs(model, _reading(stage, table))


def _names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
