"""Folders of images or audio, with a subfolder for each class."""

import os
from pathlib import Path

import polars as pl

from errorladder._core.table import Kind
from errorladder._io.sets import set_named

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(
        ("png", "jpg", "jpeg", "gif", "bmp", "tif", "tiff", "webp", "pgm", "ppm"), "image"
    ),
    **dict.fromkeys(("wav", "flac", "ogg", "oga", "opus", "mp3", "aif", "aiff"), "audio"),
}


def media_kind(path: str) -> Kind | None:
    """Image or audio, going by a file's name."""
    stem, _, suffix = path.rpartition(".")
    return _KINDS.get(suffix.strip().lower()) if stem else None


def files_under(folder: Path) -> list[tuple[str, ...]]:
    """The parts of each file's path within the folder, sorted, less the hidden ones."""
    found = []
    seen: set[Path] = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(root).resolve()) in seen:  # A link that leads back.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        parts = Path(root).relative_to(folder).parts
        found += [(*parts, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(found)


def read_class_folders(folder: Path, files: list[tuple[str, ...]]) -> pl.DataFrame:
    """A row for each file: its `path`, and the `split` and `label` that its folders name."""
    root = folder.resolve()
    columns: dict[str, list[str | None]] = {"path": [str(root.joinpath(*parts)) for parts in files]}
    tops = {parts[0] for parts in files if len(parts) > 1}
    has_sets = bool(tops) and all(map(set_named, tops))
    if any(len(parts) > 1 + has_sets for parts in files):
        columns["label"] = [
            parts[has_sets] if len(parts) > 1 + has_sets else None for parts in files
        ]
    if has_sets:
        columns["split"] = [set_named(parts[0]) if len(parts) > 1 else None for parts in files]
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
