"""The `compare` and `check` commands."""

from typing import Annotated, Any

import typer

import errorladder as el
from errorladder._cli.app import DataArgument, MetricOption, SeedOption, command
from errorladder._cli.project import GoalOption, ProjectOption

_Limits = Annotated[
    list[str] | None,
    typer.Option("--limit", help='Such as "recall >= 0.9", on top of the goal\'s. Repeatable.'),
]
_Tolerance = Annotated[str | None, typer.Option(help="The largest fall that does not count.")]


@command("From predictions")
def compare(
    data: Annotated[
        list[str] | None, typer.Argument(metavar="DATA...", help="One table, or one per model.")
    ] = None,
    predictions: Annotated[
        list[str] | None, typer.Option(help="The models' columns, comma-separated.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="The column that names each row's model.")
    ] = None,
    where: Annotated[str | None, typer.Option(help="Compare on these rows only (SQL).")] = None,
    prefer: Annotated[str | None, typer.Option(help="The model that you would pick.")] = None,
    metric: MetricOption = "auto",
    limits: _Limits = None,
    tolerance: _Tolerance = None,
    goal: GoalOption = None,
    project: ProjectOption = None,
    seed: SeedOption = 0,
    **options: Any,
) -> "el.Comparison":
    """Rank models on dev, and name the best if the rows can tell."""
    return el.compare(
        data[0] if data and len(data) == 1 else data or None,
        predictions=predictions,
        model=model,
        where=where,
        prefer=prefer,
        metric=metric,
        limits=limits or (),
        tolerance=tolerance,
        goal=goal,
        project=project,
        seed=seed,
        **options,
    )


@command("From predictions")
def check(
    data: DataArgument = None,
    baseline: Annotated[
        str | None, typer.Option(help="The predictions to stay level with.")
    ] = None,
    metric: MetricOption = "auto",
    limits: _Limits = None,
    tolerance: _Tolerance = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Totals only, with no rows: a page to pass on.")
    ] = False,
    goal: GoalOption = None,
    seed: SeedOption = 0,
    **options: Any,
) -> "el.Check":
    """The gate for CI. Exits 0 for pass, 1 for fail and 3 for cannot tell."""
    found = el.check(
        data,
        baseline=baseline,
        metric=metric,
        limits=limits or (),
        tolerance=tolerance,
        goal=goal,
        seed=seed,
        **options,
    )
    return found.summary() if summary else found
