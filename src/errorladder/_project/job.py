"""One call's table, metric and floor, settled from its arguments first and the goal second."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from errorladder._core.atomic import refuse_unwritable
from errorladder._core.figures import Figure, parse_figure
from errorladder._core.options import Data
from errorladder._core.table import Table
from errorladder._diagnosis.floor import Floor, as_floor
from errorladder._diagnosis.limits import LimitCheck, check_limit, parse_limit
from errorladder._io import load
from errorladder._io.rows import Rows, as_rows
from errorladder._metrics import Metric, choose_metric, default_tolerance, implied_task, summarize
from errorladder._project.folder import Project, project_folder
from errorladder._project.goal import Goal, as_goal
from errorladder._project.runs import record_run
from errorladder._project.store import Run, Store
from errorladder._project.streaming import Streaming, open_streams


@dataclass(frozen=True)
class Job:
    """A table under a goal. What derives from it is worked out on first use.

    With a `stream`, the table is only its outline, and all figures must come from `rows`.
    """

    table: Table
    goal: Goal
    project: Project = None
    name: str | None = None
    seed: int = 0
    stream: Rows | None = None

    def on(self, rows: Table | Rows) -> "Job":
        """The same job on the table once it is split, sliced or has outputs."""
        rows = as_rows(rows)
        return replace(self, table=rows.outline, stream=rows if rows.is_streamed else None)

    @property
    def rows(self) -> Rows:
        """Every row, whether in memory or streamed."""
        return Rows(self.table) if self.stream is None else self.stream

    @cached_property
    def wanted(self) -> Any:
        """The metric that the goal asks for, which may still be `auto`."""
        wanted = self.goal.costs or self.goal.metric
        if wanted == "auto" and self.goal.weighs_classes(self.table):
            reason = "The metric is error, because the goal's weights say what each class is worth."
            return replace(choose_metric("error", self.table), reason=reason)
        return wanted

    @cached_property
    def metric(self) -> Metric:
        return choose_metric(self.wanted, self.rows.telling(self.wanted))

    @cached_property
    def floor(self) -> Floor | None:
        return as_floor(self.goal.floor, self.metric)

    @cached_property
    def tolerance(self) -> float:
        if self.goal.tolerance is None and self.stream is not None:
            return self.stream.part("dev").total(partial(summarize, self.metric)).tolerance()
        if self.goal.tolerance is None:
            return default_tolerance(self.metric, self.table.part("dev"))
        return parse_figure(self.goal.tolerance, name="The tolerance", rate=self.metric.is_rate)

    def limits(
        self, rows: Table | Rows | None = None, *, on_columns: bool = True
    ) -> tuple[LimitCheck, ...]:
        """The verdict on each limit, on dev unless other rows of the table are given.

        Limits `on_columns`, such as latency, describe the user's model and not one fitted here.
        """
        limits = [parse_limit(text) for text in self.goal.limits]
        limits = [limit for limit in limits if on_columns or limit.metric]
        if not limits:
            return ()
        rows = self.rows.part("dev") if rows is None else as_rows(rows)
        rows = rows.mapped(self.goal.unweighted) if self.goal.weight_conditions else rows
        return tuple(check_limit(limit, rows, self.seed) for limit in limits)

    def record(self, command: str, result: Any = None, *, opened_test: bool = False) -> Run | None:
        """Add the run to the project's record, if there is a project."""
        if not self.project:
            return None
        settings = {
            "limits": self.goal.limits,
            "weights": self.goal.weights,
            "tolerance": self.tolerance if "dev" in self.rows.sizes() else None,
            "floor": getattr(result, "floor", None),
            "seed": self.seed,
        }
        return record_run(
            Store(project_folder(self.project, create=True)),
            command,
            self.name,
            self.rows,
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
    streaming: Streaming | None = None,
    compact: bool = False,
) -> Job:
    """Read the goal and the table. A project that cannot be written is refused before any work.

    A caller that works from `job.rows` passes `streaming`, and large Parquet is then not loaded.
    `compact` is that of `load`.
    """
    goal = settle_goal(goal, metric, floor, tolerance)
    if project:
        refuse_unwritable(project_folder(project))
    streams = streaming and open_streams({"": data}, goal, table_options(goal, options), streaming)
    if streams:
        return Job(streams[""].outline, goal, project, name, seed, streams[""])
    return Job(load_for(goal, data, {**options, "compact": compact}), goal, project, name, seed)
