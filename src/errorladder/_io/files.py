"""One file, read by its suffix."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl


def read_file(path: Path, columns: Sequence[str] | None) -> pl.DataFrame:
    """The rows of the file."""
    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    if ".jsonl" in path.suffixes:
        return pl.read_ndjson(path)
    if path.suffix == ".xlsx":
        return pl.read_excel(path)
    head = pl.read_csv(path, separator="\x01", quote_char=None, n_rows=1).columns[0]
    separator = max(",;\t", key=head.count)
    return pl.read_csv(
        path,
        separator=separator,
        infer_schema_length=None,
        has_header=not columns,
        new_columns=columns,
    )
