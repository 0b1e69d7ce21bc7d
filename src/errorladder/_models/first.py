"""The first model: quick to fit, strong on mixed columns, and made of usual parts."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from errorladder._core.errors import InputError
from errorladder._core.table import Table
from errorladder._models.features.columns import Columns
from errorladder._models.per_label import PerLabel
from errorladder._models.samples import ENCODED

MOST_TREE_CLASSES = 20  # Boosting grows a tree for each class in each round.


class FirstModel(Pipeline):
    """A pipeline of `columns`, which reads any kind of frame, and `model`."""

    reads_polars = True

    def fit(self, X: Any, y: Any = None, **params: Any) -> "FirstModel":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # It stops early on purpose.
            return super().fit(X, y, **params)


def first_model(table: Table, seed: int = 0) -> FirstModel:
    """An unfitted pipeline that suits the table's task, columns and size.

    Text, images and audio alone get a linear model. Other tables get boosted trees, or a small
    network where there are too many classes for trees.
    """
    if table.task not in ("binary", "multiclass", "multilabel", "regression"):
        raise InputError(
            f"There is no first model for the task {table.task!r}. Name a label that is a class "
            "or a number, or diagnose the predictions of a model of your own."
        )
    if not table.inputs:
        raise InputError("The table has no input columns to fit a model on. Add some.")
    regression = table.task == "regression"
    rows = table.sizes().get("train", len(table))
    scores = None
    wide = [kind in (*ENCODED, "embedding") for kind in table.inputs.values()]
    many_classes = table.task == "multiclass" and len(table.classes) > MOST_TREE_CLASSES
    if all(wide) or (any(wide) and many_classes):
        estimator = _linear(regression, seed)
    elif many_classes:
        estimator = _network(rows, seed)
    else:
        estimator = _trees(regression, rows, seed)
        scores = "number" if regression else "classes"
    if table.task == "multilabel":
        estimator = PerLabel(estimator)
    return FirstModel([("columns", Columns.of(table, scores, seed)), ("model", estimator)])


def _linear(regression: bool, seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    if regression:
        return Ridge(alpha=1.0, random_state=seed)
    return LogisticRegression(C=10.0, max_iter=300, random_state=seed)


def _network(rows: int, seed: int) -> Any:
    from sklearn.neural_network import MLPClassifier

    batch = int(np.clip(rows // 50, 16, 1024))
    passes = int(np.clip(2_000 * batch // rows, 3, 60))
    return MLPClassifier(
        (128,), batch_size=batch, learning_rate_init=0.005, max_iter=passes, random_state=seed
    )


def _trees(regression: bool, rows: int, seed: int) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMRegressor if regression else LGBMClassifier)(
        n_estimators=100,
        num_leaves=int(np.clip(np.sqrt(rows) / 3, 4, 63)),
        min_child_samples=int(np.clip(rows // 30, 2, 20)),
        colsample_bytree=0.8,
        reg_lambda=1.0 if regression else 3.0,
        deterministic=True,
        force_col_wise=True,
        random_state=seed,
        verbose=-1,
    )
