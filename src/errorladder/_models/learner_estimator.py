"""Fitting and asking estimators in scikit-learn's style, on the user's own columns and labels."""

import importlib.util
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from errorladder._core.classes import encode
from errorladder._core.errors import InputError, listing
from errorladder._core.table import MISSING, Array, Outputs, Table
from errorladder._io.media import with_whole_paths
from errorladder._models.learner import Learner

# Families whose `predict` is the most probable class, so that one pass gives both.
_MOST_PROBABLE = (
    "sklearn.ensemble._forest",
    "sklearn.ensemble._gb",
    "sklearn.ensemble._hist",
    "sklearn.neighbors._classification",
    "sklearn.linear_model._logistic",
    "sklearn.neural_network",
    "sklearn.tree",
    "lightgbm.",
    "errorladder._models.blend",
)
_WRAPPERS = (TransformedTargetRegressor, GridSearchCV, RandomizedSearchCV)
_QUIET: dict[str, dict[str, Any]] = {"lightgbm": {"verbose": -1}, "catboost": {"silent": True}}
_CHATTY = {"verbose", "verbosity", "silent", "logging_level", "verbose_eval"}
_MOST_COPIES = 3  # Resampling for weights grows the rows at most this many times.


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """Fits copies of an unfitted estimator. `columns` are those it was once fitted on, if known."""

    model: Any
    columns: tuple[str, ...] = ()
    seed: int = 0

    @classmethod
    def of(cls, model: Any, seed: int) -> "EstimatorLearner":
        """The learner for a copy of the model, with every unset random state fixed."""
        copy = unfitted(model)
        for _, part in estimators(copy):
            settings = part.get_params(deep=False)
            if library(part) == "catboost":  # It lists only the settings that were given.
                part.set_params(allow_writing_files=settings.get("allow_writing_files", False))
            elif settings.get("random_state", seed) is None:
                part.set_params(random_state=seed)
        return cls(copy, known_columns(model), seed)

    def with_model(self, model: Any) -> Learner:
        if hasattr(model, "as_learner"):
            return model.as_learner()
        return replace(self.of(model, self.seed), columns=self.columns)

    def fit(self, train: Table) -> "FittedEstimator":
        model = _quiet(unfitted(self.model))
        weights = {}
        if train.weights is not None:
            if keyword := weight_keyword(model):
                weights = {keyword: train.weights}
            else:
                train = train.take(_resampled(train.weights, self.seed))
        inputs, labels = model_inputs(model, train, self.columns), model_labels(train)
        with config_context(**({"enable_metadata_routing": False} if weights else {})):
            model.fit(inputs, labels, **weights)
        return FittedEstimator(model, self.columns)


@dataclass(frozen=True)
class FittedEstimator:
    """A fitted estimator, whose answers are matched to a table's classes by name."""

    model: Any
    columns: tuple[str, ...] = ()

    def predict(self, table: Table) -> Outputs:
        inputs = model_inputs(self.model, table, self.columns)
        if table.is_classification:
            return self._classify(inputs, table)
        predicted = np.asarray(self.model.predict(inputs))
        if table.task == "multilabel":
            if not np.isin(predicted, (0, 1)).all():
                raise InputError("With several labels, the model must predict 0 or 1 for each.")
            return Outputs(predicted.astype(np.int8), self._label_probabilities(inputs))
        predicted = _one_per_row(predicted, table)
        return Outputs(predicted.astype(object if table.task == "transcript" else np.float64))

    def _classify(self, inputs: Any, table: Table) -> Outputs:
        model, probabilities, score = self.model, None, None
        codes = encode(model.classes_, table.classes) if hasattr(model, "classes_") else None
        if codes is not None and hasattr(model, "predict_proba"):
            given = np.asarray(model.predict_proba(inputs), dtype=np.float64)
            given = given[:, : len(codes)]  # LightGBM gives two columns for a lone class.
            probabilities = np.zeros((len(table), len(table.classes)))
            probabilities[:, codes[codes != MISSING]] = given[:, codes != MISSING]
            if type(final_step(model)[1]).__module__.startswith(_MOST_PROBABLE):
                return Outputs(codes[given.argmax(axis=1)], probabilities)
        elif codes is not None and table.task == "binary" and hasattr(model, "decision_function"):
            score = np.asarray(model.decision_function(inputs), dtype=np.float64)
            score = score if codes[-1] == table.positive else -score
        answers = _one_per_row(np.asarray(model.predict(inputs)), table)
        predicted = encode(answers, table.classes)
        if len(table) and (predicted == MISSING).all():
            raise InputError(
                f"The model predicts {listing(answers[:3])}, but the classes are "
                f"{listing(table.classes)}. Use a classifier, or pass task='regression'."
            )
        return Outputs(predicted, probabilities, score)

    def _label_probabilities(self, inputs: Any) -> Array | None:
        if not hasattr(self.model, "predict_proba"):
            return None
        given = self.model.predict_proba(inputs)
        if not isinstance(given, list):
            return np.asarray(given, dtype=np.float64)
        pairs = zip(given, self.model.classes_, strict=True)
        return np.column_stack([shares @ (np.asarray(classes) == 1) for shares, classes in pairs])


