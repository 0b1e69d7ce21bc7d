"""One fit of one model on some rows, and what it said about the held-out rows."""

import functools
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from errorladder._core.table import SETS, Array, Outputs, Table
from errorladder._models.estimators.parts import estimators, library
from errorladder._models.knobs_known import turned
from errorladder._models.learner import Fitted, Learner

clock = time.perf_counter


@dataclass(frozen=True, eq=False)
class Trial:
    """A fit on the `rows` of the table, a mask, in which dev rows count `boost` times over.

    It is scored on dev, and with `probed` on a sample of train and train-dev too. The model is
    given each row `repeats` times.
    """

    learner: Learner
    rows: Array
    boost: float = 1.0
    probed: bool = False
    repeats: int = 1

    def train(self, table: Table) -> Table:
        """The rows to fit on, with their weights."""
        part = table.take(np.flatnonzero(self.rows).repeat(self.repeats))
        if self.boost == 1:
            return part
        boosts = np.where(part.sets == SETS.index("dev"), self.boost, 1.0)
        return replace(part, weights=boosts if part.weights is None else boosts * part.weights)


@dataclass(frozen=True, eq=False)
class Batch:
    """Trials that tell nothing unless all of them run. Lower ranks run first.

    They are expected to take as long as `fits` fits of the user's model, plus `seconds`.
    """

    pilot: str
    words: str
    trials: tuple[Trial, ...]
    rank: float
    fits: float
    seconds: float = 0.0
    settings: dict[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """A trial's outputs on dev and then on the probe, and how long each part took."""

    outputs: Outputs
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        """The whole trial's time."""
        return self.fit_seconds + self.predict_seconds


def timed_fit(learner: Learner, train: Table, scored: Table) -> tuple[Run, Fitted]:
    """Fit and predict, as the user would."""
    start = clock()
    fitted = learner.fit(train)
    middle = clock()
    return Run(fitted.predict(scored), middle - start, clock() - middle), fitted


def carry_out(table: Table, probed: Array, threads: int, trial: Trial | None) -> Run | str | None:
    """The trial's run, or why it failed. None holds the place of a run that is known already."""
    if trial is None:
        return None
    try:
        learner = _as_one_of_many(trial.learner, threads)
        scored = table.take(probed) if trial.probed else table.part("dev")
        with few_threads(threads, "openmp"):  # Its limit holds for the calling thread alone.
            return timed_fit(learner, trial.train(table), scored)[0]
    except Exception as error:  # Anything can go wrong in the user's model.
        return cause_of(error)


def cause_of(error: Exception) -> str:
    """An exception in one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def few_threads(threads: int, kind: str) -> Any:
    """A context in which the loaded libraries of this kind use at most so many threads."""
    pools = _thread_pools().select(user_api=kind)
    present = min((pool["num_threads"] for pool in pools.info()), default=threads)
    return pools.limit(limits=min(threads, present))


@functools.cache
def _thread_pools() -> ThreadpoolController:
    import sklearn.ensemble  # noqa: F401  It loads the OpenMP library that is to be limited.

    return ThreadpoolController()


def _as_one_of_many(learner: Learner, threads: int) -> Learner:
    """The learner with its share of the cores."""
    settings: dict[str, Any] = {}
    for prefix, part in estimators(learner.model):
        jobs, maker = part.get_params(deep=False).get("n_jobs", 1), library(part)
        if jobs is None:  # One core to scikit-learn, and all of them to the others.
            jobs = 1 if maker == "sklearn" else -1
        if maker == "catboost":
            settings[f"{prefix}thread_count"] = threads
        elif not 0 < jobs <= threads:
            settings[f"{prefix}n_jobs"] = threads
    return learner.with_model(turned(learner.model, settings)) if settings else learner
