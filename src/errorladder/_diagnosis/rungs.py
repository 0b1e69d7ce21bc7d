"""The loss on each set that has a model's outputs."""

from collections.abc import Mapping
from dataclasses import dataclass

from errorladder._core.errors import InputError
from errorladder._core.estimate import Estimate
from errorladder._core.table import SetName, Table, set_title
from errorladder._io.outputs import answered
from errorladder._metrics import Metric, Summary, UndefinedMetric, summarize, tolerance_for


@dataclass(frozen=True, slots=True)
class Rungs:
    """The losses in ladder order, dev's baseline and tolerance, and why any set is absent."""

    losses: dict[str, Estimate]
    baseline: float | None
    tolerance: float
    notes: tuple[str, ...]


def summarize_sets(table: Table, metric: Metric) -> dict[SetName, Summary]:
    """Summarize each set, but for those where the model answered no row at all."""
    arrays = table.without_columns()
    parts = {name: arrays.part(name) for name in table.sizes()}
    return {name: summarize(metric, part) for name, part in parts.items() if answered(part).any()}


def measure_rungs(summaries: Mapping[SetName, Summary], metric: Metric, seed: int) -> Rungs:
    """Each set's loss. Only dev must have one."""
    if "dev" not in summaries:
        raise InputError(
            "No dev row has a prediction. Add a `prediction` column or name yours with "
            "prediction=. To have a first model trained for you, use `run`."
        )
    losses: dict[str, Estimate] = {}
    notes = []
    for name, summary in summaries.items():
        try:
            losses[name] = summary.estimate(seed)
        except UndefinedMetric as error:
            if name == "dev":
                raise
            notes.append(f"The ladder leaves {set_title(name)} out. {error}")
    notes += summaries["dev"].notes()
    baseline = summaries["dev"].constant_loss()
    scale = losses["dev"].value if baseline is None and not metric.is_rate else baseline
    return Rungs(losses, baseline, tolerance_for(metric, scale), tuple(notes))
