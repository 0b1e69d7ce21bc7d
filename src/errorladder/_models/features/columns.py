"""One scikit-learn transformer for all kinds of column."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge

from errorladder._core.errors import not_found
from errorladder._core.table import Array, Kind
from errorladder._models.features.words import Words

FEW_LEVELS = 32  # Trees get one column a level up to here, and a score for all levels past it.
MOST_LEVELS = 100_000
MOST_PLAIN_LEVELS = 1_000  # For other models, where each level costs weights of its own.
_FOLDS = 4
_LARGEST = 1e30  # Numbers past this overflow once they are scaled in single precision.

Reader = Callable[[pl.Series], Any]  # A column to a dense or sparse block of features.


class Columns(TransformerMixin, BaseEstimator):
    """Numbers, categories, dates and text as one matrix.

    `kinds` says what a column holds where its type does not. With `scores` ("classes" or "number",
    after the label) the matrix suits trees: it is dense and narrow, keeps NaN, and holds each wide
    column as the out-of-fold scores of a linear model. Without, it is scaled and has no NaN.
    """

    def __init__(
        self, kinds: Mapping[str, Kind] | None = None, scores: str | None = None, seed: int = 0
    ) -> None:
        self.kinds = kinds
        self.scores = scores
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> "Columns":
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> Any:
        frame = _as_polars(X)
        self.readers_: list[tuple[str, Reader]] = []
        blocks = []
        for column in frame.iter_columns():
            for reader, wide in self._readers(column):
                block = reader(column)
                if wide and self.scores:
                    reader = _Scores(reader)
                    block = reader.fit(block, self._targets(y), self.seed)
                self.readers_.append((column.name, reader))
                blocks.append(block)
        return self._joined(blocks, frame.height)

    def transform(self, X: Any) -> Any:
        frame = _as_polars(X)
        for name, _ in self.readers_:
            if name not in frame.columns:
                raise not_found("column", name, frame.columns, "The model was fitted on it.")
        return self._joined([read(frame[name]) for name, read in self.readers_], frame.height)

    def _readers(self, column: pl.Series) -> list[tuple[Reader, bool]]:
        """How to read a column, and whether each block is too wide for trees."""
        kind = (self.kinds or {}).get(column.name) or _kind_of(column.dtype)
        if kind in ("number", "date"):
            read = _numbers if kind == "number" else _calendar
            return [(read if self.scores else _Scaled(read, column), False)]
        if kind == "text":
            return [(Words(column), True)]
        levels = _Levels(column, MOST_LEVELS if self.scores else MOST_PLAIN_LEVELS)
        if len(levels.known) <= FEW_LEVELS or not self.scores:
            return [(levels, False)]
        return [(_Levels(column, FEW_LEVELS), False), (levels, True)]

    def _targets(self, y: Any) -> Array:
        y = np.asarray(y)
        if self.scores == "number" or y.ndim > 1:
            known = np.ma.masked_invalid(y.reshape(len(y), -1).astype(np.float32))
            return (known - known.mean(axis=0)).filled(0).astype(np.float32)
        classes, codes = np.unique(y, return_inverse=True)
        return np.eye(len(classes), dtype=np.float32)[codes, int(len(classes) == 2) :]

    def _joined(self, blocks: list[Any], rows: int) -> Any:
        if not self.scores and sum(b.shape[1] for b in blocks if sparse.issparse(b)) > 256:
            return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
        width = max(1, sum(block.shape[1] for block in blocks))
        matrix, start = np.zeros((rows, width), np.float32, order="F"), 0
        for block in blocks:
            stop = start + block.shape[1]
            matrix[:, start:stop] = block.toarray() if sparse.issparse(block) else block
            start = stop
        return matrix


class _Levels:
    """One column for each of the commonest levels, null among them. Others are all zero."""

    def __init__(self, column: pl.Series, most: int) -> None:
        counts = _level_names(column).rename("level").value_counts()
        self.known = counts.sort(["count", "level"], descending=[True, False])["level"].head(most)

    def __call__(self, column: pl.Series) -> sparse.csr_matrix:
        codes = _level_names(column).cast(pl.Enum(self.known), strict=False).to_physical()
        starts = np.concatenate([[0], np.cumsum(codes.is_not_null().to_numpy())])
        cells = np.ones(starts[-1], np.float32), codes.drop_nulls().to_numpy(), starts
        return sparse.csr_matrix(cells, shape=(len(column), len(self.known)))


class _Scaled:
    """Numbers at mean 0 and spread 1, outliers clipped, with a flag where any were missing."""

    def __init__(self, read: Reader, column: pl.Series) -> None:
        values = np.ma.masked_invalid(read(column))
        self.read = read
        self.mean = values.mean(axis=0).filled(0)
        self.spread = values.std(axis=0).filled(0)
        self.spread[self.spread <= 1e-12 * np.abs(self.mean)] = np.inf
        self.flagged = bool(np.ma.is_masked(values))

    def __call__(self, column: pl.Series) -> Array:
        values = self.read(column)
        scaled = np.nan_to_num(np.clip((values - self.mean) / self.spread, -6, 6))
        flags = [np.isnan(values).any(axis=1)] if self.flagged else []
        return np.column_stack([scaled, *flags]).astype(np.float32)


class _Scores:
    """A wide block as a linear model's guesses. Training rows get them from the other folds."""

    def __init__(self, read: Reader) -> None:
        self.read = read

    def fit(self, block: Any, targets: Array, seed: int) -> Array:
        def fitted(rows: Any) -> Ridge:
            return Ridge(alpha=2.0, solver="sparse_cg", tol=1e-3).fit(block[rows], targets[rows])

        self.model = fitted(slice(None))
        scores = np.zeros_like(targets)
        folds = np.random.default_rng(seed).permutation(len(targets)) % _FOLDS
        for fold in np.unique(folds) if len(targets) > 1 else ():
            held = folds == fold
            scores[held] = fitted(~held).predict(block[held]).reshape(held.sum(), -1)
        return scores

    def __call__(self, column: pl.Series) -> Array:
        return self.model.predict(self.read(column)).reshape(len(column), -1)


