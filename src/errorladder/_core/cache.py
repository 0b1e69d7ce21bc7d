"""Where fits and embeddings are kept between runs. Deleting the folder is always safe."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(kind: str) -> Path:
    """The folder for one kind of entry, under `ERRORLADDER_CACHE` or the user's cache."""
    return Path(os.environ.get("ERRORLADDER_CACHE") or user_cache_path("errorladder")) / kind


def trim_cache(kind: str, most_bytes: int) -> None:
    """Delete the oldest entries of one kind, until the rest fit."""
    with suppress(OSError):  # Another process may be trimming too.
        files = {file: file.stat() for file in cache_folder(kind).rglob("*.npz")}
        excess = sum(status.st_size for status in files.values()) - most_bytes
        for file in sorted(files, key=lambda file: files[file].st_mtime_ns):
            if excess <= 0:
                break
            file.unlink(missing_ok=True)
            excess -= files[file].st_size
