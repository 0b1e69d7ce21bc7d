"""Where fits and embeddings are kept between runs. Deleting the folder is always safe."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(kind: str) -> Path:
    """The folder for one kind of entry, under `ERRORLADDER_CACHE` or the user's cache."""
    return Path(os.environ.get("ERRORLADDER_CACHE") or user_cache_path("errorladder")) / kind