def _as_polars(data: Any) -> pl.DataFrame:
    return data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)


def _kind_of(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric() or dtype == pl.Boolean or dtype.is_nested():
        return "number"
    return "date" if dtype.is_temporal() else "category"


def _level_names(column: pl.Series) -> pl.Series:
    """Levels as text, in which 1 and 1.0 agree, since pandas turns one into the other."""
    names = column.cast(pl.String)
    return (names.str.strip_suffix(".0") if column.dtype.is_float() else names).fill_null("\0")


def _numbers(column: pl.Series) -> Array:
    """A column of numbers, or of equally long lists of them, with NaN for what is not finite."""
    if column.dtype == pl.List:
        column = column.list.to_array(int(column.list.len().max() or 1))  # type: ignore[arg-type]
    if column.dtype != pl.Array:
        column = column.cast(pl.Float64, strict=False)
    values = column.to_numpy().astype(np.float64, copy=False).reshape(len(column), -1)
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _calendar(column: pl.Series) -> Array:
    """When a row arose, and where in the year, month, week and day that falls."""
    if column.dtype == pl.String:
        column = column.str.to_datetime(strict=False)
    if column.dtype == pl.Duration:
        return _numbers(column.dt.total_milliseconds())
    if column.dtype not in (pl.Date, pl.Datetime):
        return _numbers(column.to_physical())
    when = column.cast(pl.Datetime).dt if column.dtype == pl.Date else column.dt
    parts = when.epoch("s"), when.ordinal_day(), when.day(), when.weekday(), when.hour()
    return np.hstack([_numbers(part) for part in parts])
