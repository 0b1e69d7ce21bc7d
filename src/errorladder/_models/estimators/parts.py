"""What can be read off an estimator: its parts, the columns that it reads, what `fit` takes."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from errorladder._core.table import Table


def library(estimator: Any) -> str:
    """The top-level package that defines the estimator."""
    return type(estimator).__module__.partition(".")[0]


def unfitted(model: Any) -> Any:
    """An unfitted copy, even where the constructor copies its arguments, as CatBoost's does."""
    try:
        return clone(model, safe=False)
    except RuntimeError:
        settings = model.get_params(deep=False)
    if isinstance(model, Pipeline):
        settings["steps"] = [(name, unfitted(step)) for name, step in model.steps]
    elif library(model) == "catboost":  # With tuples, the user's own `clone` works too.
        settings = {n: tuple(v) if isinstance(v, list) else v for n, v in settings.items()}
    else:
        settings = {name: unfitted(value) for name, value in settings.items()}
    return type(model)(**settings)


def estimators(model: Any) -> Iterator[tuple[str, Any]]:
    """The model and each estimator inside it, with the prefix that its settings go by.

    What is frozen is left out, since copies share it with the user's own model.
    """
    if not hasattr(model, "get_params"):
        return
    inside = ((f"{name}__", part) for name, part in model.get_params(deep=True).items())
    parts = [("", model), *inside]
    frozen = tuple(prefix for prefix, part in parts if isinstance(part, FrozenEstimator))
    for prefix, part in parts:
        is_estimator = hasattr(part, "get_params") and not inspect.isclass(part)
        if is_estimator and not prefix.startswith(frozen):
            yield prefix, part


def final_step(model: Any) -> tuple[str, Any]:
    """The estimator at the end of nested Pipelines, with the prefix that its settings go by."""
    if not isinstance(model, Pipeline):
        return "", model
    name, last = model.steps[-1]
    prefix, final = final_step(last)
    return f"{name}__{prefix}", final


def first_steps(model: Any) -> list[Any]:
    """The estimators that get the inputs as they stand, inside any Pipelines and wrappers."""
    inner = [model.steps[0][1]] if isinstance(model, Pipeline) else _wrapped(model)
    return [step for part in inner for step in first_steps(part)] or [model]


def _wrapped(model: Any) -> list[Any]:
    """The estimators that a search, a calibration, a stack or the like hands its inputs on to."""
    if library(model) not in ("sklearn", "errorladder") or getattr(model, "passthrough", False):
        return []
    named = getattr(model, "estimators", None) or getattr(model, "transformer_list", ())
    alone = (getattr(model, name, None) for name in ("estimator", "regressor"))
    return [part for part in (*alone, *dict(named).values()) if hasattr(part, "fit")]


def takes_texts(model: Any) -> bool:
    """Whether the model starts with a vectorizer, which takes a list of texts and not a frame."""
    return any(isinstance(step, CountVectorizer | HashingVectorizer) for step in first_steps(model))


def known_columns(model: Any) -> tuple[str, ...]:
    """The columns that a fitted model was given, in order."""
    if library(model) == "catboost":
        return tuple(model.feature_names_ or ())
    return tuple(map(str, getattr(model, "feature_names_in_", ())))


def named_columns(model: Any) -> tuple[str, ...]:
    """The only columns that the model reads, where its first steps pick them all by name."""
    names = []
    for step in first_steps(model):
        if not isinstance(step, ColumnTransformer) or step.remainder != "drop":
            return ()
        names += _picked(step)
    return tuple(names) if all(isinstance(name, str) for name in names) else ()


def may_drop_columns(model: Any, table: Table) -> bool:
    """Whether any Pipeline in the model has a step ahead of its last that may leave inputs out."""
    pipelines = [part for _, part in estimators(model) if isinstance(part, Pipeline)]
    steps = [step for each in pipelines for _, step in each.steps[:-1] if hasattr(step, "fit")]
    parts = [*steps, *(part for step in steps for _, part in estimators(step))]
    return any(_may_drop(part, table) for part in parts)


def _may_drop(step: Any, table: Table) -> bool:
    if not isinstance(step, ColumnTransformer):
        is_own_code = library(step) not in ("sklearn", "errorladder") or hasattr(step, "func")
        return is_own_code or isinstance(step, FrozenEstimator)
    if any(part == "drop" for _, part, _ in step.transformers):
        return True
    picked = _picked(step)
    is_listed = all(isinstance(name, str | int) for name in picked)
    return step.remainder == "drop" and not (is_listed and len({*picked}) >= len(table.inputs))


def _picked(columns: ColumnTransformer) -> list[Any]:
    """Its names or positions of columns, and any slices or functions that choose some."""
    return [name for _, _, names in columns.transformers for name in np.atleast_1d(names).tolist()]


def weight_keyword(model: Any) -> str | None:
    """The argument of `fit` that takes row weights, if there is one."""
    prefix, final = final_step(model)
    inner = [weight_keyword(part) for part in _wrapped(final)]
    if isinstance(final, BaseSearchCV | TransformedTargetRegressor):  # They hand keywords on.
        return prefix + inner[0] if inner and inner[0] else None
    if library(final) == "sklearn" and {*inner} - {"sample_weight"}:
        return None  # It would fit its parts without the weights.
    takes = getattr(final, "takes_weights", _fit_takes(final, "sample_weight"))
    return f"{prefix}sample_weight" if takes else None


def groups_keyword(model: Any) -> str | None:
    """The argument of `fit` that takes each row's group, if the model asks for those."""
    prefix, final = final_step(model)
    by_group = isinstance(final, BaseSearchCV) and "Group" in type(final.cv).__name__
    return f"{prefix}groups" if by_group or _fit_takes(final, "groups") else None


def _fit_takes(model: Any, argument: str) -> bool:
    return hasattr(model, "fit") and argument in inspect.signature(model.fit).parameters
