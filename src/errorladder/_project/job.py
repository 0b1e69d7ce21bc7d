"""One call's table, metric and floor, settled from its arguments first and the goal second."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from errorladder._core.figures import Figure, parse_figure
from errorladder._core.options import Data
from errorladder._core.table import Table
from errorladder._diagnosis.floor import Floor, as_floor
from errorladder._diagnosis.limits import LimitCheck, check_limit, parse_limit
from errorladder._io import load
from errorladder._metrics import Metric, choose_metric, default_tolerance, implied_task
from errorladder._project.folder import Project, project_folder, refuse_unwritable
from errorladder._project.goal import Goal, as_goal
from errorladder._project.runs import record_run
from errorladder._project.store import Run, Store


@dataclass(frozen=True)
class Job:
    """A table under a goal. What derives from it is worked out on first use."""

    table: Table
    goal: Goal
    project: Project = None
    name: str | None = None
    seed: int = 0

    def on(self, table: Table) -> "Job":
        """The same job on the table once it is split, sliced or has outputs."""
        return replace(self, table=table)

    @cached_property
    def metric(self) -> Metric:
        return choose_metric(self.goal.costs or self.goal.metric, self.table)

    @cached_property
    def floor(self) -> Floor | None:
        return as_floor(self.goal.floor, self.metric)

    @cached_property
    def tolerance(self) -> float:
        if self.goal.tolerance is None:
            return default_tolerance(self.metric, self.table.part("dev"))
        return parse_figure(self.goal.tolerance, name="The tolerance", rate=self.metric.is_rate)

    def limits(
        self, rows: Table | None = None, *, on_columns: bool = True
    ) -> tuple[LimitCheck, ...]:
        """The verdict on each limit, on dev unless other rows of the table are given.

        Limits `on_columns`, such as latency, describe the user's model and not one fitted here.
        """
        limits = [parse_limit(text) for text in self.goal.limits]
        limits = [limit for limit in limits if on_columns or limit.metric]
        if not limits:
            return ()
        rows = self.goal.unweighted(self.table.part("dev") if rows is None else rows)
        return tuple(check_limit(limit, rows, self.seed) for limit in limits)

    def record(self, command: str, result: Any = None, *, opened_test: bool = False) -> Run | None:
        """Add the run to the project's record, if there is a project."""
        if not self.project:
            return None
        settings = {
            "limits": self.goal.limits,
            "weights": self.goal.weights,
            "tolerance": self.tolerance if "dev" in self.table.sizes() else None,
            "floor": getattr(result, "floor", None),
            "seed": self.seed,
        }
        return record_run(
            Store(project_folder(self.project, create=True)),
            command,
            self.name,
            self.table,
            self.metric,
            settings,
            gaps=getattr(result, "gaps", {}),
            opened_test=opened_test,
        )


def settle_goal(
    goal: Any, metric: Any = "auto", floor: Any = None, tolerance: Figure | None = None
) -> Goal:
    """The goal, overridden by whichever of a call's own arguments were given."""
    goal = as_goal(goal)
    if metric is not None and not (isinstance(metric, str) and metric == "auto"):
        is_costs = isinstance(metric, dict)
        goal = replace(
            goal, metric="auto" if is_costs else metric, costs=metric if is_costs else None
        )
    return replace(
        goal,
        floor=goal.floor if floor is None else floor,
        tolerance=goal.tolerance if tolerance is None else tolerance,
    )


def table_options(goal: Goal, options: Any) -> dict[str, Any]:
    """The call's own options, over those that the goal states or implies."""
    implied = {
        "weight": goal.weights if isinstance(goal.weights, str) else None,
        "task": None if goal.costs else implied_task(goal.metric),
    }
    layers = (implied, goal.table, options)
    return {name: value for layer in layers for name, value in layer.items() if value is not None}


def load_for(goal: Goal, data: Data, options: Any) -> Table:
    """The table, read as the goal says and with its weights."""
    return goal.weighted(load(data, **table_options(goal, options)))


def open_job(
    data: Data,
    options: Any,
    *,
    goal: Any = None,
    metric: Any = "auto",
    floor: Any = None,
    tolerance: Figure | None = None,
    project: Project = None,
    name: str | None = None,
    seed: int = 0,
) -> Job:
    """Read the goal and the table. A project that cannot be written is refused before any work."""
    goal = settle_goal(goal, metric, floor, tolerance)
    if project:
        refuse_unwritable(project_folder(project))
    return Job(load_for(goal, data, options), goal, project, name, seed)
