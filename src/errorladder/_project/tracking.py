"""Logging a result to MLflow."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from errorladder._core.errors import InputError, require
from errorladder._render.result import Result

_NAMED_BY = ("name", "limit")  # List items that have a name of their own to log under.
_PARAMETERS = ("metric", "focus", "verdict", "best", "unbiased")


def log_mlflow(result: Result, *, prefix: str = "errorladder") -> str:
    """Log any result to the active MLflow run, or to a new one, and return the run's id.

    Its figures become metrics such as `errorladder/rungs.dev`, its verdict and focus become tags,
    and its page and JSON become artifacts. It goes wherever MLflow is set to track.
    """
    if not isinstance(result, Result):
        raise InputError(
            f"log_mlflow takes a result, such as a diagnosis, got {type(result).__name__}."
        )
    mlflow = require("mlflow", extra="mlflow", feature="Logging to MLflow")
    try:
        return _logged(mlflow, result, prefix)
    except mlflow.MlflowException as error:
        raise InputError(f"MLflow did not take the result: {error}") from error


def _logged(mlflow: Any, result: Result, prefix: str) -> str:
    described, active = result.to_dict(), mlflow.active_run()
    del described["schema_version"]
    with (
        nullcontext(active) if active else mlflow.start_run() as run,
        tempfile.TemporaryDirectory() as folder,
    ):
        mlflow.log_metrics({f"{prefix}/{key}": value for key, value in _figures(described, "")})
        tags = {
            key: described[key] for key in _PARAMETERS if isinstance(described.get(key), str | bool)
        }
        mlflow.set_tags({f"{prefix}/{key}": value for key, value in tags.items()})
        for suffix in (".html", ".json"):
            result.save(Path(folder, type(result).__name__.lower() + suffix))
        mlflow.log_artifacts(folder, prefix)
        return run.info.run_id


def _figures(value: Any, key: str) -> Iterator[tuple[str, float]]:
    """Each number under its dotted path. An estimate's value stands under the estimate's own."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        yield key.strip(".") or "value", value
    elif isinstance(value, dict):
        for name, part in value.items():
            plain = re.sub(r"[^\w -]+", "_", name, flags=re.ASCII)[:60]
            yield from _figures(part, key if name == "value" else f"{key}.{plain}")
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict) and (name := next(filter(None, map(item.get, _NAMED_BY)), 0)):
                yield from _figures({str(name): item}, key)
