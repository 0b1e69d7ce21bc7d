"""The study of the user's model as it is, on the columns that it takes."""

import contextlib
from collections.abc import Collection
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import polars as pl

from errorladder._advice.fits.running import fit_baseline
from errorladder._advice.fits.trials import Run
from errorladder._advice.settings import Settings
from errorladder._advice.study import Study
from errorladder._core.errors import InputError, listing
from errorladder._core.folds import folds, with_every_class
from errorladder._core.table import Table
from errorladder._metrics import Metric
from errorladder._models.learner_estimator import EstimatorLearner

_TRIAL_ROWS = 200


def fitted_study(
    model: Any,
    table: Table,
    metric: Metric,
    settings: Settings,
    executor: Executor | None,
    fit_seconds: float | None = None,
) -> Study:
    """The study, with the model's own run.

    A model that takes only numbers gets only those columns, as it must have from its owner.
    Give `fit_seconds` when the table's outputs are this model's, fitted on train in that time.
    """
    study, known = Study.of(model, table, metric, settings, executor), None
    if fit_seconds is not None:
        known = Run(table.sealed().outputs.take(study.probed_rows), fit_seconds, fit_seconds / 10)
    try:
        study.run = fit_baseline(study, known)
    except InputError:
        numbers = _numbers_it_needs(study)
        if not numbers:
            raise
        learner = replace(study.learner, columns=numbers)  # type: ignore[type-var]
        others = [name for name in study.table.inputs if name not in numbers]
        study = Study.of(learner, table, metric, settings, executor)
        study.run = fit_baseline(study)
        study.left_out = (
            f"The model takes only numbers, so every fit is without {listing(others)}. To use such "
            "columns, put an encoder in front of it in a Pipeline."
        )
    return study


def _numbers_it_needs(study: Study) -> tuple[str, ...]:
    """The numeric inputs, if the model can be fitted on those and not on all of the inputs."""
    kinds = study.table.frame.select(list(study.table.inputs)).schema
    numbers = tuple(name for name, kind in kinds.items() if kind.is_numeric() or kind == pl.Boolean)
    if not isinstance(study.learner, EstimatorLearner) or not 0 < len(numbers) < len(kinds):
        return ()
    return numbers if not _can_fit(study, kinds) and _can_fit(study, numbers) else ()


def _can_fit(study: Study, columns: Collection[str]) -> bool:
    train = study.train
    parts = min(max(len(train) // _TRIAL_ROWS, 1), 30_000)
    dealt = folds(train, parts, study.rng("columns"))
    few = train.take(with_every_class(train, dealt == dealt.min()).nonzero()[0])
    with contextlib.suppress(Exception):  # Anything can go wrong in the user's model.
        study.learner.fit(replace(few, inputs={name: few.inputs[name] for name in columns}))
        return True
    return False
