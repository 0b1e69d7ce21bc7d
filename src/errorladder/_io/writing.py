"""Writing a frame in the format that its file's name asks for."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from errorladder._core.atomic import atomic_path
from errorladder._core.conditions import TEXT
from errorladder._core.errors import InputError, first_line, listing
from errorladder._io.files import suffix_of
from errorladder._io.formats.excel import write_workbook
from errorladder._io.formats.formulas import escaped
from errorladder._io.frames import POLARS_ERRORS

WRITABLE = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson", ".xlsx")


def write_frame(
    frame: pl.DataFrame,
    path: str | os.PathLike[str],
    inputs: Iterable[Path] = (),
    metadata: dict[str, str] | None = None,
) -> None:
    """Write the frame whole or not at all, and never over one of `inputs`.

    Only Parquet keeps the `metadata`.
    """
    with staged_frame(frame, path, inputs, metadata):
        pass


@contextmanager
def staged_frame(
    frame: pl.DataFrame,
    path: str | os.PathLike[str],
    inputs: Iterable[Path] = (),
    metadata: dict[str, str] | None = None,
) -> Iterator[None]:
    """Write the frame now, but name it only if the block ends well. For files that go together."""
    path = Path(path)
    if (suffix := suffix_of(path)) not in WRITABLE:
        raise InputError(
            f"Cannot tell how to write {path}. End its name in one of {listing(WRITABLE)}."
        )
    if unfit := [name for name, dtype in frame.schema.items() if not _holds(suffix, dtype)]:
        raise InputError(
            f"A {suffix} file cannot hold the lists or bytes in {listing(unfit)}. Write .parquet "
            "instead."
        )
    if suffix != ".parquet":
        frame = frame.with_columns(pl.col(pl.Duration).dt.to_string("iso"))
    is_packed = path.suffix.lower() == ".gz"
    with atomic_path(path, inputs=inputs) as scratch:
        with (
            scratch.open("wb") as file,
            gzip.GzipFile("", "wb", 4, file, mtime=0) if is_packed else nullcontext(file) as stream,
        ):
            try:
                _write(frame, suffix, stream, metadata)
            except POLARS_ERRORS as error:
                file.write(bytes(2**20))  # Polars reports a full disk as bad data. This tells.
                cure = "Leave that column out." if suffix == ".parquet" else "Try .parquet."
                raise InputError(f"Cannot write {path}: {first_line(error)}. {cure}") from error
        yield


def _holds(suffix: str, dtype: Any) -> bool:
    if suffix == ".parquet" or not (dtype.is_nested() or dtype == pl.Binary):
        return True
    return suffix in (".jsonl", ".ndjson") and "Binary" not in str(dtype)


def _write(frame: pl.DataFrame, suffix: str, file: Any, metadata: dict[str, str] | None) -> None:
    if suffix == ".parquet":
        frame.write_parquet(file, compression="snappy", metadata=metadata)
    elif suffix in (".jsonl", ".ndjson"):
        frame.write_ndjson(file)
    elif suffix == ".xlsx":
        write_workbook(frame, file)
    else:
        names = escaped(pl.Series(frame.columns, dtype=pl.String))
        columns = [_safe(column).alias(name) for column, name in zip(frame, names, strict=True)]
        pl.DataFrame(columns).write_csv(file, separator="\t" if suffix == ".tsv" else ",")


def _safe(column: pl.Series) -> pl.Series:
    return escaped(column.cast(pl.String)) if column.dtype in TEXT else column
