"""A table's inputs and labels, in the form that the user's own code would hand a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from errorladder._core.errors import InputError
from errorladder._core.table import MISSING, Array, Levels, Table
from errorladder._io.media import with_whole_paths
from errorladder._models.estimators.parts import first_steps, library, takes_texts


@dataclass(frozen=True)
class Feed:
    """How a model gets a table: as a frame, or else `as_array`.

    `columns` are those that it was once fitted on, if known. `levels` names the columns to make
    categories of, each with its levels or else None.
    """

    columns: tuple[str, ...] = ()
    levels: Mapping[str, list[Any] | None] = field(default_factory=dict)
    as_array: bool = False

    def with_levels(self, model: Any, table: Table) -> "Feed":
        """The feed for a model that reads categories, some of which come as strings or codes.

        Strings count where a file could not mark them, or the model was fitted on them.
        """
        if not _takes_categories(model):
            return self
        strings_too = table.origin == "file" or self._fits(table)
        columns = [table.frame[n] for n in self._names(table) if table.inputs[n] == "category"]
        # XGBoost refuses a level that train lacks, so such a one becomes null.
        is_strict = "xgboost" in map(library, first_steps(model))
        levels = {
            column.name: column.drop_nulls().unique().sort().to_list() if is_strict else None
            for column in columns
            if column.dtype.is_integer() or (strings_too and column.dtype == pl.String)
        }
        return replace(self, levels=levels)

    def inputs(self, model: Any, table: Table) -> Any:
        """The input columns."""
        frame = with_whole_paths(table).frame.select(self._names(table))
        if not frame.width:
            raise InputError("The table has no input columns to fit a model on. Add the features.")
        if self.as_array:
            return np.column_stack([_as_array(column) for column in frame])
        if frame.width == 1 and takes_texts(model):
            return frame.to_series().fill_null("").to_list()
        # LightGBM reads only numbers from Polars, and anything else can end the whole process.
        is_fatal = "lightgbm" in map(library, first_steps(model)) and not _all_numbers(frame)
        wants_polars = table.origin == "polars" or getattr(model, "reads_polars", False)
        if find_spec("pandas") and (is_fatal or self.levels or not wants_polars):
            return self._as_pandas(
                frame, table, table.origin == "pandas" or _takes_categories(model)
            )
        if is_fatal:
            raise InputError("LightGBM needs pandas for columns other than numbers. Install it.")
        return frame

    def _as_pandas(self, frame: pl.DataFrame, table: Table, sorts_levels: bool) -> Any:
        """Levels are as the user declared them, or else sorted, whichever rows come first."""
        converted = frame.to_pandas()
        for name in self.levels:
            converted[name] = converted[name].astype("category")
        for name in converted.select_dtypes("category") if sorts_levels else ():
            column = converted[name].cat
            levels = Levels(self.levels.get(name) or sorted(column.categories), ordered=False)
            if name not in self.levels and (own := table.categories.get(name)):
                levels = Levels(
                    [*dict.fromkeys(map(str, [*own.names, *levels.names]))], own.ordered
                )
            converted[name] = column.set_categories(levels.names, ordered=levels.ordered)
        return converted

    def _fits(self, table: Table) -> bool:
        return bool(self.columns) and all(name in table.inputs for name in self.columns)

    def _names(self, table: Table) -> list[str]:
        return list(self.columns if self._fits(table) else table.inputs)


def model_labels(table: Table) -> Array:
    """The labels as the user wrote them. Unknown ones among several labels are NaN."""
    if table.truth is None:
        raise InputError("Fitting a model needs labels. Name their column with label=.")
    if table.is_classification:
        return table.frame[table.roles.labels[0]].to_numpy(writable=True)
    if table.task == "multilabel" and (table.truth == MISSING).any():
        return np.where(table.truth == MISSING, np.nan, table.truth)
    return table.truth.copy()


def _takes_categories(model: Any) -> bool:
    return all(
        library(step) in ("lightgbm", "catboost")
        or getattr(step, "enable_categorical", False)
        or getattr(step, "categorical_features", None) is not None
        for step in first_steps(model)
    )


def _all_numbers(frame: pl.DataFrame) -> bool:
    return all(kind.is_integer() or kind.is_float() or kind == pl.Boolean for kind in frame.dtypes)


def _as_array(column: pl.Series) -> Array:
    """A column of lists, such as embeddings, takes one place for each of its numbers."""
    return np.array(column.to_list()) if column.dtype == pl.List else column.to_numpy()