def model_inputs(model: Any, table: Table, columns: tuple[str, ...] = ()) -> Any:
    """The input columns, in the kind of frame that the user's own code would hand the model."""
    known = columns and all(name in table.inputs for name in columns)
    frame = with_whole_paths(table).frame.select(columns if known else list(table.inputs))
    if not frame.width:
        raise InputError("The table has no input columns to fit a model on. Add the features.")
    if frame.width == 1 and takes_texts(model):
        return frame.to_series().fill_null("").to_list()
    if table.origin == "polars" or getattr(model, "reads_polars", False):
        return frame
    return _as_pandas(frame, table) if importlib.util.find_spec("pandas") else frame


def with_all_levels(table: Table) -> Table:
    """The table, in which any subset of a pandas category column knows all of its levels."""
    if table.origin != "pandas":
        return table
    columns = [table.frame[name] for name in table.inputs]
    fixed = [
        column.cast(pl.Enum(column.cast(pl.String).drop_nulls().unique().sort()))
        for column in columns
        if column.dtype == pl.Categorical
    ]
    return replace(table, frame=table.frame.with_columns(fixed))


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


def model_labels(table: Table) -> Array:
    """The labels as the user wrote them. Unknown ones among several labels are NaN."""
    if table.truth is None:
        raise InputError("Fitting a model needs labels. Name their column with label=.")
    if table.is_classification:
        return table.frame[table.roles.labels[0]].to_numpy(writable=True)
    if table.task == "multilabel" and (table.truth == MISSING).any():
        return np.where(table.truth == MISSING, np.nan, table.truth)
    return table.truth.copy()


def known_columns(model: Any) -> tuple[str, ...]:
    """The columns that a fitted model was given, in order."""
    return tuple(map(str, getattr(model, "feature_names_in_", ())))


def named_columns(model: Any) -> tuple[str, ...]:
    """The only columns that the model reads, where its first step picks them all by name."""
    if isinstance(model, Pipeline):
        return named_columns(model.steps[0][1])
    if not isinstance(model, ColumnTransformer) or model.remainder != "drop":
        return ()
    picks = [np.atleast_1d(names).tolist() for _, _, names in model.transformers]
    names = tuple(name for pick in picks for name in pick)
    return names if all(isinstance(name, str) for name in names) else ()


def estimators(model: Any) -> Iterator[tuple[str, Any]]:
    """The model and each estimator inside it, with the prefix that its settings go by."""
    if not hasattr(model, "get_params"):
        return
    yield "", model
    for name, part in model.get_params(deep=True).items():
        if hasattr(part, "get_params") and not inspect.isclass(part):
            yield f"{name}__", part


def final_step(model: Any) -> tuple[str, Any]:
    """The estimator at the end of nested Pipelines, with the prefix that its settings go by."""
    if not isinstance(model, Pipeline):
        return "", model
    name, last = model.steps[-1]
    prefix, final = final_step(last)
    return f"{name}__{prefix}", final


def library(estimator: Any) -> str:
    """The top-level package that defines the estimator."""
    return type(estimator).__module__.partition(".")[0]


def takes_texts(model: Any) -> bool:
    """Whether the model starts with a vectorizer, which takes a list of texts and not a frame."""
    if isinstance(model, Pipeline):
        return takes_texts(model.steps[0][1])
    if hasattr(model, "estimator"):  # A search, or a threshold.
        return takes_texts(model.estimator)
    return isinstance(model, CountVectorizer | HashingVectorizer)


def weight_keyword(model: Any) -> str | None:
    """The argument of `fit` that takes row weights, if there is one."""
    prefix, final = final_step(model)
    if isinstance(final, _WRAPPERS):  # These hand their keywords on as they are.
        inner = weight_keyword(getattr(final, "regressor", None) or getattr(final, "estimator", 0))
        return inner and prefix + inner
    named = hasattr(final, "fit") and "sample_weight" in inspect.signature(final.fit).parameters
    return f"{prefix}sample_weight" if getattr(final, "takes_weights", named) else None


def _as_pandas(frame: pl.DataFrame, table: Table) -> Any:
    """Levels are sorted and unordered, as pandas makes them, whichever rows come first."""
    converted = frame.to_pandas()
    if table.origin == "pandas":
        for name in converted.select_dtypes("category"):
            levels = sorted(converted[name].cat.categories)
            converted[name] = converted[name].cat.reorder_categories(levels, ordered=False)
    return converted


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


def _one_per_row(answers: Array, table: Table) -> Array:
    if answers.size != len(table):
        raise InputError(
            f"The model returned shape {answers.shape} for {len(table):,} rows. "
            "Its predict must give one answer per row."
        )
    return answers.ravel()
