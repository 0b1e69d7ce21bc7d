"""Other families of model to try in place of the user's, on the same features."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from errorladder._core.table import Table
from errorladder._models.features.columns import Columns
from errorladder._models.first import FirstModel, first_model
from errorladder._models.learner_estimator import (
    estimators,
    final_step,
    library,
    takes_texts,
    unfitted,
)

_WIDTHS = {"number": 1, "category": 5, "date": 5}  # About how many features a column becomes.
_WIDE = 150
_MOST_KERNEL_ROWS = 10_000
_SLOW = {
    "n_estimators": 400,
    "learning_rate": 0.05,
    "colsample_bytree": 0.6,
    "min_child_samples": 5,
    "reg_lambda": 1.0,
}


@dataclass(frozen=True)
class Family:
    """An unfitted model, its name in prose, and a guess at its time on one core.

    Lower ranks are tried first. One that `blends` can be averaged with the others.
    """

    name: str
    model: Any
    rank: float
    seconds_per_row: float
    fixed_seconds: float = 0.03
    blends: bool = True


def families(model: Any, table: Table, seed: int) -> list[Family]:
    """The families that suit the table.

    A Pipeline keeps its own steps, and only its last one is replaced. Models that read the raw
    columns are left out if it may be dropping some, since those may be dropped for a reason.
    """
    if not table.inputs or table.task not in ("binary", "multiclass", "regression", "multilabel"):
        return []
    first = first_model(table, seed)
    strong = final_step(first)[1]
    width = sum(_WIDTHS.get(kind, _WIDE) for kind in table.inputs.values())
    outputs = 1 if table.task in ("binary", "regression") else len(table.classes)
    boosted = "lightgbm" in {library(part) for _, part in estimators(strong)}
    name = "gradient-boosted trees" if boosted else f"a {type(strong).__name__}"
    cost = outputs * (5e-6 + 3e-7 * width if boosted else 2e-7 * width)
    has_steps = isinstance(model, Pipeline) and len(model) > 1
    reads_all = not has_steps or not (takes_texts(model) or may_drop_columns(model, table))
    front = model if has_steps else first

    found = [Family(name, _with_last(front, strong), 0.0, cost, 0.03 + 0.015 * outputs, boosted)]
    if has_steps and reads_all and not {*table.inputs.values()} <= _WIDTHS.keys():
        found.append(Family(f"{name} on built-in features", first, 0.7, cost + 3e-4, blends=False))
    if not boosted or table.task == "multilabel":
        return found
    regression = table.task == "regression"
    forest = _with_last(front, _forest(regression, seed))
    found.append(Family("a forest of extra trees", forest, 0.6, 4e-5 + 8e-7 * width, 0.08))
    for size, rank, leaves, times in (("small", 2.8, 0.3, 3), ("large", 3.4, 1.5, 5)):
        slow = clone(strong).set_params(
            **_SLOW, num_leaves=max(4, round(leaves * strong.num_leaves))
        )
        seconds = times * cost, times * found[0].fixed_seconds
        found.append(
            Family(f"slowly boosted {size} trees", _with_last(front, slow), rank, *seconds)
        )
    if reads_all:
        scaled = FirstModel([("columns", Columns.of(table, None, seed)), ("model", strong)])
        linear = _with_last(scaled, _linear(regression))
        found.append(Family("a linear model", linear, 0.8, 2e-7 * width * outputs**0.5))
        if (rows := len(table.rows("train"))) <= _MOST_KERNEL_ROWS:
            kernel = _with_last(scaled, _kernel(regression))
            cost = rows * (3e-8 + 1e-9 * width)
            found.append(Family("a support vector machine", kernel, 1.5, cost, blends=regression))
    return found


def _with_last(model: Any, last: Any) -> Any:
    """An unfitted copy of the Pipeline, with another estimator at the very end."""
    return unfitted(model).set_params(**{final_step(model)[0].removesuffix("__"): clone(last)})


def may_drop_columns(model: Any, table: Table) -> bool:
    """Whether a step ahead of the model's last may leave some inputs out."""
    front = [part for prefix, part in estimators(model) if part is not final_step(model)[1]]
    for part in front:
        if library(part) not in ("sklearn", "errorladder") or hasattr(part, "func"):
            return True
        if isinstance(part, ColumnTransformer) and _drops(part, table):
            return True
    return False


def _drops(columns: ColumnTransformer, table: Table) -> bool:
    if any(step == "drop" for _, step, _ in columns.transformers):
        return True
    chosen = [[names] if isinstance(names, str) else names for _, _, names in columns.transformers]
    if columns.remainder != "drop":
        return False
    if any(callable(names) or isinstance(names, int | slice) for names in chosen):
        return True
    return len({name for names in chosen for name in names}) < len(table.inputs)


def _forest(regression: bool, seed: int) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    if regression:
        return ExtraTreesRegressor(60, max_features=0.6, random_state=seed)
    return ExtraTreesClassifier(80, max_features=0.3, random_state=seed)


def _linear(regression: bool) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    return Ridge(alpha=3.0) if regression else LogisticRegression(C=0.3, max_iter=200)


def _kernel(regression: bool) -> Any:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, SVR

    if regression:
        return TransformedTargetRegressor(SVR(C=1.0), transformer=StandardScaler())
    return SVC(C=2.0)
