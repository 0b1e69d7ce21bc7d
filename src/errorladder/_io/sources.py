"""Whatever the user points at, gathered into one frame."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from errorladder._core.errors import InputError, listing
from errorladder._core.options import Data
from errorladder._io.files import read_file
from errorladder._io.folders import files_under, media_kind, read_class_folders
from errorladder._io.frames import Origin, origin_of, to_polars, to_series
from errorladder._io.sets import require_set, set_named


@dataclass
class Gathered:
    """The rows of some sources, and where they came from."""

    frame: pl.DataFrame
    origin: Origin
    sources: list[Path] = field(default_factory=list)
    folder: Path = Path()
    notes: list[str] = field(default_factory=list)


def read_frame(source: Data, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """The rows of a file, glob, folder or frame, or of several, with no role settled."""
    return gather(source, columns).frame


def gather(source: Data, columns: Sequence[str] | None = None) -> Gathered:
    """Read a source."""
    if origin := origin_of(source):
        return Gathered(to_polars(source), origin)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            files = [parts for parts in files_under(path) if media_kind(parts[-1])]
            return Gathered(read_class_folders(path, files), "file", [path])
        if path.exists():
            return Gathered(read_file(path, columns), "file", [path], path.parent)
        if not (source := sorted(glob.glob(str(path)))):
            raise InputError(f"There is no file {path}.")
    if isinstance(source, Mapping):
        if not all(map(set_named, source)):
            return Gathered(pl.DataFrame([to_series(k, v) for k, v in source.items()]), "polars")
        parts = [gather(part, columns) for part in source.values()]
        for name, part in zip(source, parts, strict=True):
            part.frame = part.frame.with_columns(split=pl.lit(require_set(name)))
    else:
        parts = [gather(part, columns) for part in source]
    frame = pl.concat([part.frame for part in parts], how="diagonal_relaxed")
    return Gathered(
        frame, parts[0].origin, [p for part in parts for p in part.sources], parts[0].folder
    )
