"""Writing a file so that it is whole or absent, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from errorladder._core.errors import InputError, first_line


def local_path(path: str | os.PathLike[str]) -> Path:
    """The path with `~` for the home folder, which only a shell would otherwise read so."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def refuse_overwrite(path: Path, inputs: Iterable[Path]) -> None:
    """Raise if `path` is one of the files that were read."""
    if any(_is_same(local_path(path), local_path(source)) for source in inputs):
        raise InputError(f"{path} is an input, and would be written over. Choose another output.")


def _is_same(path: Path, other: Path) -> bool:
    try:
        return path.absolute() == other.absolute() or path.samefile(other)
    except (OSError, ValueError):  # One is absent, or is no path at all.
        return False


def refuse_unwritable(path: Path) -> None:
    """Raise now if this file or folder could not be written once the work is done."""
    path = local_path(path)
    folder = next((place for place in (path, *path.parents) if os.path.isdir(place)), path)  # noqa: PTH112
    if not os.access(folder, os.W_OK):
        raise InputError(
            f"Cannot write {path}: the folder {folder.absolute()} is read-only. "
            "Choose another place."
        )


@contextmanager
def atomic_path(path: str | os.PathLike[str], *, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path to write to, which becomes `path` once the block ends well."""
    path = local_path(path)
    refuse_overwrite(path, inputs)
    scratch = path.parent / f".{secrets.token_hex(4)}.{path.name}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {first_line(error)}. "
            "Choose a place that is writable and has room."
        ) from error
