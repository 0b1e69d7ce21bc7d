"""Calling an estimator's `fit` with what its owner would have given it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from errorladder._core.table import Array
from errorladder._models.estimators.parts import (
    estimators,
    final_step,
    first_steps,
    groups_keyword,
    library,
    unfitted,
    weight_keyword,
)

_BOOSTERS = ("lightgbm", "xgboost", "catboost")
_STOPPING = ("early_stopping_rounds", "early_stopping_round", "od_wait", "use_best_model")
_QUIET: dict[str, dict[str, Any]] = {"lightgbm": {"verbose": -1}, "catboost": {"silent": True}}
_CHATTY = {"verbose", "verbosity", "silent", "logging_level", "verbose_eval"}
_MOST_COPIES = 3  # Resampling for weights grows the rows at most this many times.


def seeded_copy(model: Any, seed: int) -> Any:
    """An unfitted copy of the model, with every unset random state fixed."""
    copy, originals = unfitted(model), dict(estimators(model))
    for prefix, part in estimators(copy):
        settings = part.get_params(deep=False)
        if library(part) == "catboost":  # It lists only the settings that were given.
            part.set_params(allow_writing_files=settings.get("allow_writing_files", False))
            original = originals[prefix]  # Its categories may have been named to `fit` alone.
            if original.is_fitted() and (categories := original.get_cat_feature_indices()):
                part.set_params(cat_features=tuple(settings.get("cat_features", categories)))
        elif settings.get("random_state", seed) is None:
            part.set_params(random_state=seed)
    return copy


def fitted_copy(
    model: Any,
    X: Any,
    y: Any,
    weights: Array | None = None,
    groups: Array | None = None,
    seed: int = 0,
) -> Any:
    """A copy of the model, fitted. Where it takes no weights, rows are repeated in proportion."""
    model, keywords = _quiet(unfitted(model)), {}
    _name_categories(model, X)
    if weights is not None and (keyword := weight_keyword(model)):
        keywords[keyword] = weights
    elif weights is not None:
        rows = _resampled(np.asarray(weights), seed)
        X, y, groups = (part if part is None else _rows(part, rows) for part in (X, y, groups))
    if groups is not None and (keyword := groups_keyword(model)):
        keywords[keyword] = groups
    fitted, final = model, final_step(model)[1]
    stops = library(final) in _BOOSTERS and _stops_early(final)
    # XGBoost refuses labels other than 0, 1, 2..., and LightGBM misreads them in rows to stop on.
    needs_codes = library(final) == "xgboost" or (library(final) == "lightgbm" and stops)
    if needs_codes and hasattr(final, "predict_proba") and np.ndim(y) == 1:
        classes, y = np.unique(y, return_inverse=True)
        if classes.tolist() != list(range(len(classes))):
            fitted = Coded(model, classes)
    if stops:
        _fit_stopping_early(model, X, np.asarray(y), weights, groups)
    else:
        with config_context(**({"enable_metadata_routing": False} if keywords else {})):
            model.fit(X, y, **keywords)
    return fitted


@dataclass(frozen=True, eq=False)
class Coded:
    """A fitted `estimator` that knows the `classes_` only by their places, from 0 up."""

    estimator: Any
    classes_: Array

    def predict_proba(self, X: Any) -> Array:
        return class_shares(getattr(self.estimator, "predict_proba", self.estimator.predict)(X))

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def class_shares(probabilities: Any) -> Array:
    """Rows by classes, where one number a row is the chance of the second of two."""
    given = np.asarray(probabilities, dtype=np.float64)
    return np.column_stack([1 - given, given]) if given.size == len(given) else given


def held_out(rows: int, groups: Array | None, rng: np.random.Generator, parts: int = 10) -> Array:
    """A mask of one row in `parts`, to check on while learning. Groups stay whole."""
    groups = np.arange(rows) if groups is None else groups
    units = rng.permutation(np.unique(groups))
    return np.isin(groups, units[: -(-len(units) // parts)]) & (len(units) > 1)


def _stops_early(booster: Any) -> bool:
    return any(map(booster.get_params().get, _STOPPING)) or bool(_stopping_callbacks(booster))


def _stopping_callbacks(booster: Any) -> list[Any]:
    """XGBoost alone takes its callbacks as a setting."""
    callbacks = booster.get_params().get("callbacks") or ()
    return [callback for callback in callbacks if hasattr(callback, "stopping_history")]


def _fit_stopping_early(
    model: Any, X: Any, y: Array, weights: Array | None, groups: Array | None
) -> None:
    """Fit a booster that needs rows to stop on. Dev is not for that, so they come out of train."""
    final = final_step(model)[1]
    seed = final.get_params().get("random_state")
    held = held_out(len(y), groups, np.random.default_rng(seed if isinstance(seed, int) else 0))
    if hasattr(final, "predict_proba") and y.ndim == 1:  # It must learn every class.
        held[np.unique(y, return_index=True)[1]] = False
    inputs, checked = (_rows(X, np.flatnonzero(mask)) for mask in (~held, held))
    while isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            if hasattr(step, "fit"):
                inputs, checked = step.fit_transform(inputs, y[~held]), step.transform(checked)
        model = model[-1]
    stopping: dict[str, Any] = {"eval_set": [(checked, y[held])]}
    if library(final) == "lightgbm":
        stopping = {"eval_X": checked, "eval_y": y[held]}
    elif library(final) == "xgboost":
        stopping["verbose"] = False
        for callback in _stopping_callbacks(final):  # A copy remembers its owner's fit.
            callback.data, callback.stopping_history, callback.current_rounds = None, {}, 0
    shares = None if weights is None else np.asarray(weights)[~held]
    final.fit(inputs, y[~held], sample_weight=shares, **stopping)


def _name_categories(model: Any, X: Any) -> None:
    """CatBoost does not find the category columns by their type, as the other boosters do."""
    for step in first_steps(model) if library(X) == "pandas" else ():
        is_unset = library(step) == "catboost" and "cat_features" not in step.get_params()
        if is_unset and (names := tuple(X.select_dtypes("category"))):
            step.set_params(cat_features=names)


def _rows(values: Any, rows: Array) -> Any:
    taken = _safe_indexing(values, rows)
    return taken.reset_index(drop=True) if library(taken) == "pandas" else taken


def _quiet(model: Any) -> Any:
    """The model, without the chatter that its library makes unless it is told otherwise."""
    for _, part in estimators(model):
        if library(part) in _QUIET and not _CHATTY & part.get_params(deep=False).keys():
            part.set_params(**_QUIET[library(part)])
    return model


def _resampled(weights: Array, seed: int) -> Array:
    """Rows repeated in proportion to their weights, a typical row once (systematic sampling)."""
    copies = weights / np.median(weights[weights > 0])
    copies *= min(1.0, _MOST_COPIES * len(weights) / copies.sum())
    edges = np.floor(np.cumsum(copies) + np.random.default_rng(seed).random()).astype(np.int64)
    return np.repeat(np.arange(len(weights)), np.diff(edges, prepend=0))
