"""Writing a frame in the format that its file's name asks for."""

import os
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from errorladder._core.atomic import atomic_path


def write_frame(
    frame: pl.DataFrame, path: str | os.PathLike[str], inputs: Iterable[Path] = ()
) -> None:
    """Write the frame whole or not at all, and never over one of `inputs`."""
    with atomic_path(path, inputs=inputs) as scratch:
        if scratch.suffix == ".parquet":
            frame.write_parquet(scratch)
        elif scratch.suffix == ".jsonl":
            frame.write_ndjson(scratch)
        else:
            frame.write_csv(scratch, separator="\t" if scratch.suffix == ".tsv" else ",")
